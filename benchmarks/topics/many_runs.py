"""One metric of a sweep, against DuckDB over the very same Parquet files. They are hard links.

Each answer comes from a new process, from `load` on. A first one starts with an empty cache, and fills it.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.costs import cost
from benchmarks.harness import Result, duration
from benchmarks.stores import linked_store

RUNS, METRICS, POINTS = 2_000, 20, 1_000
ROUNDS = 3


def measure(scratch: Path) -> Iterator[Result]:
    store = linked_store(scratch / "runs", RUNS, POINTS, METRICS)
    times = defaultdict(list)
    for turn in range(ROUNDS):
        for work in ("duckdb", "scores", "scores again", "curves", "curves again", "sql", "expression"):
            name = work.split()[0]
            times[work].append(cost(name, store, scratch / f"cache-{name}-{turn}").seconds)
    best = {work: min(own) for work, own in times.items()}
    best |= {work: cost(work, store, scratch / f"cache-{work}").seconds for work in ("table", "report")}

    def row(words: str, work: str, peer: str, at_most: float | None) -> Result:
        both = f"{duration(best[work])}; {duration(best[peer])}"
        return Result(words, both, best[work] / best[peer], at_most=at_most)

    size = f"{RUNS:,} runs of {METRICS} × {POINTS:,} points"
    yield row(f"`scores` of one metric of {size}, against DuckDB", "scores", "duckdb", 1.5)
    yield row("`curves`, against DuckDB", "curves", "duckdb", 1.5)
    yield row("`sql` with a filter on one metric, against DuckDB", "sql", "duckdb", 1.5)
    yield row("`scores` of an expression of two metrics, against one metric", "expression", "scores", 2.5)
    for work in ("scores", "curves"):
        yield row(f"`{work}` again in a new process, against the first time", f"{work} again", work, 0.5)
        yield row("The same against DuckDB", f"{work} again", "duckdb", None)
    yield row("`report` against `table`, once each", "report", "table", 2)
