"""Runs whose files lie in several folders."""

import numpy as np
import pytest
from tensorboardX import SummaryWriter

import rollbook
from tests.readers.files import event_file, labels, monitor, points, scalar, told, write


@pytest.fixture(params=["tensorboardX", "torch"])
def writer(request, tmp_path):
    if request.param == "torch":
        return pytest.importorskip("torch.utils.tensorboard").SummaryWriter(str(tmp_path / "seed0"))
    return SummaryWriter(str(tmp_path / "seed0"))


def test_add_scalars_and_add_hparams_stay_in_their_run(tmp_path, writer):
    for step in (1, 2):
        writer.add_scalar("return", step, step)
        writer.add_scalars("net/loss", {"actor": 10 * step, "critic": 20 * step}, step)
    writer.add_hparams({"lr": 0.5}, {"return": 9})
    writer.close()
    assert [(info.id, info.config) for info in rollbook.load(tmp_path).infos()] == [("seed0", {"lr": 0.5})]
    assert points(tmp_path) == {
        "return": [(1, 1), (2, 2)],
        "hparams/return": [(0, 9)],
        "net/loss/actor": [(1, 10), (2, 20)],
        "net/loss/critic": [(1, 20), (2, 40)],
    }


def test_other_folders_below_an_event_file_are_runs_of_their_own(tmp_path):
    for folder in ("all", "all/ppo_seed1", "1700000000.25", "1700000900.25"):
        event_file(tmp_path / folder, [scalar("loss", 1, 1)])
    assert len(told(lambda: labels(tmp_path))[0]) == 4


@pytest.mark.parametrize(
    "form", ["seed0/{}/events", "seed0/{}/progress.csv", "seed0_{}.csv", "seed0/{}_log.csv"]
)
def test_train_and_eval_logs_are_one_run(tmp_path, form):
    for split, own, value in (("train", "loss", 1), ("eval", "success", 2)):
        path = tmp_path / "ppo" / form.format(split)
        if path.suffix:
            write(path, f"step,reward,{own}\n5,{value},3\n")
        else:
            event_file(path.parent, [scalar("reward", 5, value), scalar(own, 5, 3)])
    assert labels(tmp_path) == {"ppo/seed0": ("ppo", None, 0)}
    assert points(tmp_path) == {
        "train/reward": [(5, 1)],
        "eval/reward": [(5, 2)],
        "loss": [(5, 3)],
        "success": [(5, 3)],
    }


@pytest.mark.parametrize(
    ("monitors", "archive", "events"),
    [
        ("", "results", "tb/PPO_1"),
        ("monitor_logs", "", "logs"),
        ("logs", "logs", "tensorboard"),
        ("", "", "tb"),
    ],
)
def test_the_folders_of_a_stable_baselines3_run(tmp_path, monitors, archive, events):
    run = tmp_path / "ppo_wide/CartPole-v1/3"
    monitor(run / monitors / "0.monitor.csv", [(1, 100, 1)])
    monitor(run / "eval/0.monitor.csv", [(7, 5, 2)])
    (run / archive).mkdir(exist_ok=True)
    np.savez(run / archive / "evaluations.npz", timesteps=[100], results=[[7.0]])
    event_file(run / events, [scalar("x", 100, 4)])
    write(run / events / "progress.csv", "time/total_timesteps,x\n100,4\n")
    assert labels(tmp_path) == {"ppo_wide/CartPole-v1/3": ("ppo_wide", "CartPole-v1", 3)}
    assert points(tmp_path) == {"x": [(100, 4)]}
    episodes = rollbook.load(tmp_path).episodes()
    assert sorted(episodes[["split", "return"]].values.tolist()) == [["eval", 7], ["train", 1]]


def test_folders_with_the_same_kind_of_file_stay_apart(tmp_path):
    for folder in ("logs", "results", "tb/PPO_1", "tb/PPO_2"):
        event_file(tmp_path / folder, [scalar("x", 1, 1)])
    assert len(told(lambda: labels(tmp_path))[0]) == 4


def test_a_renamed_monitor(tmp_path):
    monitor(tmp_path / "monitor (1).csv", [(4, 10, 1)])
    assert rollbook.load(tmp_path).episodes()["return"].tolist() == [4]


def test_monitors_of_two_environments_in_one_folder_are_pointed_out(tmp_path):
    first = monitor(tmp_path / "0.monitor.csv", [(4, 10, 1)])
    write(tmp_path / "1.monitor.csv", first.read_text().replace("CartPole", "Acrobot"))
    assert "Acrobot-v1 and CartPole-v1 are merged" in told(rollbook.load(tmp_path).episodes)[1]
    assert sorted(labels(tmp_path, pattern="{algo}.monitor.csv").values()) == [
        ("0", "CartPole-v1", None),
        ("1", "Acrobot-v1", None),
    ]


def test_compressed_logs_are_named(tmp_path):
    write(tmp_path / "progress.csv.xz", b"")
    with pytest.raises(ValueError, match="compressed; unpack"):
        rollbook.load(tmp_path)


def test_parallel_trees_with_numbered_folders(tmp_path):
    for name in ("PPO_1", "PPO_2"):
        monitor(tmp_path / "monitors" / name / "monitor.csv", [(4, 10, 1)])
        event_file(tmp_path / "tb" / name, [scalar("x", 1, 1)])
    assert list(told(lambda: labels(tmp_path))[0]) == ["monitors/PPO_1", "monitors/PPO_2"]
