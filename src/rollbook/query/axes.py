"""One run's points of a metric along an x axis, and their extent. Each pass holds a stretch at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from rollbook.model import ENV_STEP, RunInfo
from rollbook.query.member import Member, Points, in_view

X_AXES = {"step": "step", "time": "time", "wall_time": "time", "episode": "episode", "episodes": "episode"}


@dataclass
class Extent:
    """Of one seed on one clock."""

    low: float
    high: float
    last_step: int
    nonfinite: int = 0
    # Its x values, while there are no more of them than were asked for.
    distinct: np.ndarray | None = None


@dataclass
class Survey:
    info: RunInfo
    remarks: list[str]
    extents: dict[str, dict[int, Extent]] = field(default_factory=dict)  # By clock, then seed index.

    def own_clock(self, wanted: str | None = None) -> str | None:
        if wanted is not None:
            return wanted if wanted in self.extents else None
        return ENV_STEP if ENV_STEP in self.extents else min(self.extents, default=None)


def along(
    member: Member, info: RunInfo, points: Points, x: str
) -> Iterator[tuple[str, int, np.ndarray, np.ndarray, np.ndarray]]:
    """Yields clock, seed index, steps, x values and values."""
    if X_AXES[x] == "step":
        for series in points.stretches:
            yield series.clock, series.seed_index, series.step, series.step, series.value
    elif X_AXES[x] == "time":
        first = min(
            (np.fmin.reduce(series.time, initial=np.inf) for series in points.stretches), default=np.inf
        )
        # An imported run begins, as a stored run, long after its data.
        origin = min(first, np.inf if info.started is None else info.started)
        for series in points.stretches:
            known = np.isfinite(series.time)
            if known.any():
                yield (
                    series.clock,
                    series.seed_index,
                    series.step[known],
                    series.time[known] - origin,
                    series.value[known],
                )
    else:
        yield from _along_episodes(member, points)


def _along_episodes(
    member: Member, points: Points
) -> Iterator[tuple[str, int, np.ndarray, np.ndarray, np.ndarray]]:
    """Episodes count themselves. A scalar lies at the number of training episodes so far, or, in a run
    with none, is taken to be logged once an episode."""
    training = defaultdict(list)
    if not points.from_episodes:
        for stretch in map(in_view, member.episodes("train")):
            training[stretch.clock, stretch.seed_index].append(stretch.step)
    pieces = defaultdict(list)
    for series in points.stretches:
        pieces[series.clock, series.seed_index].append(series)
    for key, stretches in pieces.items():
        step = np.concatenate([series.step for series in stretches])
        order = np.argsort(step, kind="stable")
        step, value = step[order], np.concatenate([series.value for series in stretches])[order]
        if key[0] == "episode":
            count = step
        elif key in training:
            count = np.searchsorted(np.sort(np.concatenate(training[key])), step, side="right")
        else:
            count = np.arange(1, len(step) + 1)
        yield *key, step, count, value


def survey(member: Member, metric: str, x: str = "step", keep_distinct: int = 0) -> Survey:
    points = member.points(metric)
    found = Survey(member.info, list(points.remarks))
    for clock, seed_index, step, position, value in along(member, found.info, points, x):
        low, high = position.min().item(), position.max().item()
        seeds = found.extents.setdefault(clock, {})
        extent = seeds.setdefault(
            seed_index, Extent(low, high, 0, distinct=position[:0] if keep_distinct else None)
        )
        extent.low, extent.high = min(extent.low, low), max(extent.high, high)
        extent.last_step = max(extent.last_step, int(step.max()))
        extent.nonfinite += len(value) - int(np.isfinite(value).sum())
        if extent.distinct is not None:
            # The head settles it for a dense metric, without a sort of all its points.
            sparse = len(np.unique(position[: keep_distinct + 1])) <= keep_distinct
            merged = np.union1d(extent.distinct, position) if sparse else None
            extent.distinct = merged if merged is not None and len(merged) <= keep_distinct else None
    if not found.extents and next(iter(points.stretches), None) is not None:
        found.remarks.append(f"{metric!r} has no wall times in some runs, which are left out")
    return found
