"""Exponential smoothing that does not lean on a curve's first value."""

from __future__ import annotations

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from rollbook.core.model import EpisodeSeries, Series, Source
from rollbook.query.rollout_metrics import WithRolloutMetrics
from rollbook.query.run_view import Stretch
from rollbook.query.wrapped_source import WrappedSource


def smooth(values: Any, weight: float) -> np.ndarray:
    """Each value becomes the mean of those so far, where the k-th before it weighs `weight ** k`.

    Dividing by the weights so far removes the start-up bias: 100, 0 at 0.9 gives 100, 47.37.
    NaN and infinities stay where they are, and count for nothing in their neighbours.
    """
    check_weight(weight)
    raw = np.asarray(values, np.float64)
    finite = np.isfinite(raw)
    result = raw.copy()
    result[finite] = pd.Series(raw[finite]).ewm(alpha=1 - weight).mean().to_numpy()
    return result


def check_weight(weight: float) -> None:
    if not 0 <= weight < 1:
        raise ValueError(f"the smoothing weight must be at least 0 and below 1, as in 0.9, not {weight!r}")


class SmoothedSource(WrappedSource):
    """Each seed's points in view are smoothed in the order of their steps. Superseded ones stay raw."""

    def __init__(self, inner: Source, weight: float) -> None:
        derived = cast(Source, WithRolloutMetrics(inner, secrets.token_hex(8)))
        super().__init__(derived, f"after exponential smoothing with weight {weight:g}")
        self._weight = weight

    def change(self) -> object:
        return self._weight

    def rollout_splits(self) -> list[str]:
        return []  # Nothing follows from smoothed rewards, so the metrics of rollouts are smoothed instead.

    def scalars(self, metrics: Collection[str] | None = None) -> Iterator[Series]:
        return self.smoothed(self.inner.scalars(metrics))

    def before_smoothing(self) -> Source:
        return self.inner

    def smoothed(self, stretches: Iterable[Series]) -> Iterator[Series]:
        for own in _by_seed(stretches):
            values = self._smoothed(own, [series.value for series in own])
            yield from (replace(series, value=value) for series, value in zip(own, values, strict=True))

    def episodes(self, split: str | None = None) -> Iterator[EpisodeSeries]:
        for own in _by_seed(self.inner.episodes(split)):
            columns = {
                name: self._smoothed(own, [one.columns.get(name, one.step * np.nan) for one in own])
                for name in {name for one in own for name in one.columns}
            }
            for place, one in enumerate(own):
                yield replace(one, columns={name: columns[name][place] for name in one.columns}, codes={})

    def _smoothed(self, stretches: list[Stretch], values: list[np.ndarray]) -> list[np.ndarray]:
        value, sizes = np.concatenate(values), [len(one.step) for one in stretches]
        hidden = [
            np.zeros(len(one.step), bool) if one.superseded is None else one.superseded for one in stretches
        ]
        order = np.argsort(np.concatenate([one.step for one in stretches]), kind="stable")
        order = order[~np.concatenate(hidden)[order]]
        value[order] = smooth(value[order], self._weight)
        return np.split(value, np.cumsum(sizes)[:-1])


def _by_seed(stretches: Iterable[Stretch]) -> Iterable[list[Stretch]]:
    pieces = defaultdict(list)
    for one in stretches:
        pieces[one.metric if isinstance(one, Series) else one.split, one.clock, one.seed_index].append(one)
    return pieces.values()
