"""The filter language, against pandas' `query` on a table that is built beside the runs."""

import json
import subprocess
from datetime import datetime

import pandas as pd
import pytest

import rollbook
from rollbook import Study
from rollbook.core import filters
from tests.support import cli

pytestmark = pytest.mark.filterwarnings("ignore::rollbook.RollbookWarning")
TRUTH = pd.DataFrame(
    {
        "run": f"{algo}-{seed}",
        "algo": algo,
        "seed": seed,
        "lr": lr,
        "score": 100.0 * seed + bonus,
        "started": datetime(2026, 2 + seed, 1, 12),
        "commit": "ab"[seed > 1] * 40,
    }
    for algo, lr, bonus in (("ppo", 1e-3, 250), ("sac", 1e-4, 150), ("hide and seek", None, 0))
    for seed in range(4)
)


def restamp(folder, started, commit, directory=None):
    manifest = json.loads((file := folder / "run.json").read_text())
    manifest["started"] = started.timestamp()
    manifest["provenance"] |= {"git": {"commit": commit, "dirty": False}, "directory": directory}
    file.write_text(json.dumps(manifest))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    root = tmp_path_factory.mktemp("filters")
    for row in TRUTH.itertuples():
        config = {"net": {"widths": [64, row.seed]}} | ({} if pd.isna(row.lr) else {"lr": row.lr})
        with rollbook.start(root, name=row.run, algo=row.algo, env="e", seed=row.seed, config=config) as run:
            run.log_many({"eval/return": [0, row.score]}, [10, 100])
        restamp(root / row.run, row.started.to_pydatetime(), row.commit)
    (root / "ppo-0" / "weights.bin").write_bytes(bytes(2_000_000))
    return root


@pytest.mark.parametrize(
    ("condition", "query"),
    [
        ("seed>2", "seed > 2"),
        ("seed >= 1 and seed<3", "1 <= seed < 3"),
        ("seed>0 seed>1 algo=sac", "seed > 1 and algo == 'sac'"),
        ("seed=1,2", "seed in (1, 2)"),
        ("seed!=1, 2", "seed not in (1, 2)"),
        ("lr<=1e-3", "lr <= 1e-3"),
        ("lr!=0.001", "lr != 0.001"),
        ("lr=.001", "lr == 0.001"),
        ("lr=(none)", "lr.isna()"),
        ("algo!=ppo", "algo != 'ppo'"),
        ("algo=hide and seek", "algo == 'hide and seek'"),
        ("algo='hide and seek' and seed==0", "algo == 'hide and seek' and seed == 0"),
        ("net.widths=[64, 2]", "seed == 2"),
        ("eval/return>400", "score > 400"),
        ("eval/return=350", "score == 350"),
        ("started>2026-03-01", "started > '2026-03-01'"),
        ("started<=2026-03-01", "started < '2026-03-02'"),
        ("started<2026-03-01T12:30", "started < '2026-03-01 12:30'"),
        ("started=2026-03,2026-05-01", "started.dt.month in (3, 5)"),
        ("commit=aaaaaaa", "commit.str.startswith('a')"),
        ("size>1.5MB", "run == 'ppo-0'"),
        ("source=rollbook and status=finished", "seed >= 0"),
    ],
)
def test_every_way_in_keeps_the_runs_that_pandas_keeps(store, tmp_path, condition, query):
    expected = set(TRUTH.query(query, engine="python")["run"])
    assert {info.id for info in rollbook.load(store).where(condition).infos()} == expected
    assert {row["run"] for row in json.loads(cli("ls", store, "-w", condition, "--json").out)} == expected
    (file := tmp_path / "study.toml").write_text(Study(store, where=condition).to_toml())
    assert set(Study.load(file).analyze().scores["run"]) == expected


@pytest.mark.parametrize(
    "where", ['"seed>2"', '["seed>1", "seed!=2"]', '{ seed = ">2" }', '{ "started>" = 2026-04-15 }']
)
def test_a_file_takes_a_text_a_list_or_a_table(store, tmp_path, where):
    (file := tmp_path / "study.toml").write_text(f"paths = '{store}'\nwhere = {where}\n")
    assert Study.load(file).runs().runs()["seed"].tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ("seed", "KEY=VALUE"),
        (">2", "KEY=VALUE"),
        ("seed>two", "a number"),
        ("seed>nan", "a number"),
        ("started>2026-13-01", "a date"),
        ("sede>2", "'seed'"),
        ("eval/retrun>2", "'eval/return'"),
        ("seed>9", "nothing matches seed>9"),
    ],
)
def test_a_mistake_is_named(store, condition, said):
    done = cli("table", store, "-w", condition)
    assert done.status == 1 and said in done.err, done.err


def test_a_search_has_conditions_and_words():
    assert filters.search('seed > 2 "out of memory" algo=a, b cuda') == (
        {"seed>": 2, "algo": ["a, b", "a", " b", "b"]},
        ["out of memory", "cuda"],
    )


def test_choosing_seeds_by_their_score_is_a_finding(store):
    assert "biased" in cli("table", store, "-w", "eval/return>200").err
    assert "biased" not in cli("table", store, "-w", "lr>0").err + cli("ls", store, "-w", "eval/return>1").err


def test_a_filter_takes_some_seeds_of_a_run(tmp_path):
    with rollbook.start(tmp_path, seeds=[5, 6, 7]) as run:
        run.log({"x": [3, 1, 2]}, 1)
    assert rollbook.load(tmp_path).where("x>1").where("seed<7").scores("x")["score"].tolist() == [3]


