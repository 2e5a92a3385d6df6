"""SQL reads only the metrics that a query can see, with the answer that all of them would give."""

import json

import duckdb
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import rollbook
from rollbook.cli import main
from rollbook.query import sql
from rollbook.query.sql_filters import needed_metrics

CASES = [
    ("from scalars where metric = 'a' and value > 1", None, {"a"}),
    ("from SCALARS s where 'b' = S.Metric or metric in ('a', ?)", ["it's"], {"a", "b", "it's"}),
    ("from scalars where metric = $name", {"name": "b"}, {"b"}),
    ("from scalars where metric = 'absent'", None, {"absent"}),
    ("select value from scalars join runs using (run) where metric = 'b'", None, {"b"}),
    ("from scalars x, scalars y where x.metric = 'a' and y.metric = 'b'", None, {"a", "b"}),
    ("from scalars x, scalars y where x.metric = 'a'", None, None),
    ("from scalars where metric = 'a' and step < (select count(*) / 3 from scalars)", None, None),
    ("from scalars where metric = 'a' or step = 1", None, None),
    ("from scalars where not metric = 'a'", None, None),
    ("from scalars where metric = 'A' collate nocase", None, None),
    ("from (select 'A' collate nocase as metric) join scalars using (metric) where metric = 'A'", None, None),
    ("from scalars where metric in ('a', lower('B'))", None, None),
    ("select count(*), max(value) from scalars where isnan(value) or value > 100", None, None),
    ("from scalars s(metric, b, c, d, e) where metric = 'one'", None, None),
    ("from (select 'a' as metric, value from scalars) where metric = 'a'", None, None),
    ("with t as (from scalars where metric = 'a') from t union all from scalars", None, None),
    ("from scalars where metric = 'a' union all from query_table('scalars')", None, None),
    ("create view v as from scalars; from v where metric = 'b'", None, None),
    ("select r.run from runs r anti join scalars s on r.run = s.run and metric = 'a'", None, None),
]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    with rollbook.start(store, name="one", algo="ppo", seed=0) as run:
        run.log_many({"a": [1, np.nan, 3], "b": [4, 5, 6], "it's": [7, 8, 9]}, [1, 2, 3])
    return rollbook.load(store)


@pytest.mark.parametrize(("query", "parameters", "needed"), CASES)
def test_a_filter_never_changes_the_answer(runs, query, parameters, needed, monkeypatch):
    ((tree,),) = duckdb.execute("select json_serialize_sql(?::varchar)", [query]).fetchall()
    assert needed_metrics(json.loads(tree), parameters) == needed
    found = runs.sql(query, parameters)
    # All the metrics, and by way of a file.
    monkeypatch.setattr(sql, "needed_metrics", lambda *_: None)
    monkeypatch.setattr(sql, "_HELD_BYTES", 0)
    frames = (found, runs.sql(query, parameters))
    assert_frame_equal(*(frame.sort_values(list(frame), ignore_index=True) for frame in frames))


def test_nan_is_above_every_number_as_in_duckdbs_own_tables(runs):
    assert runs.sql("select step from scalars where metric = 'a' and value > 2")["step"].tolist() == [2, 3]


@pytest.mark.parametrize("condition", ["isnan(value)", "value > 100", "value = 'nan'::double"])
def test_nan_is_found_in_a_table_that_exceeds_the_memory_and_in_an_export(
    runs, condition, monkeypatch, tmp_path
):
    monkeypatch.setattr(sql, "_HELD_BYTES", 0)
    assert runs.sql(f"select step from scalars where {condition}")["step"].tolist() == [2]
    assert np.isnan(runs.sql("select max(value) as top from scalars")["top"][0])
    path = tmp_path / "points.parquet"
    assert main(["export", runs.infos()[0].path, "-o", str(path)]) == 0
    assert duckdb.execute(f"select step from read_parquet(?) where {condition}", [str(path)]).fetchall() == [
        (2,)
    ]
