"""From 100M to 1B points. The runs' data files are hard links, but the export is real."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.costs import growth
from benchmarks.harness import Result
from benchmarks.stores import linked_store
from benchmarks.topics.scale import LONG_METRICS, LONG_POINTS, LONG_RUNS

_NEEDED_GIGABYTES = 20


def measure(scratch: Path) -> Iterator[Result]:
    free = shutil.disk_usage(scratch).free / 1e9
    if free < _NEEDED_GIGABYTES:
        yield Result("1B points", "not run: too little free disk", free, "GB", at_least=_NEEDED_GIGABYTES)
        return
    small, large = (
        linked_store(scratch / str(times), LONG_RUNS, times * LONG_POINTS, LONG_METRICS) for times in (1, 10)
    )
    step = f"from 100M to 1B points in {LONG_RUNS} runs of {LONG_METRICS} metrics"
    yield from growth(small, large, step, "1B points", at_most=12)
