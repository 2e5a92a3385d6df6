"""100,000 runs, on this machine's cores and on as many Dask workers. The runs' data files are hard links."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.costs import cost
from benchmarks.harness import Result
from benchmarks.stores import linked_store

RUNS, METRICS, POINTS = 100_000, 20, 1_000


def measure(scratch: Path) -> Iterator[Result]:
    store, cache = linked_store(scratch / "runs", RUNS, POINTS, METRICS), scratch / "cache"
    for words, work, folder in (
        (f"`scores` of one metric of {RUNS:,} runs of {METRICS} × {POINTS:,} points", "scores", cache),
        ("The same again, in a new process", "scores", cache),
        (f"The same on {os.cpu_count()} Dask workers, with no cache", "scores on Dask", None),
    ):
        seconds, megabytes = cost(work, store, folder)
        yield Result(words, f"{megabytes:,.0f} MB in all processes", seconds, "s")
