"""Each seed's own points of a metric as a line, beside the curves that average them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rollbook.model import Series
from rollbook.query.axes import X_AXES, along
from rollbook.query.groups import Sample
from rollbook.query.member import Member

Span = tuple[float, float]


@dataclass
class Line:
    sample: Sample
    x: np.ndarray  # Ascending.
    value: np.ndarray

    def within(self, span: Span | None, margin: int = 0) -> Line:
        """With `margin` more points at each end, so that a zoomed line runs to the edges."""
        if span is None:
            return self
        start, stop = np.searchsorted(self.x, span[0], "left"), np.searchsorted(self.x, span[1], "right")
        return self.take(slice(max(start - margin, 0), stop + margin))

    def take(self, index: np.ndarray | slice) -> Line:
        return Line(self.sample, self.x[index], self.value[index])


def seed_lines(member: Member, metric: str, x: str, clock: str) -> Iterator[Line]:
    """The points in view, as a line for each seed."""
    info = member.info
    pieces = defaultdict(list)
    for found, seed_index, step, position, value in along(member, info, member.points(metric), x):
        if found == clock:
            pieces[seed_index].append((step, position, value))
    for seed_index, own in sorted(pieces.items()):
        step, position, value = own[0] if len(own) == 1 else map(np.concatenate, zip(*own, strict=True))
        line = Line(Sample(info, info.seeds[seed_index], int(step.max())), position, value)
        yield line.take(np.argsort(position, kind="stable")) if (position[1:] < position[:-1]).any() else line


def superseded_lines(member: Member, metric: str, x: str, clock: str) -> Iterator[Line]:
    """A line for each abandoned stretch. Episodes are numbered without them, so that axis has none."""
    if X_AXES[x] == "episode":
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
            line = Line(Sample(info, info.seeds[series.seed_index], 0), position, stretch.value)
            line = line.take(np.flatnonzero(np.isfinite(position)))
            yield line.take(np.argsort(line.x, kind="stable"))


def _abandoned(series: Series) -> Iterator[Series]:
    hidden = np.empty(0, np.intp) if series.superseded is None else np.flatnonzero(series.superseded)
    if len(hidden):
        breaks = np.flatnonzero((np.diff(hidden) > 1) | (np.diff(series.step[hidden]) < 0)) + 1
        for index in np.split(hidden, breaks):
            yield replace(series, step=series.step[index], time=series.time[index], value=series.value[index])
