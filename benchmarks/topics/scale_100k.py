"""100,000 runs on this machine's cores. The runs' data files are hard links."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.costs import cost, memory
from benchmarks.harness import Result
from benchmarks.stores import linked_store
from benchmarks.topics.repeats import repeated

RUNS, METRICS, POINTS = 100_000, 5, 200


def measure(scratch: Path) -> Iterator[Result]:
    store, cache = linked_store(scratch / "runs", RUNS, POINTS, METRICS), scratch / "cache"
    costs = {words: cost("table", store, cache) for words in ("a first `table`", "again")}
    yield memory(f"{RUNS:,} runs of {METRICS} × {POINTS} points", costs)
    yield from repeated(scratch, store, RUNS, rounds=1)
