import io
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rollbook
from tests.readers.files import START, append, event_file, labels, monitor, scalar, told, write


def episodes(path, split, *columns, **options):
    return rollbook.load(path, **options).episodes(split)[list(columns)].values.tolist()


def test_monitors_merge_by_time(tmp_path):
    monitor(tmp_path / "0.monitor.csv", [(1, 10, 1, True), (3, 30, 12, False)], columns="r,l,t,is_success")
    monitor(tmp_path / "monitor.csv", [(2, 20, 1, 0)], start=START + 10, columns="r,l,t,is_success")
    assert episodes(tmp_path, "train", "step", "time", "return", "length", "is_success") == [
        [10, START + 1, 1, 10, 1],
        [30, START + 11, 2, 20, 0],
        [60, START + 12, 3, 30, 0],
    ]


def test_fused_rows_yield_no_episode(tmp_path):
    path = monitor(tmp_path / "monitor.csv", [(1, 10, 1), (2, 20, "2.53.0", 30, 3), (4, 40, 4)])
    found, said = told(lambda: episodes(tmp_path, "train", "return"))
    assert found == [[1], [4]] and f"{path}, line 4" in said


def test_episodes_appended_after_a_restart_come_last(tmp_path):
    append(monitor(tmp_path / "monitor.csv", [(1, 1, 0.1), (2, 1, 0.2), (3, 1, 0.3)]), "4,1,0.11\n5,1,0.21\n")
    found, said = told(lambda: episodes(tmp_path, "train", "return"))
    assert found == [[1], [2], [3], [4], [5]] and "line 6: the clock starts again" in said


def test_a_monitor_saved_by_a_spreadsheet(tmp_path):
    header = f'"#{{""t_start"": {START}";" ""env_id"": ""Pong-v5""}}";'
    write(tmp_path / "monitor.csv", f"\ufeff{header}\r\nr;l;t\r\n1,5;10;0,25\r\n")
    assert episodes(tmp_path, "train", "env", "return", "time") == [["Pong-v5", 1.5, START + 0.25]]


def test_three_monitors_align_on_steps(tmp_path):
    for seed, (count, length) in enumerate([(20, 10), (5, 40), (4, 25)]):
        monitor(tmp_path / f"ppo_seed{seed}.monitor.csv", [(seed, length, t) for t in range(1, count + 1)])
    curve, _ = told(lambda: rollbook.load(tmp_path).curves("train/return", bins=2))
    assert curve[["algo", "n", "value"]].values.tolist() == [["ppo", 3, 1.0], ["ppo", 2, 0.5]]


def test_monitors_named_one_by_one_are_runs_of_their_own(tmp_path):
    paths = [monitor(tmp_path / f"{index}.monitor.csv", [(index, 5, 1)]) for index in range(2)]
    assert told(lambda: episodes(paths, "train", "return", "step"))[0] == [[0, 5], [1, 5]]


def test_evaluations_count_once_and_gain_the_monitor_times(tmp_path):
    monitor(tmp_path / "0.monitor.csv", [(0, 200, 1)])
    monitor(tmp_path / "eval/0.monitor.csv", [(0.333333, 5, 2), (2, 6, 3), (2, 7, 4), (4, 8, 5)])
    np.savez(
        tmp_path / "evaluations.npz",
        timesteps=[100, 200],
        results=[[1 / 3, 2], [2, 4]],
        ep_lengths=[[5, 6], [7, 8]],
    )
    assert episodes(tmp_path, "eval", "step", "length", "time") == [
        [step, length, START + length - 3] for step, length in ((100, 5), (100, 6), (200, 7), (200, 8))
    ]


def test_an_evaluation_monitor_takes_its_steps_from_the_training(tmp_path):
    monitor(tmp_path / "train.monitor.csv", [(0, 100, 1), (0, 100, 5)])
    monitor(tmp_path / "eval.monitor.csv", [(7, 3, 2), (8, 3, 6)])
    assert episodes(tmp_path, "eval", "step", "return") == [[100, 7], [200, 8]]


def test_the_event_folder_below_the_monitors_is_the_same_run(tmp_path):
    monitor(tmp_path / "a/monitor.csv", [(0, 100, 1)])
    event_file(tmp_path / "a/PPO_1", [scalar("x", 100, 1)])
    assert labels(tmp_path) == {"a": ("PPO", "CartPole-v1", None)}


def test_frames_are_pointed_out(tmp_path):
    monitor(tmp_path / "monitor.csv", [(0, 400, t) for t in range(1, 11)])
    write(tmp_path / "progress.csv", "time/total_timesteps,x\n500,1\n1000,1\n")
    _, said = told(lambda: episodes(tmp_path, "train", "step"))
    assert "sum to 4,000, but the run has 1,000 steps" in said


class MakesFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_nothing_is_unpickled_or_executed(tmp_path):
    made = tmp_path / "made"
    monitor(tmp_path / "monitor.csv", [(1, 1, 1)])
    np.savez(tmp_path / "evaluations.npz", timesteps=[1], results=np.array([MakesFile(made)], object))
    call = f"!!python/object/apply:builtins.open [{made}, w]"
    write(
        tmp_path / "Env/args.yml",
        f"!!python/object/apply:collections.OrderedDict\n- - [seed, 5]\n  - [f, {call}]\n",
    )
    runs = rollbook.load(tmp_path)
    found, said = told(runs.episodes)
    assert list(found.split) == ["train"] and "evaluations.npz cannot be read" in said
    assert runs.members[0].info.config == {"seed": 5, "f": [str(made), "w"]}
    assert not made.exists()


def test_archive_over_the_limit(tmp_path):
    path = tmp_path / "evaluations.npz"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("results.npy", b"")
        archive.infolist()[0].file_size = 1 << 30
    assert "limit of 256 MB" in told(rollbook.load(tmp_path).episodes)[1]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@settings(max_examples=50)
@given(st.floats(0, 1), st.binary(min_size=1, max_size=4), st.booleans())
def test_a_damaged_archive_is_right_or_reported(tmp_path_factory, save, share, junk, cut):
    save(buffer := io.BytesIO(), timesteps=[1, 2], results=[[3.0], [4.0]])
    content = buffer.getvalue()
    at = int(share * (len(content) - 1))
    damaged = content[:at] + (b"" if cut else junk + content[at + len(junk) :])
    path = write(tmp_path_factory.getbasetemp() / "evaluations.npz", damaged)
    found, said = told(lambda: episodes(path, None, "step", "return"))
    assert found == [[1, 3], [2, 4]] or (not found and str(path) in said)
