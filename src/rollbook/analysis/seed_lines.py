"""Each seed's own points of a metric as a line, beside the curves that average them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rollbook.core.findings import Finding, warn
from rollbook.core.model import Series
from rollbook.query.executor import Executor
from rollbook.query.groups import SeedRun
from rollbook.query.reduce.axes import X_AXES, along, points_until, survey
from rollbook.query.reduce.seeds import Seed, choose_seeds
from rollbook.query.run_view import RunView

Span = tuple[float, float]


@dataclass
class Line:
    sample: SeedRun
    x: np.ndarray  # Ascending.
    value: np.ndarray

    def within(self, span: Span | None, margin: int = 0) -> Line:
        """With `margin` more points at each end, so that a zoomed line runs to the edges."""
        return self if span is None else self.take(self.places_within(span, margin))

    def places_within(self, span: Span, margin: int) -> slice:
        start, stop = np.searchsorted(self.x, span[0], "left"), np.searchsorted(self.x, span[1], "right")
        return slice(max(start - margin, 0), stop + margin)

    def take(self, index: np.ndarray | slice) -> Line:
        return Line(self.sample, self.x[index], self.value[index])


def counted_seeds(
    views: Sequence[RunView],
    metric: str,
    x: str,
    by: Sequence[str],
    clock: str | None,
    until: float | str | None,
) -> tuple[list[Seed], str | None]:
    """The seeds that a curve would count, with its clock and its findings."""
    surveys = Executor().map(f"Reading {metric}", partial(survey, metric=metric, x=x, until=until), views)
    found: list[Finding] = []
    chosen = choose_seeds([view.info for view in views], list(surveys), metric, by, clock, until, found)
    warn(found)
    return chosen


def seed_lines(
    member: RunView, metric: str, x: str, clock: str | None, until: float | str | None
) -> Iterator[Line]:
    """The points in view, as a line for each seed."""
    info = member.info
    pieces = defaultdict(list)
    for found, seed_index, step, position, value in along(member, points_until(member, metric, until), x):
        if found == clock:
            pieces[seed_index].append((step, position, value))
    for seed_index, own in sorted(pieces.items()):
        step, position, value = own[0] if len(own) == 1 else map(np.concatenate, zip(*own, strict=True))
        line = Line(SeedRun(info, info.seeds[seed_index], int(step.max())), position, value)
        yield line.take(np.argsort(position, kind="stable")) if (position[1:] < position[:-1]).any() else line


def superseded_lines(member: RunView, metric: str, x: str, clock: str) -> Iterator[Line]:
    """A line for each abandoned stretch. They have a step and a time, and no place on another axis."""
    if X_AXES.get(x) not in ("step", "time"):
        return
    points, info = member.points(metric), member.info
    recorded = member.episode_columns() if points.from_episodes else member.scalars(metric)
    whole = [series for series in recorded if series.metric == metric and series.clock == clock]
    if X_AXES[x] == "time":  # The lines in view set the origin.
        firsts = [np.fmin.reduce(series.time, initial=np.inf) for series in points.stretches]
        origin = min([*firsts, np.inf if info.started is None else info.started])
    for series in whole:
        for stretch in _abandoned(series):
            position = stretch.time - origin if X_AXES[x] == "time" else stretch.step
            line = Line(SeedRun(info, info.seeds[series.seed_index], 0), position, stretch.value)
            line = line.take(np.flatnonzero(np.isfinite(position)))
            yield line.take(np.argsort(line.x, kind="stable"))


def _abandoned(series: Series) -> Iterator[Series]:
    hidden = np.empty(0, np.intp) if series.superseded is None else np.flatnonzero(series.superseded)
    if len(hidden):
        breaks = np.flatnonzero((np.diff(hidden) > 1) | (np.diff(series.step[hidden]) < 0)) + 1
        for index in np.split(hidden, breaks):
            yield replace(series, step=series.step[index], time=series.time[index], value=series.value[index])
