"""One metric from many runs into a frame, beside DuckDB on the same Parquet files."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np

import rollbook
from benchmarks.harness import Result, best_of, duration

RUNS, METRICS, STEPS = 100, 10, 10_000


def measure(scratch: Path) -> Iterator[Result]:
    names = [f"metric_{number}" for number in range(METRICS)]
    rng = np.random.default_rng(0)
    for seed in range(RUNS):
        rows = [dict(zip(names, row, strict=True)) for row in rng.normal(size=(STEPS, METRICS)).tolist()]
        with rollbook.start(scratch / "sealed", algo="ppo", env="Pong", seed=seed) as run:
            for step, row in enumerate(rows):
                run.log(row, step)
            shutil.copytree(run.path, scratch / "unsealed" / run.id)

    def ours(folder: str) -> None:
        assert len(rollbook.load(scratch / folder).scalars("metric_3")) == RUNS * STEPS

    def peer() -> None:
        files = f"read_parquet('{scratch}/sealed/*/*.scalars.parquet', filename = true)"
        query = f"select filename, seed, clock, step, time, value from {files} where metric = 'metric_3'"
        assert len(duckdb.sql(query).df()) == RUNS * STEPS

    sealed, unsealed, theirs = best_of(4, lambda: ours("sealed"), lambda: ours("unsealed"), peer)
    yield Result(
        f"One metric from {RUNS} runs of {METRICS} × {STEPS:,} points into a frame, against DuckDB",
        f"{duration(sealed)}; {duration(theirs)}",
        sealed / theirs,
        at_most=2,
    )
    yield Result("The same unsealed, against sealed", duration(unsealed), unsealed / sealed, at_most=5)
