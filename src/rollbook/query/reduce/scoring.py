"""One run's scores. It loads no pandas, so that helper processes start quickly."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from rollbook.core.model import Series
from rollbook.query.reduce import axes
from rollbook.query.run_view import RunView

# Points that were not recorded in the order of their steps are sorted about this many at a time.
_SORTED_POINTS = 4_000_000


class _Scorer:
    """One seed's scores, from points that come in the order of their steps."""

    def __init__(self, extent: axes.Extent, hows: Sequence[str], share: float, better: str | None) -> None:
        self._better = np.fmin if better == "lower" else np.fmax
        self._hows, self._end = hows, int(extent.high)
        # Rounding must not drop a step that lies exactly on the boundary.
        self._starts = {
            "final": self._end - int((extent.high - extent.low) * share + 1e-9),
            "last": self._end,
        }
        self._tails = {how: [0.0, 0] for how in hows if how in self._starts}
        self._best, self._area = np.nan, 0.0
        self._first: int | None = None
        # Step, sum and count of the last two steps. The last may go on in the next stretch.
        self._held: tuple[np.ndarray, ...] = (np.empty(0, np.int64), np.empty(0), np.empty(0))

    def add(self, step: np.ndarray, value: np.ndarray) -> None:
        if step[-1] > self._end or np.isnan(value).any():  # A live run has grown since its survey.
            keep = ~np.isnan(value) & (step <= self._end)
            step, value = step[keep], value[keep]
        for how, tail in self._tails.items():
            inside = value[np.searchsorted(step, self._starts[how]) :]
            tail[:] = tail[0] + float(inside.sum()), tail[1] + len(inside)
        if len(self._tails) < len(self._hows) and len(step):
            self._first = int(step[0]) if self._first is None else self._first
            step, total, count = map(
                np.concatenate, zip(self._held, (step, value, np.ones(len(step))), strict=True)
            )
            starts = np.flatnonzero(np.diff(step, prepend=step[0] - 1))
            if len(starts) < len(step):
                step, total, count = (
                    step[starts],
                    np.add.reduceat(total, starts),
                    np.add.reduceat(count, starts),
                )
            self._take(step[:-1], total[:-1] / count[:-1])
            self._held = step[-2:], total[-2:], count[-2:]

    def _take(self, step: np.ndarray, mean: np.ndarray) -> None:
        self._best = self._better.reduce(mean, initial=self._best)
        self._area += float(np.sum((mean[1:] + mean[:-1]) / 2 * np.diff(step)))

    def scores(self) -> list[float]:
        found = {how: total / count if count else np.nan for how, (total, count) in self._tails.items()}
        if self._first is not None:
            step, total, count = self._held
            self._take(step, total / count)
            length = int(step[-1]) - self._first
            found |= {"best": self._best, "auc": self._area / length if length else self._best}
        return [float(found.get(how, np.nan)) for how in self._hows]


def _in_step_order(
    stretches: Iterable[Series], extents: dict[tuple[str, int], axes.Extent]
) -> Iterator[tuple[tuple[str, int], np.ndarray, np.ndarray]]:
    mixed = {key: extent for key, extent in extents.items() if not extent.is_ordered}
    rounds = 1 + sum(extent.points for extent in mixed.values()) // _SORTED_POINTS
    for turn in range(rounds):
        pieces = defaultdict(list)
        for series in stretches:
            if extent := mixed.get(key := (series.clock, series.seed_index)):
                inside = (series.step - extent.low) // ((extent.high - extent.low) // rounds + 1) == turn
                pieces[key].append((series.step[inside], series.value[inside]))
            elif key in extents and not turn:
                yield key, series.step, series.value
        for key, own in pieces.items():
            step, value = map(np.concatenate, zip(*own, strict=True))
            if len(order := np.argsort(step, kind="stable")):
                yield key, step[order], value[order]


def score_run(
    view: RunView, metric: str, hows: Sequence[str], share: float, until: float | None, better: str | None
) -> tuple[axes.Survey, dict[tuple[str, int], list[float]]]:
    """On each of its clocks, since the choice among them depends on the other runs."""
    points = axes.points_until(view, metric, until)
    survey = axes.survey_of(view, metric, points)
    extents = {(clock, index): own for clock, seeds in survey.extents.items() for index, own in seeds.items()}
    scorers = {key: _Scorer(extent, hows, share, better) for key, extent in extents.items()}
    with np.errstate(invalid="ignore", over="ignore"):
        for key, step, value in _in_step_order(points.stretches, extents):
            scorers[key].add(step, value)
        return survey, {key: scorer.scores() for key, scorer in scorers.items()}
