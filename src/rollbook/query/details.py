"""All that is known about one run, beside its points."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from rollbook.model import MetricCount, RunInfo
from rollbook.query.member import Member
from rollbook.query.spread import problems_of, warn
from rollbook.store.source import StoredRun


@dataclass
class Details:
    info: RunInfo
    metrics: list[MetricCount]
    # Other tools' runs have none of these.
    provenance: dict[str, Any] = field(default_factory=dict)
    resumes: list[dict[str, Any]] = field(default_factory=list)
    checkpoints: list[dict[str, Any]] = field(default_factory=list)


def details(member: Member) -> Details:
    stored: dict[str, Any] = {}
    if isinstance(member.source, StoredRun):
        manifest = member.source.manifest()
        stored = {key: manifest[key] for key in ("provenance", "resumes")}
        stored["checkpoints"] = member.source.checkpoints()
    totals: Counter[MetricCount] = Counter()
    for count in member.metrics():
        totals[count._replace(points=0)] += count.points
    for problem in problems_of(member):
        warn(problem)
    return Details(
        member.info, [count._replace(points=total) for count, total in sorted(totals.items())], **stored
    )
