import numpy as np
import pytest
import wandb

import rollbook
from rollbook import sinks

QUIET = {"silent": True, "console": "off", "x_disable_stats": True, "x_disable_meta": True}


@pytest.fixture(scope="module", autouse=True)
def service():
    yield
    wandb.teardown()


def test_each_seed_gets_its_scalars_on_their_clocks_and_its_episodes(tmp_path):
    (tmp_path / "sent").mkdir()
    sink = sinks.Wandb("p", mode="offline", dir=tmp_path / "sent", settings=QUIET)
    labels = {"algo": "ppo", "env": "Pong", "seeds": [4, 5], "config": {"lr": 0.1}}
    with rollbook.start(tmp_path / "runs", sinks=[sink], **labels) as run:
        run.log_many({"loss": np.array([[1, 2], [3, 4]])}, [100, 200])
        run.log({"loss": 9, "a*b": [7, 8]}, 1, clock="update")
        run.log_episodes([[10, 11], [12, 13]], 5, 150, task="reach")
    sent = rollbook.load(tmp_path / "sent")
    assert sorted((i.algo, i.env, i.seeds, i.config["lr"]) for i in sent.infos()) == [
        ("ppo", "Pong", (4,), 0.1),
        ("ppo", "Pong", (5,), 0.1),
    ]

    def points(metric):
        return sorted(sent.scalars(metric)[["seed", "step", "value"]].values.tolist())

    assert points("loss") == [[4, 100, 1], [4, 200, 2], [5, 100, 3], [5, 200, 4]]
    assert points("loss (update)") == [[4, 1, 9], [5, 1, 9]]
    assert points("a×b") == [[4, 1, 7], [5, 1, 8]]
    assert points("train/return") == [[4, 150, 10], [4, 150, 11], [5, 150, 12], [5, 150, 13]]


def test_a_resume_keeps_the_id_and_the_copy_is_no_second_run(tmp_path):
    for step in (1, 2):
        sink = sinks.Wandb(mode="offline", settings=QUIET)
        with rollbook.start(tmp_path, name="r", resume=True, sinks=[sink]) as run:
            run.log({"x": step}, step)
    files = list(run.path.glob("wandb/offline-run-*/*.wandb"))
    assert (len(files), len({file.name for file in files})) == (2, 1)
    assert len(rollbook.load(tmp_path)) == 1


@pytest.mark.parametrize("failing", ["init", "log", "finish"])
def test_its_failure_costs_no_point(tmp_path, monkeypatch, failing):
    def fail(*arguments, **options):
        if failing == "finish":
            finish(*arguments)
        raise wandb.errors.CommError("the network is down")

    finish = wandb.Run.finish
    monkeypatch.setattr(wandb if failing == "init" else wandb.Run, failing, fail)
    sink = sinks.Wandb(mode="offline", settings=QUIET)
    with (
        pytest.warns(rollbook.RollbookWarning, match="network is down"),
        rollbook.start(tmp_path, sinks=[sink]) as run,
    ):
        for step in range(3):
            run.log({"x": step}, step)
    assert rollbook.load(tmp_path).scalars("x")["value"].tolist() == [0, 1, 2]
