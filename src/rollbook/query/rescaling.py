"""Puts another tool's x axis, such as Atari frames or iterations, into env steps."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from rollbook.core.model import ENV_STEP, EpisodeSeries, MetricCount, RunInfo, Series, Source
from rollbook.query.run_view import RunView, Stretch
from rollbook.query.wrapped_source import WrappedSource


def with_step_scale(view: RunView, scale: float) -> RunView:
    source = cast(Source, _Rescaled(view.source, scale))
    return replace(view, source=source, cache_key=f"{view.cache_key} × {scale}")


class _Rescaled(WrappedSource):
    """A metric that has env steps beside other clocks keeps those as they are."""

    def __init__(self, inner: Source, scale: float) -> None:
        super().__init__(inner)
        self._scale = scale

    def change(self) -> object:
        return self._scale

    @property
    def info(self) -> RunInfo:
        info = self.inner.info
        return replace(info, last_step=info.last_step and round(info.last_step * self._scale))

    def _scaled_clocks(self) -> dict[str, str]:
        counts = sorted(self.inner.metrics(), key=lambda count: (count.clock == ENV_STEP, count.points))
        return {count.metric: count.clock for count in counts}

    def metrics(self) -> list[MetricCount]:
        scaled = self._scaled_clocks()
        return [
            one._replace(clock=ENV_STEP) if scaled[one.metric] == one.clock else one
            for one in self.inner.metrics()
        ]

    def scalars(self, metrics: Collection[str] | None = None) -> Iterator[Series]:
        scaled = self._scaled_clocks()
        return (self._moved(one, scaled.get(one.metric)) for one in self.inner.scalars(metrics))

    def episodes(self, split: str | None = None) -> Iterator[EpisodeSeries]:
        scaled = self._scaled_clocks()
        return (self._moved(one, scaled.get(f"{one.split}/return")) for one in self.inner.episodes(split))

    def _moved(self, stretch: Stretch, clock: str | None) -> Stretch:
        if stretch.clock != clock:
            return stretch
        return replace(stretch, clock=ENV_STEP, step=np.rint(stretch.step * self._scale).astype(np.int64))
