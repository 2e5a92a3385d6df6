"""How a metric's values are distributed along training, with every seed weighing the same."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from rollbook.analysis.curves import Curves
from rollbook.analysis.seed_lines import Line, seed_lines
from rollbook.query.groups import SeedRun

QUANTILES = (0.1, 0.5, 0.9)
# Fewer values than this in a column show only noise.
_VALUES_PER_COLUMN = 20
# The share of each seed's values, at each end, that may be left off the axis, and that of a column.
_TAIL, _COLUMN_TAIL = 0.01, 0.05
_COLUMNS, _LEVELS = 40, 30


@dataclass
class Distribution:
    """Of one group. The first axis of each array is the columns along x; an empty column is NaN."""

    sample: SeedRun  # One of its seeds.
    is_of_episodes: bool  # Or else of logged values, which may be means over episodes.
    seeds: int
    x_edges: np.ndarray
    value_edges: np.ndarray
    shares: np.ndarray  # (columns, levels); each column sums to 1, less what is off the axis.
    quantiles: np.ndarray  # (columns, QUANTILES)
    counts: np.ndarray
    beyond: int  # The values off the axis. They count in the quantiles, and are missing from the shares.


def distributions(curves: Curves, *, whole_range: bool = False) -> list[Distribution]:
    """All the groups share their levels, which leave out a few far values unless `whole_range` is set."""
    by, parts = curves.dataset.study.by, defaultdict(list)
    for line in seed_lines(curves):
        one = line.sample
        if (finite := np.isfinite(line.value)).any():
            parts[one.group(by), one.info.algo, one.info.id if one.seed is None else one.seed].append(
                line.take(finite)
            )
    grouped = defaultdict(list)
    for (values, *_), own in parts.items():
        x, value = (np.concatenate([getattr(line, name) for line in own]) for name in ("x", "value"))
        grouped[values].append(Line(own[0].sample, x, value))
    if not (everyone := [line for lines in grouped.values() for line in lines]):
        return []
    low, high = (-np.inf, np.inf) if whole_range else _fences(everyone)
    edges = _level_edges([line.value[(line.value >= low) & (line.value <= high)] for line in everyone])
    found = []
    for group in curves.groups:
        if lines := grouped.get(group.group):
            is_of_episodes = all(view.points(curves.dataset.name).from_episodes for view, _ in group.parts)
            found.append(_distribution(lines, is_of_episodes, edges))
    return found


def _fences(lines: list[Line]) -> tuple[float, float]:
    """The few values beyond these would squeeze all the others into a level or two.

    An outcome that is common at some stage of training lies within them, however rare it is overall.
    """
    ends = []
    for line in lines:
        columns = min(_COLUMNS, len(line.value) // _VALUES_PER_COLUMN)
        stages = np.array_split(line.value, columns) if columns else []
        for own, share in [(line.value, _TAIL), *((stage, _COLUMN_TAIL) for stage in stages)]:
            tail = max(int(share * len(own)), len(own) >= _VALUES_PER_COLUMN)
            ends.append(np.partition(own, [tail, -1 - tail])[[tail, -1 - tail]])
    low, high = float(np.min(ends)), float(np.max(ends))
    reach = high - low or np.inf  # Beside a single common outcome, the rare one is all that there is to see.
    return low - reach, high + reach


def _level_edges(values: list[np.ndarray]) -> np.ndarray:
    low, high = min(own.min() for own in values), max(own.max() for own in values)
    if low == high or all((own == np.round(own)).all() for own in values):
        # Levels that hold unequally many whole numbers would show stripes.
        width = max(np.ceil((high / _LEVELS - low / _LEVELS) + 1 / _LEVELS), 1, abs(high) * 1e-9)
        return low - 0.5 + width * np.arange((high / width - low / width) // 1 + 2)
    share = np.linspace(0, 1, _LEVELS + 1)
    return low * (1 - share) + high * share


def _column_edges(lines: list[Line]) -> np.ndarray:
    x = np.concatenate([line.x for line in lines]).astype(np.float64)
    distinct = np.unique(x)
    if len(distinct) == 1:
        return distinct[0] + np.array([-0.5, 0.5])
    if len(distinct) <= _COLUMNS and len(x) >= 2 * len(distinct):  # A column for each evaluation.
        middles = (distinct[1:] + distinct[:-1]) / 2
        return np.concatenate([[2 * distinct[0] - middles[0]], middles, [2 * distinct[-1] - middles[-1]]])
    count = min(_COLUMNS, len(distinct), max(len(x) // _VALUES_PER_COLUMN, 5))
    return np.linspace(distinct[0], distinct[-1], count + 1)


def _place(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.searchsorted(edges[1:-1], values, "right")


def _distribution(lines: list[Line], is_of_episodes: bool, value_edges: np.ndarray) -> Distribution:
    x_edges = _column_edges(lines)
    width, height = len(x_edges) - 1, len(value_edges) - 1
    places = [_place(line.x, x_edges) for line in lines]
    # A seed with many short episodes in a column weighs no more there than another.
    weights = np.concatenate([1 / np.bincount(own)[own] for own in places])
    column, value = np.concatenate(places), np.concatenate([line.value for line in lines])
    beyond = (value < value_edges[0]) | (value > value_edges[-1])
    cells = np.bincount(column * height + _place(value, value_edges), weights * ~beyond, width * height)
    cells = cells.reshape(width, height)
    counts = np.bincount(column, minlength=width)
    quantiles = np.full((width, len(QUANTILES)), np.nan)
    for number, index in enumerate(np.split(np.lexsort((value, column)), np.cumsum(counts)[:-1])):
        if len(index):
            below = np.cumsum(weights[index])
            # The lowest value with that share at or below it; the margin absorbs the sum's rounding.
            quantiles[number] = value[index[np.searchsorted(below, np.array(QUANTILES) * below[-1] - 1e-9)]]
    with np.errstate(invalid="ignore"):
        shares = cells / np.bincount(column, weights, width)[:, None]
    return Distribution(
        lines[0].sample,
        is_of_episodes,
        len(lines),
        x_edges,
        value_edges,
        shares,
        quantiles,
        counts,
        int(beyond.sum()),
    )
