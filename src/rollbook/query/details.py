"""All that is known about one run, beside its points."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from rollbook.core.model import MetricCount, RunDetails, RunInfo
from rollbook.core.text import last_lines
from rollbook.query.run_view import RunView

# In the folder of a run that `launch` started.
JOB_OUTPUT = "job-output.log"


@dataclass(kw_only=True)
class Details(RunDetails):
    info: RunInfo
    metrics: list[MetricCount]
    output: str | None  # The end of what its job printed.


def details(run: RunView) -> Details:
    found = run.details()
    totals: Counter[MetricCount] = Counter()
    for count in run.metrics():
        totals[count._replace(points=0)] += count.points
    metrics = [count._replace(points=total) for count, total in sorted(totals.items())]
    return Details(**vars(found), info=run.info, metrics=metrics, output=_output(run.info.path))


def _output(folder: str) -> str | None:
    with suppress(OSError), open(f"{folder}/{JOB_OUTPUT}", "rb") as file:
        file.seek(max(0, file.seek(0, 2) - 20_000))
        return last_lines(file.read().decode(errors="replace"))
    return None
