"""Exponential smoothing that does not lean on a curve's first value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from rollbook.cache import decoded
from rollbook.model import Series
from rollbook.query.member import Member, Points
from rollbook.query.runs import Runs


def smooth(values: Any, weight: float) -> np.ndarray:
    """Each value becomes the mean of those so far, where the k-th before it weighs `weight ** k`.

    Dividing by the weights so far removes the start-up bias: 100, 0 at 0.9 gives 100, 47.37.
    NaN and infinities stay where they are, and count for nothing in their neighbours.
    """
    _check(weight)
    raw = np.asarray(values, np.float64)
    finite = np.isfinite(raw)
    result = raw.copy()
    result[finite] = pd.Series(raw[finite]).ewm(alpha=1 - weight).mean().to_numpy()
    return result


def smoothed(runs: Runs, weight: float) -> Runs:
    """The same runs, whose curves and scores come from each seed's smoothed points."""
    _check(weight)
    members: list[Member] = []
    for member in runs.members:
        own = {field.name: getattr(member, field.name) for field in fields(Member) if field.init}
        members.append(_Smoothed(**own, weight=weight))
        members[-1]._cache_key = member._cache_key  # The raw points are read once for both.
    return Runs(members, runs.spread)


def _check(weight: float) -> None:
    if not 0 <= weight < 1:
        raise ValueError(f"the smoothing weight must be at least 0 and below 1, as in 0.9, not {weight!r}")


def _whole_series(points: Points) -> Iterator[Series]:
    pieces = defaultdict(list)
    for series in points.stretches:
        pieces[series.clock, series.seed_index].append(series)
    for own in pieces.values():
        step, time, value = (
            np.concatenate([getattr(series, part) for series in own]) for part in ("step", "time", "value")
        )
        order = np.argsort(step, kind="stable")
        yield replace(own[0], step=step[order], time=time[order], value=value[order], superseded=None)


@dataclass
class _Smoothed(Member):
    weight: float = 0.0

    def points(self, metric: str) -> Points:
        key, state = (self._cache_key, metric, "smoothed"), (self.weight, self.source.version())
        if (held := decoded.get(key)) and held[0] == state:
            return held[1]
        raw = super().points(metric)
        stretches = [replace(one, value=smooth(one.value, self.weight)) for one in _whole_series(raw)]
        points = raw._replace(stretches=stretches)
        decoded.put(key, (state, points), sum(24 * len(series.step) for series in stretches))
        return points
