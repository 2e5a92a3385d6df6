"""Tags, notes, exclusions and merging."""

import json
import time

import pytest

import rollbook
from rollbook import RollbookWarning
from rollbook.record.starting import start_in
from tests.cluster.stores import contents, finished, info, log, ones, points
from tests.support import cli


@pytest.fixture
def store(tmp_path):
    for seed, value in enumerate([1.0, 2.0, 90.0]):
        finished(tmp_path / "runs", f"seed{seed}", value=value, algo="ppo", env="Pong", seed=seed)
    return tmp_path / "runs"


def test_an_excluded_run_leaves_the_scores_and_keeps_its_data(store):
    before, runs = contents(store), rollbook.load(store)
    rollbook.exclude(runs.where(seed=2), "the GPU overheated")

    with pytest.warns(RollbookWarning, match=r"seed2 \(the GPU overheated\)"):
        assert runs.scores("x")["score"].tolist() == [1, 2]
    assert runs.excluded()[["run", "reason"]].values.tolist() == [["seed2", "the GPU overheated"]]
    assert len(runs.scalars()) == 9
    assert before.items() < contents(store).items()
    rollbook.include(store / "seed2")
    assert runs.scores("x")["score"].tolist() == [1, 2, 90]


def test_the_commands(store, far):
    rollbook.sync(store, far)
    assert cli("tag", far, "paper", "fig 2", "--all").out == "Tagged 3 runs: seed0, seed1, seed2\n"
    cli("tag", far, "paper", "--remove", "--where", "seed=0")
    cli("annotate", f"{far}/seed1", "ran on the old nodes")
    cli("exclude", far, "--run", "d2", "--reason", "diverged <b>early</b>")

    listed = json.loads(cli("ls", far, "--json", "--where", "tag=paper").out)
    assert [(row["run"], row["tags"], row["excluded"]) for row in listed] == [
        ("seed1", ["paper", "fig 2"], None),
        ("seed2", ["paper", "fig 2"], "diverged <b>early</b>"),
    ]
    assert "ran on the old nodes" in cli("show", far, "seed1").out
    assert json.loads(cli("table", far, "--json").out)[0]["score"] == 1.5
    cli("include", far, "--where", "tag=paper")
    assert json.loads(cli("table", far, "--json").out)[0]["score"] == 31


def test_the_report_lists_the_reason(store, tmp_path):
    rollbook.exclude(store / "seed2", "diverged <b>early</b>")
    assert cli("report", store, "-o", tmp_path / "report", "--reps", "100").status == 0
    assert "diverged &lt;b&gt;early&lt;/b&gt;" in (tmp_path / "report" / "index.html").read_text()


def test_runs_in_a_bucket_show_a_remark_at_once(store, bucket):
    rollbook.sync(store, bucket)
    runs = rollbook.load(bucket)
    rollbook.tag(runs.where(seed=1), "best")
    assert [each.tags for each in runs.infos()] == [(), ("best",), ()]


def test_a_live_writer_overwrites_no_remark(tmp_path):
    with rollbook.start(tmp_path, name="a") as run:
        rollbook.tag(run, "baseline")
    with rollbook.start(tmp_path, name="a", resume=True) as run:
        run.log({"x": 1}, 1)
        rollbook.exclude(run.path, "a trial")
    assert (info(tmp_path).tags, info(tmp_path).excluded) == (("baseline",), "a trial")


def test_copies_join_their_remarks_by_counters_and_not_by_clocks(store, far, monkeypatch):
    here, there = store / "seed0", f"{far}/seed0"
    rollbook.exclude(here, "suspect")
    rollbook.sync(store, far)
    rollbook.tag(here, "from here")
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() - 86_400)
    rollbook.include(there)
    rollbook.annotate(there, "sound after all")

    rollbook.sync(store, far)
    rollbook.sync(far, store)
    for each in (info(here), info(there)):
        assert (each.tags, each.notes, each.excluded) == (("from here",), ("sound after all",), None)


