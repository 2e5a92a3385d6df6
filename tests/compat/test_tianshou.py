import signal
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import rollbook
from rollbook.compat.tianshou import BaseLogger, BasicLogger, LazyLogger
from tests.compat.legacy import legacy_python
from tests.sinks.reading import board_scalars
from tests.support import python


def collected(*returns):
    return {"n/ep": len(returns), "rews": np.array(returns), "lens": np.full(len(returns), 10)}


def save(logger, *counters):
    logger.save_data(*counters, lambda *_: None)


@pytest.fixture
def writer(tmp_path):
    with rollbook.SummaryWriter(tmp_path / "board") as writer:
        yield writer


@pytest.mark.parametrize("module", ["rollbook", "torch.utils.tensorboard", "tensorboardX"])
def test_a_save_is_on_disk_when_save_data_returns(tmp_path, module):
    writer = import_module(module).SummaryWriter(str(tmp_path))
    logger = BasicLogger(writer)
    for epoch in (1, 2, 3):
        # Past 2**24 the float32 in the file is inexact, and only the step will do.
        counters = epoch, epoch * 10**9 + 1, epoch * 7
        save(logger, *counters)
        assert board_scalars(tmp_path)["save/gradient_step"][-1][0] == epoch * 7
        assert BasicLogger(writer).restore_data() == counters
    writer.close()


def test_restoring_needs_neither_torch_nor_tensorboard(tmp_path, writer):
    save(BasicLogger(writer), 2, 20, 5)
    code = """
        import sys, types
        from rollbook.compat.tianshou import BasicLogger
        print(BasicLogger(types.SimpleNamespace(log_dir=sys.argv[1])).restore_data())
        print(sys.modules.keys() & {"torch", "tensorboard", "pandas"})
    """
    assert python(code, writer.log_dir).splitlines() == ["(2, 20, 5)", "set()"]


def test_the_last_save_is_the_latest_whole_one_not_the_largest(writer):
    save(BasicLogger(writer), 9, 900, 90)
    writer.close()
    save(BasicLogger(writer), 1, 100, 10)
    writer.add_scalar("save/epoch", 2, 2)
    writer.close()
    writer.add_scalar("save/epoch", 3, 3)
    assert BasicLogger(writer).restore_data() == (1, 100, 10)


def test_what_is_missing_is_zero(writer):
    logger = BasicLogger(writer)
    assert logger.restore_data() == LazyLogger().restore_data() == (0, 0, 0)
    logger.log_test_data(collected(1), 0)
    assert board_scalars(writer.log_dir)["test/rew"] == [(0, 1)]
    writer.add_scalar("save/env_step", 50, 50)
    assert logger.restore_data() == (0, 50, 0)


def test_a_subclass_can_redirect_all_output():
    calls = []

    class Redirected(BasicLogger):
        def write(self, key, x, y, **kwargs):
            calls.append((key, x, y))

    logger = Redirected(None, update_interval=1)
    logger.log_update_data({"weights": [1, 2]}, 0)
    save(logger, 1, 2, 3)
    logger.save_data(2, 4, 6)
    assert calls == [
        ("weights", 0, [1, 2]),
        ("save/epoch", 1, 1),
        ("save/env_step", 2, 2),
        ("save/gradient_step", 3, 3),
    ]
    with pytest.raises(TypeError, match="write"):
        BaseLogger(None)


def test_a_bad_value_is_named_and_leaves_no_half_update(writer):
    logger = BasicLogger(writer, update_interval=1)
    with pytest.raises(TypeError, match="'culprit'"):
        logger.log_update_data({"loss": 1, "culprit": "text"}, 5)
    with pytest.raises(ValueError, match="n/ep"):
        logger.log_test_data(collected(), 5)
    assert (board_scalars(writer.log_dir), logger.last_log_update_step) == ({}, -1)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_run_gets_everything_and_goes_back_to_the_save(tmp_path, writer, lazy):
    def logger_of(run):
        return LazyLogger(run=run) if lazy else BasicLogger(writer, run=run)

    with rollbook.start(tmp_path / "runs", resume=True) as run:
        logger = logger_of(run)
        logger.log_train_data(collected(1, 2), 10)
        logger.log_train_data(collected(), 15)
        logger.log_update_data({"loss": 0.1}, 1)
        logger.log_test_data(collected([1, 3], [5, 7]), 20)
        save(logger, 1, 20, 1)
        logger.log_update_data({"loss": 0.2}, 2)
        logger.log_train_data(collected(9), 30)
    with rollbook.start(tmp_path / "runs", resume=True) as run:
        assert logger_of(run).restore_data() == (1, 20, 1)
        assert run.restore() == rollbook.Checkpoint(20, {"epoch": 1, "gradient_step": 1})
    runs = rollbook.load(run.path)
    assert runs.episodes("train")[["step", "return", "length"]].to_numpy().tolist() == [
        [10, 1, 10],
        [10, 2, 10],
    ]
    assert runs.episodes("eval")["return"].tolist() == [2, 6]
    assert runs.scalars()[["clock", "step", "value"]].to_numpy().tolist() == [["gradient_step", 1, 0.1]]


@pytest.mark.parametrize(("in_events", "kept"), [((1, 10, 1), [0, 10]), ((0, 0, 0), [])])
def test_the_run_follows_the_event_files_where_they_differ(tmp_path, writer, in_events, kept):
    if any(in_events):
        save(BasicLogger(writer), *in_events)
    with rollbook.start(tmp_path / "runs") as run:
        run.log_episodes([1, 2, 3], None, [0, 10, 20])
        run.checkpoint(20, epoch=2, gradient_step=2)
        assert BasicLogger(writer, run=run).restore_data() == in_events
    assert rollbook.load(run.path).episodes().step.tolist() == kept


def test_tianshous_trainer_is_killed_and_resumes(tmp_path):
    script = Path(__file__).with_name("tianshou_training.py").read_text()
    legacy_python(script, tmp_path, 130, status=-signal.SIGKILL)
    assert rollbook.load(tmp_path / "runs").episodes("train").step.max() == 130
    printed = legacy_python(script, tmp_path)
    assert [line[:8] for line in printed.splitlines()] == ["Epoch #3", "Epoch #4"]
    runs = rollbook.load(tmp_path / "runs")
    # Each collection of 10 steps ends two episodes and is followed by two updates.
    assert runs.episodes("train").step.tolist() == np.repeat(range(10, 201, 10), 2).tolist()
    assert runs.scalars("loss").step.tolist() == list(range(1, 41))
    assert [step for step, _ in board_scalars(tmp_path / "board")["save/env_step"]] == [50, 100, 150, 200]


def test_an_update_that_the_writer_refuses_is_not_in_the_run_either(tmp_path):
    with rollbook.start(tmp_path / "runs") as run, rollbook.SummaryWriter(tmp_path / "log") as writer:
        with pytest.raises(TypeError, match="'alpha'"):
            BasicLogger(writer, run=run).log_update_data({"loss": 1.0, "alpha": None}, 1000)
        assert rollbook.load(tmp_path).scalars().empty
