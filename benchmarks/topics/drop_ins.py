"""The drop-in loggers beside what they replace."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

import rollbook
from benchmarks.harness import Result, best_of, duration
from rollbook.compat.memorax import FileLogger
from rollbook.compat.tianshou import BasicLogger

TAGS = [f"losses/metric_{number}" for number in range(10)]


def measure(scratch: Path) -> Iterator[Result]:
    yield _add_scalar(scratch)
    yield _restore_data(scratch / "restore")
    yield _emit(scratch / "memorax")


def _add_scalar(scratch: Path, steps: int = 2_000) -> Result:
    from torch.utils.tensorboard import SummaryWriter

    rounds = count()

    def log(writer: SummaryWriter) -> None:
        first = next(rounds) * steps
        for step in range(first, first + steps):
            for tag in TAGS:
                writer.add_scalar(tag, 0.25, step)
        writer.flush()

    with rollbook.SummaryWriter(scratch / "ours") as ours, SummaryWriter(scratch / "torch") as torchs:
        our_time, torch_time = best_of(5, lambda: log(ours), lambda: log(torchs))
    calls = steps * len(TAGS)
    return Result(
        f"`SummaryWriter.add_scalar`, run and event file, against torch's; {calls:,} calls",
        f"{duration(our_time / calls)} against {duration(torch_time / calls)}",
        torch_time / our_time,
        at_least=15,
    )


def _restore_data(folder: Path, steps: int = 100_000) -> Result:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    with rollbook.SummaryWriter(folder) as writer:
        logger = BasicLogger(writer, update_interval=1)
        for step in range(1, steps + 1):
            logger.log_update_data(dict.fromkeys(TAGS, 1 / step), step)
            if step % 9_000 == 0:
                logger.save_data(step // 9_000, 10 * step, step, lambda *counters: None)
    resumed = BasicLogger(SimpleNamespace(log_dir=folder))
    assert resumed.restore_data() == (11, 990_000, 99_000)
    ours, theirs = best_of(1, resumed.restore_data, EventAccumulator(str(folder)).Reload)
    return Result(
        f"Tianshou's `restore_data` on {steps * len(TAGS):,} events, against EventAccumulator "
        "with its checksum in Python, once each",
        f"{duration(ours)} against {duration(theirs)}",
        theirs / ours,
        at_least=20,
    )


def _emit(folder: Path, seeds: int = 8, steps: int = 100) -> Result:
    logger = FileLogger("ppo", "TMaze", str(folder))
    state = logger.init({"num_seeds": seeds, "algorithm": {"torso": {"_target_": "MLP"}}})
    for step in range(steps):
        logger.log(state, dict.fromkeys(TAGS, np.ones(seeds)), step)
    with mock.patch.object(Path, "open", autospec=True, side_effect=Path.open) as opened:
        logger.emit(state)
    files = len(list(folder.rglob("*.csv")))
    return Result(
        f"Memorax's `emit`, {len(TAGS)} metrics × {seeds} seeds × {steps} steps",
        f"{opened.call_count} opens of {files} files",
        opened.call_count / files,
        unit="opens a file",
        at_most=1,
    )