def test_a_damaged_remark_is_reported_and_the_others_stand(store):
    rollbook.exclude(store / "seed0", "suspect")
    (remark,) = store.glob("seed0/*.remark")
    remark.write_text("[1")
    rollbook.tag(store / "seed0", "kept")
    with pytest.warns(RollbookWarning, match=f"{remark.name}, a tag, note or exclusion, cannot be read"):
        assert info(store / "seed0").tags == ("kept",)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["exclude", "runs", "--reason", "x"], "holds 4 runs; choose with --run or --where, or pass --all"),
        (["exclude", "runs/seed0", "--reason", " "], "the reason is empty"),
        (["tag", "runs/seed0", "a,b"], "no comma"),
        (["annotate", "runs/seed0", "x" * 10_001], "the limit is 10,000"),
        (["exclude", "runs", "--where", "seed=7", "--reason", "x"], "only some seeds are chosen of many"),
        (["tag", ".", "--all", "x"], "`rollbook import` them first: logs"),
        (["tag", "runs", "--run", "nothing", "x"], "no run 'nothing'"),
    ],
)
def test_refusals_change_nothing(store, monkeypatch, arguments, message):
    monkeypatch.chdir(store.parent)
    rollbook.start(store, name="many", seeds=[7, 8]).close()
    (store.parent / "logs").mkdir()
    (store.parent / "logs" / "progress.csv").write_text("step,x\n1,1\n2,1\n")
    before = contents(store.parent)
    result = cli(*arguments)
    assert (result.status, contents(store.parent)) == (1, before)
    assert message in result.err


def test_merging_keeps_every_run_once(tmp_path, far):
    first, second = tmp_path / "first", tmp_path / "second"
    finished(first, "shared", [0])
    rollbook.sync(first, second)
    with rollbook.start(second, name="shared", resume=True) as run:
        log(run, [1])
    finished(first, "same name", [2])
    finished(second, "same name", [3])
    alone = finished(tmp_path / "third", "alone", [4])
    (first / "notes.txt").write_text("not a run")
    before = contents(first), contents(second)

    result = cli("merge", alone, first, second, "-o", far)

    assert result.status == 0
    assert "another run has the name" in result.err
    assert (len(rollbook.load(far)), points(far)) == (4, ones(range(5)))
    assert (contents(first), contents(second)) == before
    assert rollbook.merge([second, first, alone], far).files == 0
    with pytest.warns(RollbookWarning, match="is a copy of"):
        assert len(rollbook.load([far, second])) == 4


def test_merging_other_tools_logs_points_to_import(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "progress.csv").write_text("step,x\n1,1\n")
    result = cli("merge", tmp_path / "logs", "-o", tmp_path / "all")
    assert result.status == 1
    assert "`rollbook import`" in result.err


def test_an_open_run_stands_for_itself_and_not_for_those_in_its_folder(tmp_path):
    with start_in(tmp_path / "outer") as outer:
        finished(outer.path, "inner")
        rollbook.exclude(outer, "It diverged.")
    found = {run.id: run.excluded for run in rollbook.load(tmp_path).infos()}
    assert found == {"outer": "It diverged.", "outer/inner": None}


def test_merging_hides_no_folder_of_runs_inside_a_run_of_its_name(tmp_path, far):
    finished(tmp_path / "a", "ppo")
    finished(tmp_path / "b" / "ppo" / "pong", "0")
    with pytest.warns(RollbookWarning, match="which is at .*ppo~runs"):
        rollbook.merge([tmp_path / "a", tmp_path / "b"], far)
    assert not rollbook.merge([tmp_path / "a", tmp_path / "b"], far).files
    assert [run.id for run in rollbook.load(far).infos()] == ["ppo", "ppo~runs/pong/0"]


def test_a_store_may_be_among_the_sources_that_it_gathers(tmp_path):
    stores = [finished(tmp_path / name, name).parent for name in ("all", "node")]
    assert cli("merge", *stores, "-o", stores[0]).status == 0
    assert [run.id for run in rollbook.load(stores[0]).infos()] == ["all", "node"]
