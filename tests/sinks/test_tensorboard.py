import math

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.backend.event_processing import plugin_event_accumulator

import rollbook
from rollbook.sinks import TensorBoard
from rollbook.tfevents.encode import EventFile
from tests.sinks.reading import board_scalars
from tests.support import python


def start(root, **options):
    return rollbook.start(root, name="run", resume=True, sinks=[TensorBoard()], **options)


def served_steps(folder, tag):
    """As TensorBoard's Python server has them, which treats restarts in a way of its own."""
    return [e.step for e in plugin_event_accumulator.EventAccumulator(str(folder)).Reload().Tensors(tag)]


def test_scalars_late_keys_and_episodes_are_readable_before_closing(tmp_path):
    with rollbook.start(tmp_path, sinks=[TensorBoard(tmp_path / "board")]) as run:
        run.log({"loss": 0.5}, 1)
        run.log_many({"loss": [0.25, math.inf], "Reward / best (last 10)": [1, -1e300]}, [2, 10**10])
        run.log_episodes([1, 3, 8], [10, 20, 40], [5, 5, 7], split="eval")
        assert board_scalars(tmp_path / "board") == {
            "loss": [(1, 0.5), (2, 0.25), (10**10, math.inf)],
            "Reward / best (last 10)": [(2, 1), (10**10, -math.inf)],
            "eval/return": [(5, 2), (7, 8)],
            "eval/length": [(5, 15), (7, 40)],
        }


def test_each_seed_has_a_folder(tmp_path):
    with start(tmp_path, seeds=[3, 7]) as run:
        run.log({"loss": [1, 2], "lr": 0.5}, 10)
        run.log_episodes([[1, 2], [3, 4]], None, [[1, 2], [3, 4]], mask=[[True, True], [False, True]])
    first, second = (board_scalars(run.path / name) for name in ("seed3", "seed7"))
    assert first == {"loss": [(10, 1)], "lr": [(10, 0.5)], "train/return": [(1, 1), (2, 2)]}
    assert second == {"loss": [(10, 2)], "lr": [(10, 0.5)], "train/return": [(4, 4)]}


def test_many_seeds_hold_few_files_open(tmp_path):
    with start(tmp_path, seeds=range(200)) as run:
        for step in (1, 2):
            run.log({"loss": np.arange(200)}, step)
        assert sum("tfevents" in file.path for file in psutil.Process().open_files()) < 100
    assert len(list(run.path.glob("*/*tfevents*"))) == 200
    for seed in (0, 199):
        assert board_scalars(run.path / f"seed{seed}") == {"loss": [(1, seed), (2, seed)]}


def test_resuming_erases_nothing_and_load_sees_each_point_once(tmp_path):
    for step in range(3):
        with start(tmp_path) as run:
            run.log({"loss": step}, step)
    assert board_scalars(run.path) == {"loss": [(0, 0), (1, 1), (2, 2)]}
    assert rollbook.load(tmp_path).scalars("loss").value.tolist() == [0, 1, 2]


@pytest.mark.parametrize("go_back", [rollbook.Run.restore, lambda run: run.rewind(100)])
def test_no_line_doubles_back_on_any_clock(tmp_path, go_back):
    def train(run, steps, value):
        for step in steps:
            run.log({"loss": value}, step)
            # One clock runs ahead of the env step and one behind it.
            run.log({"critic": value}, step * 20, clock="gradient_step")
            run.log({"epsilon": value}, step // 10, clock="episode")
            if step == 100:
                run.checkpoint(step)

    with start(tmp_path) as run:
        train(run, range(10, 151, 10), 1)
    with start(tmp_path) as run:
        go_back(run)
        train(run, [110, 120], 2)
    for folder, tag, stride in [
        ("", "loss", 10),
        ("by_gradient_step", "critic", 200),
        ("by_episode", "epsilon", 1),
    ]:
        expected = [(n * stride, 1 if n <= 10 else 2) for n in range(1, 13)]
        assert board_scalars(run.path / folder) == {tag: expected}
        assert served_steps(run.path / folder, tag) == [step for step, _ in expected]


def test_restoring_without_a_checkpoint_starts_every_clock_over(tmp_path):
    with start(tmp_path) as run:
        run.log({"loss": 1}, 0)
        run.log({"critic": 1}, 0, clock="../updates")
    with start(tmp_path) as run:
        run.restore()
        run.log({"loss": 2}, 0)
    assert board_scalars(run.path) == {"loss": [(0, 2)]}
    assert board_scalars(run.path / "by_..%2Fupdates") == {"critic": []}


@settings(max_examples=25)
@given(st.lists(st.tuples(st.text(min_size=1, max_size=300), st.integers(0, 2**63 - 1), st.floats(width=32))))
def test_any_scalar_reaches_tensorboard(tmp_path_factory, points):
    folder = tmp_path_factory.mktemp("events")
    file, expected = EventFile(folder), {}
    for tag, step, value in points:
        file.add_scalar(tag, value, step, 1.0)
        expected.setdefault(tag, []).append((step, value))
    file.close()
    np.testing.assert_equal(board_scalars(folder), expected)


def test_a_full_disk_leaves_no_half_record(tmp_path):
    code = """
        import pathlib, resource, signal, sys
        from rollbook.tfevents.encode import EventFile
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        file = EventFile(pathlib.Path(sys.argv[1]))
        file.add_scalar("loss", 1, 1, 0)
        soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        size = next(pathlib.Path(sys.argv[1]).iterdir()).stat().st_size
        resource.setrlimit(resource.RLIMIT_FSIZE, (size + 9, hard))
        try:
            file.add_scalar("loss", 2, 2, 0)
        except OSError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
        file.add_scalar("loss", 3, 3, 0)
    """
    assert str(tmp_path) in python(code, tmp_path)
    assert board_scalars(tmp_path) == {"loss": [(1, 1), (3, 3)]}


def test_logging_through_every_sink_loads_nothing_heavy(tmp_path):
    code = """
        import sys, rollbook
        from rollbook.compat import colosseum, dqn, memorax, tianshou
        from rollbook.sinks import CSV, Console, TensorBoard, Throttle
        run = rollbook.start(sys.argv[1], sinks=[CSV(), Console(), Throttle(TensorBoard(), steps=5)])
        run.log({"loss": 1}, 1)
        run.log_episodes(1, 1, 1)
        rollbook.SummaryWriter(sys.argv[1] + "/board").add_scalar("loss", 1, 1)
        heavy = "pandas pyarrow matplotlib torch jax tensorboard tensorboardX google.protobuf"
        print("loaded:", [name for name in heavy.split() if name in sys.modules])
    """
    assert "loaded: []" in python(code, tmp_path)
