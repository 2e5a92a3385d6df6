"""One metric from many runs into a frame, beside TensorBoard's reader on the same data."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import rollbook
from benchmarks.harness import Result, best_of, duration, seconds

RUNS, METRICS, STEPS = 100, 10, 10_000
# TensorBoard takes minutes for all the runs, and reads each by itself, so a few stand for the rest.
PEER_RUNS = 3


def measure(scratch: Path) -> Iterator[Result]:
    import pandas as pd
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    names = [f"metric_{number}" for number in range(METRICS)]
    rng = np.random.default_rng(0)
    for seed in range(RUNS):
        rows = [dict(zip(names, row, strict=True)) for row in rng.normal(size=(STEPS, METRICS)).tolist()]
        with rollbook.start(scratch / "sealed", algo="ppo", env="Pong", seed=seed) as run:
            for step, row in enumerate(rows):
                run.log(row, step)
            shutil.copytree(run.path, scratch / "unsealed" / run.id)
        if seed < PEER_RUNS:
            with rollbook.SummaryWriter(str(scratch / "events" / str(seed))) as writer:
                for step, row in enumerate(rows):
                    for name, value in row.items():
                        writer.add_scalar(name, value, step)

    def ours(folder: str) -> None:
        assert len(rollbook.load(scratch / folder).scalars("metric_3")) == RUNS * STEPS

    def tensorboard() -> None:
        frames = []
        for folder in (scratch / "events").iterdir():
            events = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload().Scalars("metric_3")
            frames.append(pd.DataFrame([(event.step, event.wall_time, event.value) for event in events]))
        assert len(pd.concat(frames)) == PEER_RUNS * STEPS

    sealed, unsealed = best_of(4, lambda: ours("sealed"), lambda: ours("unsealed"))
    peer = seconds(tensorboard) * RUNS / PEER_RUNS
    yield Result(
        f"One metric from {RUNS} runs of {METRICS} × {STEPS:,} points, faster than EventAccumulator",
        f"{duration(sealed)}; {duration(peer)} (scaled from {PEER_RUNS} runs)",
        peer / sealed,
        at_least=50,
    )
    yield Result("The same unsealed, against sealed", duration(unsealed), unsealed / sealed, at_most=5)
