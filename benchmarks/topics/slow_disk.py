"""Dask against the local path, with each opening or listing of a run's files delayed as on a network disk."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.costs import cost
from benchmarks.harness import Result, duration
from benchmarks.stores import linked_store

RUNS, METRICS, POINTS = 1_000, 20, 1_000
DELAY_SECONDS = 0.002

# Python runs this in every process that starts with it on its path, so helpers and workers wait alike.
_SITECUSTOMIZE = """
import sys, time
import pyarrow

def wait(path):
    if str(path).startswith({store!r}):
        time.sleep({delay})

def opened(path, *more, opening=pyarrow.OSFile):
    wait(path)
    return opening(path, *more)

pyarrow.OSFile = opened
sys.addaudithook(lambda event, given: event in ("open", "os.listdir", "os.scandir") and wait(given[0]))
"""


def measure(scratch: Path) -> Iterator[Result]:
    store = linked_store(scratch / "runs", RUNS, POINTS, METRICS)
    (scratch / "site").mkdir()
    (scratch / "site" / "sitecustomize.py").write_text(
        _SITECUSTOMIZE.format(store=f"{store}/", delay=DELAY_SECONDS)
    )
    os.environ["PYTHONPATH"] = str(scratch / "site")
    local = cost("scores", store).seconds
    for workers in (1, 2, 4):
        seconds = cost(f"scores on Dask {workers}", store).seconds
        yield Result(
            f"`scores` of {RUNS:,} runs at {DELAY_SECONDS * 1e3:g} ms a request, on Dask with "
            f"n_workers={workers}, against the local path",
            f"{duration(seconds)}; {duration(local)}",
            seconds / local,
        )
