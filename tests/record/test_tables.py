import csv
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rollbook
from rollbook.query.tables import table_page
from rollbook.record import tables
from tests.support import cli, python

COLUMNS = {
    "prompt": ["007", "=1+1", '<b>"é"\n</b>'],
    "tokens": [3, 2**60 + 1, 5],
    "reward": [0.5, float("inf"), -1.0],
    "correct": [True, False, True],
}
ROWS = [dict(zip(COLUMNS, cells, strict=True)) for cells in zip(*COLUMNS.values(), strict=True)]


def attached(root):
    return rollbook.load(root).one().source.attachments()


@pytest.mark.parametrize(
    ("value", "options"),
    [
        (ROWS, {}),
        (COLUMNS, {}),
        ({name: np.array(cells) for name, cells in COLUMNS.items()}, {}),
        (pd.DataFrame(COLUMNS), {}),
        (pd.DataFrame(COLUMNS).set_index("prompt"), {}),
        (pl.DataFrame(COLUMNS), {}),
        (pa.table(COLUMNS), {}),
        ([list(row.values()) for row in ROWS], {"columns": list(COLUMNS)}),
    ],
)
def test_every_form_reads_back_the_same(tmp_path, value, options):
    with rollbook.start(tmp_path, algo="grpo", seed=3) as run:
        run.attach("completions", value, 7, **options)
    frame = rollbook.load(tmp_path).tables("completions")
    assert frame[list(COLUMNS)].to_dict("list") == COLUMNS
    assert frame[["algo", "seed", "step", "row"]].values.tolist() == [["grpo", 3, 7, n] for n in range(3)]


def test_untidy_cells_and_columns_that_change(tmp_path):
    chat = [{"role": "user", "content": "é"}]
    with rollbook.start(tmp_path) as run:
        run.attach("t", [{"step": 9, "id": 2**60 + 1, "a": 1, "b": None, "chat": chat}, {"a": np.int8(2)}], 0)
        run.attach("t", pd.DataFrame({"a": [0.5, np.nan], "b": ["x", np.nan], "huge": [2**70, 1]}), 1)
        run.attach("t", [], 2, columns=["a"])
    frame = rollbook.load(tmp_path).tables()
    assert frame["step"].tolist() == [0, 0, 1, 1]
    assert frame["table.step"][0] == 9
    assert frame["id"][0] == 2**60 + 1
    assert frame["a"].tolist()[:3] == [1, 2, 0.5]
    assert frame["b"].fillna("-").tolist() == ["-", "-", "x", "-"]
    assert frame["chat"][0] == '[{"role": "user", "content": "é"}]'
    assert frame["huge"][2] == str(2**70)


def test_tables_are_superseded_and_reach_sql_and_export(tmp_path):
    with rollbook.start(tmp_path) as run:
        run.attach("t", ROWS, 1)
        run.checkpoint(1)
        run.attach("t", ROWS, 2)
        run.restore()
        run.attach("t", ROWS[:1], 2)
    runs = rollbook.load(tmp_path)
    assert runs.tables("t", superseded=True)["superseded"].tolist() == [False] * 3 + [True] * 3 + [False]
    counted = runs.sql(
        "select step, count(*), min(prompt) from tables where name = 't' group by 1 order by 1"
    )
    assert counted.values.tolist() == [[1, 3, "007"], [2, 1, "007"]]
    assert cli("export", tmp_path, "--table", "tables", "-o", tmp_path / "t.csv").status == 0
    exported = csv.DictReader(io.StringIO((tmp_path / "t.csv").read_text()))
    assert [row["prompt"] for row in exported] == ["007", "'=1+1", COLUMNS["prompt"][2], "007"]
    with pytest.raises(KeyError, match="no table 'tt'"):
        runs.tables("tt")


def test_a_table_of_one_seed_goes_with_that_seed(tmp_path):
    with rollbook.start(tmp_path, seeds=[4, 5]) as run:
        run.attach("t", [{"a": 1}], 0, seed=4)
        run.attach("t", [{"a": 2}], 0, seed=5)
    assert rollbook.load(tmp_path).where(seed=5).tables()[["seed", "a"]].values.tolist() == [[5, 2]]


def test_paging_sorting_searching_and_following(tmp_path):
    with rollbook.start(tmp_path) as run:
        for step in range(3):
            rewards = [step, None, np.nan, 5, -1]
            run.attach("t", {"prompt": ["a.c", "abc", "ÉA.C", "a", "d"], "reward": rewards}, step)
    every = attached(tmp_path)
    page = table_page(every[:1], sort="reward", descending=True, offset=1, limit=2)
    assert [(row.number, row.cells) for row in page.rows] == [(0, ["a.c", 0]), (4, ["d", -1])]
    assert (page.columns, page.numeric, page.matching) == (["prompt", "reward"], [False, True], 5)
    assert [row.number for row in table_page(every[:1], search="A.c").rows] == [0, 2]
    assert [row.number for row in table_page(every[:1], search="é").rows] == [2]
    assert table_page(every, search="nowhere", sort="prompt").rows == []
    followed = table_page(every, equal={"prompt": "a.c"})
    assert [(row.table.step, row.cells[1]) for row in followed.rows] == [(0, 0), (1, 1), (2, 2)]
    assert (followed.matching, followed.total) == (3, 15)
    assert table_page(every, equal={"reward": 5}).matching == 3
    assert [row.number for row in table_page(every, sort="absent").rows] == [*range(5)] * 3


def test_a_damaged_table_costs_only_itself(tmp_path):
    with rollbook.start(tmp_path) as run:
        for step in range(2):
            run.attach("t", {"x": np.random.default_rng(0).random(1000)}, step)
    file = run.path / "attachments" / attached(tmp_path)[0].content.name
    data = bytearray(file.read_bytes())
    data[2000] ^= 1
    file.write_bytes(data)
    with pytest.warns(rollbook.RollbookWarning, match="at step 0 cannot be read"):
        assert set(rollbook.load(tmp_path).tables()["step"]) == {1}


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ([{"a": 1}] * (tables.ROWS + 1), "1,000,001 rows, and the limit is 1,000,000"),
        ({str(n): [1] for n in range(1001)}, "1,001 columns"),
        ({"a": ["x" * 10**6] * 501}, "limit of 500,000,000 characters"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        ({"prompt": "one row"}, r"pass one row as \[row\]"),
        ([{"a": 1}, [2]], "each row must be a dict"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns have one name"),
    ],
    ids=range(7),
)
def test_refusals_are_quick_and_leave_nothing(tmp_path, value, complaint):
    with rollbook.start(tmp_path) as run, pytest.raises((TypeError, ValueError), match=complaint):
        run.attach("t", value, 0)
    assert not list(run.path.glob("attachments/*"))


def test_a_table_survives_a_kill_and_loads_no_pandas(tmp_path):
    code = """
        import os, sys, rollbook
        rollbook.start(sys.argv[1]).attach("t", [{"text": "a", "x": 1.5}], 0)
        os._exit("pandas" in sys.modules)
    """
    python(code, tmp_path)
    assert rollbook.load(tmp_path).tables()[["text", "x"]].values.tolist() == [["a", 1.5]]