def test_facts_group_runs_and_are_in_sql(store):
    runs, expected = rollbook.load(store), TRUTH.groupby(["algo", "commit"])["score"].mean()
    scores = runs.scores("eval/return", by=["algo", "commit"])
    assert scores.groupby("algo")["score"].mean().tolist() == expected.tolist()
    assert "ppo commit=aaaaaaaa " in cli("table", store, "--by", "commit").out
    assert "ppo started=2026-03-01 " in cli("table", store, "--by", "started").out
    query = "select run, commit, source from runs where month(started) = 2 and size > 1e6"
    assert runs.sql(query).values.tolist() == [["ppo-0", "a" * 40, "rollbook"]]
    assert list(runs.sql("select * from runs")) == list(runs.runs())


def test_a_config_key_hides_a_fact(tmp_path):
    for name, config in {"a": {"size": 3}, "b": {}}.items():
        with rollbook.start(tmp_path, name=name, algo="x", config=config) as run:
            run.log({"y": 1}, 1)
    runs = rollbook.load(tmp_path)
    assert [len(runs.where(one)) for one in ("size=3", "size>3", "run.size>3")] == [1, 0, 2]
    assert runs.scores("y", by=["algo", "size"])["algo"].tolist() == ["x size=3", "x"]


@pytest.mark.parametrize(
    ("condition", "labels"),
    [
        ("algo=ppo,sac", ["ppo", "Ours"]),
        ("algo=ppo,Ours", ["ppo", "Ours"]),
        ("algo=sac", ["Ours"]),
        ("algo=ppo", ["ppo"]),
        ("algo!=Ours", ["ppo", "Late"]),
        ("algo!=sac,ppo", ["Late"]),
    ],
)
def test_each_entry_is_a_label_or_a_logged_algo(store, tmp_path, condition, labels):
    methods = [
        {"label": "ppo"},
        {"label": "Ours", "where": "algo=sac"},
        {"label": "Late", "where": ["algo=hide and seek", "started>2026-03-15"]},
    ]
    found = Study(store, where=condition, methods=methods).analyze().scores["algo"]
    assert list(found.unique()) == labels
    TRUTH.assign(env="e")[["algo", "env", "seed", "score"]].to_csv(table := tmp_path / "s.csv", index=False)
    methods[2]["where"] = ["algo=hide and seek", "seed>1"]
    published = Study(table, where=condition, methods=methods).analyze().scores["algo"]
    assert published.value_counts().to_dict() == found.value_counts().to_dict()


def test_sql_sees_a_studys_runs_and_methods(store, tmp_path):
    study = Study(store, where="seed<2", methods=[{"label": "Ours", "where": "algo=sac"}])
    (file := tmp_path / "study.toml").write_text(study.to_toml())
    for table, count in (("runs", 2), ("scalars", 4)):
        done = cli("sql", file, f"select algo, count(*) n from {table} group by all", "--json")
        assert json.loads(done.out) == [{"algo": "Ours", "n": count}]


def test_ls_shows_what_varies_and_sorts_by_facts(store):
    header, *rows = (
        line.split("  ") for line in cli("ls", store, "-w", "algo!=hide and seek").out.splitlines()
    )
    assert [name.strip() for name in header if name][-2:] == ["net.widths", "lr"]
    assert [rows[0][0], rows[0][-1].strip()] == ["ppo-0", "0.001"]
    assert cli("ls", store, "--sort", "size", "--reverse").out.splitlines()[1].startswith("ppo-0 ")
    listed = json.loads(cli("ls", store, "--sort", "started", "--json").out)
    assert [row["started"] for row in listed] == sorted(TRUTH["started"].astype(str))
    assert "lr" not in (shown := cli("ls", store, "--by", "commit").out) and "  aaaaaaaa\n" in shown


def test_diff_of_two_groups_lists_the_commits_between_them(tmp_path):
    def git(*words):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words]
        return subprocess.run(command, cwd=code, capture_output=True, text=True, check=True).stdout.strip()

    (code := tmp_path / "code").mkdir()
    git("init")
    commits = []
    for subject in ("Begin", "Clip the rewards", "Raise gamma"):
        git("commit", "--allow-empty", "-m", subject)
        commits.append(git("rev-parse", "HEAD"))
    truth = pd.DataFrame(
        {"month": month, "env": env, "seed": seed, "score": month * size + seed**2}
        for month in (3, 5)
        for env, size in (("big", 100), ("small", 1))
        for seed in range(3)
    )
    for row in truth.itertuples():
        config = {"gamma": row.month / 10, "lr": 0.1, "log_dir": f"logs/{row.Index}"}
        with rollbook.start(tmp_path / "runs", algo="a", env=row.env, seed=row.seed, config=config) as run:
            run.log({"eval/return": row.score}, 1)
        restamp(run.path, datetime(2026, row.month, 9), commits[row.month - 3], str(code))
    arguments = ["diff", tmp_path / "runs", "started=2026-03", "started>=2026-05"]
    found = json.loads(cli(*arguments, "--json").out)
    assert (found["counts"], found["labels"], found["config"]) == ([6, 6], {}, {"gamma": [0.3, 0.5]})
    assert [(one["side"], one["subject"]) for one in found["commits"]] == [
        ("B", "Raise gamma"),
        ("B", "Clip the rewards"),
    ]
    means = truth.pivot_table("score", "env", "month")
    assert found["metrics"] == {
        f"{env} eval/return": pytest.approx(list(own)) for env, own in means.iterrows()
    }
    assert "B  started>=2026-05 (6 runs)" in (shown := cli(*arguments).out) and "Clip the rewards" in shown
    code.rename(tmp_path / "moved")
    assert "in a repository that has both" in cli(*arguments).out
    assert "nothing matches started<2020-01" in cli(*arguments[:3], "started<2020-01").err
