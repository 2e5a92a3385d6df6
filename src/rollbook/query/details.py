"""All that is known about one run, beside its points."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from rollbook.core.model import MetricCount, RunDetails, RunInfo
from rollbook.query.executor import report_problems
from rollbook.query.run_view import RunView


@dataclass(kw_only=True)
class Details(RunDetails):
    info: RunInfo
    metrics: list[MetricCount]


def details(run: RunView) -> Details:
    found = run.details()
    totals: Counter[MetricCount] = Counter()
    for count in run.metrics():
        totals[count._replace(points=0)] += count.points
    report_problems(run)
    metrics = [count._replace(points=total) for count, total in sorted(totals.items())]
    return Details(**vars(found), info=run.info, metrics=metrics)
