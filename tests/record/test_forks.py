import shutil

import numpy as np
import pytest

import rollbook
from tests.support import cli, python


def train(run, steps, value):
    for step in steps:
        run.log({"loss": value}, step // 10, clock="gradient_step")
        run.log({"eval/return": value}, step)
        run.log_episodes(value, 5, step, task="reach")
        if step % 20 == 0:
            (run.path / f"model-{step}").write_text("weights")
            run.checkpoint(step, model=f"model-{step}", best=-np.inf)


@pytest.fixture
def parent(tmp_path):
    config = {"lr": 1, "net": {"width": 8, "depth": 2}}
    with rollbook.start(tmp_path / "runs", algo="ppo", env="E", seed=3, config=config, name="a/b") as run:
        run.update_config({"gamma": 0.9, "clip": 1})
        train(run, [10, 20, 30], -1)
        run.restore()
        train(run, [30, 40, 50], 0)
    return run


def points(path, metric="eval/return"):
    return rollbook.load(path).scalars(metric)[["step", "value"]].values.tolist()


@pytest.mark.parametrize("at", [30, 35, 40])
@pytest.mark.parametrize("by", ["id", "path"])
def test_a_fork_has_its_parents_past_and_stays_whole_without_it(tmp_path, parent, at, by):
    before = {file: file.read_bytes() for file in parent.path.iterdir()}
    config = {"net": {"width": 16}}
    with rollbook.start(parent.path.parent, fork=getattr(parent, by), at=at, config=config) as run:
        assert (run.algo, run.env, run.seed, run.previous_status, run.env_step) == ("ppo", "E", 3, None, at)
        run.update_config({"clip": 2})
        train(run, range(at // 10 * 10 + 10, 61, 10), 1)
    assert {file: file.read_bytes() for file in parent.path.iterdir()} == before
    shutil.rmtree(parent.path)
    rollbook.sync(tmp_path / "runs", tmp_path / "copy")

    values = [-1, -1, 0, 0 if at == 40 else 1, 1, 1]
    assert points(tmp_path / "copy") == [[10 * n, value] for n, value in enumerate(values, 1)]
    assert points(tmp_path / "copy", "loss") == [[n, value] for n, value in enumerate(values, 1)]
    runs = rollbook.load(tmp_path / "copy")
    assert runs.episodes()[["return", "task"]].values.tolist() == [[value, "reach"] for value in values]
    (info,) = runs.infos()
    assert info.status == "finished"
    assert info.config == {"lr": 1, "net": {"width": 16, "depth": 2}, "gamma": 0.9, "clip": 2}
    assert [(one.run, one.step) for one in info.lineage] == [(parent.id, at)]
    assert runs.curves("eval/return", x="time")["time"].min() >= 0


def test_a_requeued_fork_goes_back_to_where_it_left_its_parent(parent):
    store = parent.path.parent
    code = """
        import os, sys, rollbook
        rollbook.start(sys.argv[1], fork="a/b", at=40, resume=True).log({"eval/return": 9}, 50)
        os._exit(0)
    """
    python(code, store)
    with rollbook.start(store, fork="a/b", at=40, resume=True) as run:
        assert run.previous_status == "crashed"
        assert run.restore() == rollbook.Checkpoint(40, {"model": "model-40", "best": -np.inf})
        assert (run.path / "model-40").read_text() == "weights"
    assert [step for step, _ in points(run.path)] == [10, 20, 30, 40]
    with rollbook.start(store, fork="a/b", at=20, resume=True) as other:
        assert other.previous_status is None
    assert len(rollbook.load(store)) == 3


def test_a_fork_of_a_fork_with_a_seed_axis(tmp_path):
    with rollbook.start(tmp_path, name="a", seeds=[4, 5]) as run:
        run.log_many({"x": [[1, 2, 3], [4, 5, 6]]}, [1, 2, 3])
    rollbook.start(tmp_path, name="b", fork="a", at=2).close()
    rollbook.start(tmp_path, name="c", fork="b", at=1).close()
    runs = rollbook.load(tmp_path / "c")
    assert runs.scalars()[["seed", "value"]].values.tolist() == [[4, 1], [5, 4]]
    assert [(one.run, one.step) for one in runs.infos()[0].lineage] == [("b", 1), ("a", 2)]
    with pytest.raises(ValueError, match="as many seeds"):
        rollbook.start(tmp_path, fork="a", at=1, seed=0)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"fork": "a/c", "at": 10}, FileNotFoundError, "no run 'a/c'"),
        ({"fork": "a/b"}, ValueError, "go together"),
        ({"at": 10}, ValueError, "go together"),
        ({"fork": "a/b", "at": 51}, ValueError, "has reached step 50"),
        ({"fork": "a/b", "at": 10, "name": "a/b"}, FileExistsError, "exists"),
        ({"fork": "a/b", "at": 10, "name": "a/b", "resume": True}, ValueError, "is no fork"),
    ],
)
def test_a_fork_that_cannot_be_made_leaves_nothing(parent, options, error, words):
    with pytest.raises(error, match=words):
        rollbook.start(parent.path.parent, **options)
    assert list(parent.path.parent.iterdir()) == [parent.path]


def test_forks_of_one_parent_are_one_seed_also_when_packed(tmp_path):
    store = tmp_path / "runs"
    for seed in 0, 1:
        with rollbook.start(store, name=f"base-{seed}", algo="ppo", env="E", seed=seed) as run:
            run.log({"eval/return": 0}, 10)
        for own in 1, 3:
            with rollbook.start(store, fork=run.id, at=10, seed=100 * (seed + 1) + own) as fork:
                fork.log({"eval/return": 10 * seed + own}, 1000)
        shutil.rmtree(run.path)
    with pytest.warns(rollbook.RollbookWarning, match="forks"):
        assert rollbook.load(store).scores("eval/return")["score"].tolist() == [2, 12]
    assert "base-1 at step 10" in cli("show", fork.path).out
    assert cli("pack", store, "--output", tmp_path / "paper.zip").status == 0
    shutil.unpack_archive(tmp_path / "paper.zip", tmp_path / "paper")
    assert cli("table", tmp_path / "paper/study.toml").out == cli("table", store).out
    assert not any(b"base-" in file.read_bytes() for file in (tmp_path / "paper").iterdir())
