"""Many runs, and long runs. The runs' data files are hard links.

`export` writes every metric. The other work reads one.
"""

import io
import json
import os
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from benchmarks.costs import WORKS, cost, growth, memory
from benchmarks.harness import Result, best_of, duration
from benchmarks.stores import linked_store
from rollbook.cli import main

FEW, MANY = 1_000, 10_000
METRICS, POINTS = 5, 200
# Too long for a query to hold one metric of a run whole, so ten times as long takes the same path.
LONG_RUNS, LONG_METRICS, LONG_POINTS = 10, 4, 2_500_000


def _ls(store: Path) -> None:
    with redirect_stdout(io.StringIO()):
        assert main(["ls", str(store)]) == 0


def _parse_manifests(store: Path) -> None:
    root = str(store)
    for name in os.listdir(root):
        with open(f"{root}/{name}/run.json", "rb") as file:
            json.loads(file.read())


def _listing(stores: dict[int, Path]) -> Iterator[Result]:
    times = {}
    for runs, store in stores.items():
        times[runs], floor = best_of(5, partial(_ls, store), partial(_parse_manifests, store))
        yield Result(
            f"`ls` of {runs:,} runs, against reading and parsing their `run.json`",
            f"{duration(times[runs])}; {duration(floor)}",
            times[runs] / floor,
            at_most=3,
        )
    both = "; ".join(map(duration, times.values()))
    yield Result(f"`ls`, from {FEW:,} to {MANY:,} runs", both, times[MANY] / times[FEW], at_most=12)


def measure(scratch: Path) -> Iterator[Result]:
    stores = {runs: linked_store(scratch / str(runs), runs, POINTS, METRICS) for runs in (FEW, MANY)}
    yield from _listing(stores)
    step = f"from {FEW:,} to {MANY:,} runs of {METRICS} × {POINTS} points"
    yield from growth(stores[FEW], stores[MANY], step, f"{MANY:,} runs")

    long = linked_store(scratch / "long", LONG_RUNS, LONG_POINTS, LONG_METRICS)
    points = LONG_RUNS * LONG_METRICS * LONG_POINTS
    size = f"{points / 1e6:g}M points in {LONG_RUNS} runs of {LONG_METRICS} metrics"
    yield memory(size, {work: cost(work, long) for work in WORKS})
