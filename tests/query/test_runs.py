import shutil

import pytest

import rollbook
from rollbook.analysis.default_metric import default_metric


@pytest.fixture
def runs(tmp_path):
    with rollbook.start(
        tmp_path, name="p", algo="ppo", env="Pong", seeds=[1, 2], config={"net": {"w": [8, 8]}}
    ) as run:
        run.log_many({"loss": [[3, 1], [4, 2]]}, [20, 10])
        run.log_episodes([5, 6], 9, 30)
    with rollbook.start(tmp_path, name="q", algo="it's", config={"net": {"w": 4}, "lr": 0.1}) as run:
        run.log({"loss": 7}, 1, clock="update")
    return rollbook.load(tmp_path)


def test_the_tables(runs):
    table = runs.runs()
    assert table[["run", "status"]].values.tolist() == [["p", "finished"]] * 2 + [["q", "finished"]]
    assert table["seed"].isna().tolist() == [False, False, True]
    assert table["config.net.w"].tolist() == [[8, 8], [8, 8], 4]
    assert runs.metrics()[["metric", "clock", "count"]].values.tolist() == [
        ["loss", "env_step", 4],
        ["loss", "update", 1],
        ["train/length", "env_step", 2],
        ["train/return", "env_step", 2],
    ]
    scalars = runs.scalars()
    assert list(scalars) == ["run", "algo", "env", "seed", "metric", "clock", "step", "time", "value"]
    assert scalars["value"].tolist() == [1, 2, 3, 4, 7]
    assert (
        runs.scalars("train/return")["value"].tolist() == runs.episodes("train")["return"].tolist() == [5, 6]
    )


def test_empty_results_keep_their_columns(runs):
    nothing = runs.where(algo="sac")
    for table in ("runs", "metrics", "scalars", "episodes"):
        empty = getattr(nothing, table)()
        assert empty.empty
        assert list(empty) == list(getattr(runs, table)())[: len(empty.columns)]
        assert len(empty.columns) >= 5


def test_where(runs):
    assert runs.where(seed=2).scalars()["value"].tolist() == [2, 4]
    assert runs.where(seed=2).metrics()["count"].tolist() == [2, 1, 1]
    assert runs.where(algo=["ppo", "sac"], seed=1).episodes()["return"].tolist() == [5]
    assert runs.where(**{"net.w": [8, 8]}).runs()["run"].tolist() == ["p", "p"]
    assert runs.where(lr=0.1).runs()["run"].tolist() == ["q"]
    with pytest.raises(KeyError, match="did you mean 'algo'"):
        runs.where(alg="ppo")


@pytest.mark.parametrize("method", ["scalars", "curves", "scores"])
def test_an_unknown_metric_lists_near_matches(runs, method):
    with pytest.raises(KeyError, match="did you mean 'train/return'"):
        getattr(runs, method)("train/retrun")


def test_sql(runs):
    query = (
        'select s.seed, sum(value), any_value(r."config.net.w") from scalars s join runs r using (run, seed)'
    )
    assert runs.sql(query + " group by 1 order by 1").values.tolist() == [[1, 4, "[8, 8]"], [2, 6, "[8, 8]"]]
    assert runs.sql("select count(*) from scalars a, scalars b where a.algo = ?", ["it's"]).values.item() == 5
    assert runs.where(seed=2).sql('select "return", length from episodes').values.tolist() == [[6, 9]]
    assert runs.where(algo="sac").sql("select count(*) from runs, scalars, episodes").values.item() == 0
    with pytest.raises(ValueError, match="the tables are runs, scalars, episodes"):
        runs.sql("select * from points")


def test_a_run_counts_once_and_ids_are_distinct(tmp_path):
    for store in ("a", "b"):
        rollbook.start(tmp_path / store, name="same").close()
    (tmp_path / "a" / "latest").symlink_to(tmp_path / "a" / "same")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    paths = [tmp_path / "a", tmp_path / "a" / "same", tmp_path / "b", tmp_path / "b" / "same" / "run.json"]
    assert rollbook.load(paths).runs()["run"].tolist() == ["a/same", "b/same"]
    shutil.copytree(tmp_path / "b", tmp_path / "backup")
    with pytest.warns(rollbook.RollbookWarning, match="is a copy of"):
        assert len(rollbook.load(tmp_path)) == 2
    with pytest.raises(FileNotFoundError, match="nowhere does not exist"):
        rollbook.load(tmp_path / "nowhere")


def test_a_view_follows_a_live_run(tmp_path):
    with rollbook.start(tmp_path) as run:
        runs = rollbook.load(tmp_path)
        for step in range(1, 4):
            run.log({"x": step}, step)
            assert runs.scores("x", how="last")["score"].tolist() == [step]
    assert runs.runs()["status"].tolist() == ["finished"]


def test_renaming_and_the_default_metric(tmp_path):
    for algo, name in (("a", "charts/episodic_return"), ("b", "rollout/ep_rew_mean")):
        with rollbook.start(tmp_path, algo=algo) as run:
            run.log({name: ord(algo), "loss": 0}, 1)
    with rollbook.start(tmp_path, algo="c") as run:
        run.log_episodes(99, None, 1)
    rename = {"charts/*": "train/return", "rollout/ep_rew_mean": "train/return"}
    assert rollbook.load(tmp_path, rename=rename).scores("train/return")["score"].tolist() == [97, 98, 99]
    runs, metric, reason = default_metric(rollbook.load(tmp_path))
    assert runs.scores(metric)["score"].tolist() == [97, 98, 99]
    assert "training return" in reason


def test_a_summary_writers_folder_is_labelled_as_torchs_would_be(tmp_path):
    for folder, labels in (("Pong-v5__ppo__3__1700000000", {}), ("x/y/7", {"algo": "given"})):
        with rollbook.SummaryWriter(str(tmp_path / folder), **labels) as writer:
            writer.add_scalar("loss", 1, 1)
    labels = ["algo", "env", "seed"]
    assert rollbook.load(tmp_path).scalars()[labels].values.tolist()[0] == ["ppo", "Pong-v5", 3]
    patterned = rollbook.load(tmp_path, pattern="{algo}/{env}/{seed}")
    assert patterned.runs()[labels].values.tolist()[1] == ["given", "y", 7]


def test_a_column_of_one_result_narrows_the_next(tmp_path, record):
    for seed in range(3):
        record([seed], seed=seed)
    runs = rollbook.load(tmp_path)
    good = runs.scores("x").query("score > 0")
    for wanted in ({"run": good["run"]}, {"seed": good["seed"].unique()}, {"seed": {1: 0, 2: 0}.keys()}):
        assert runs.where(**wanted).runs()["seed"].tolist() == [1, 2]
    for read in (runs.scalars, runs.curves, runs.scores):
        with pytest.raises(TypeError, match="metric must be one name"):
            read(["x", "y"])
