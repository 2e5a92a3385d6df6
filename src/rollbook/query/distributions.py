"""How a metric's values are distributed along training, with every seed weighing the same."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rollbook.query import groups
from rollbook.query.lines import Line, seed_lines
from rollbook.query.runs import Runs
from rollbook.query.spread import warn

QUANTILES = (0.1, 0.5, 0.9)
# Fewer values than this in a column show only noise.
_VALUES_PER_COLUMN = 20


@dataclass
class Distribution:
    """Of one group. The first axis of each array is the columns along x; an empty column is NaN."""

    group: tuple[Any, ...]
    seeds: int
    x_edges: np.ndarray
    value_edges: np.ndarray
    shares: np.ndarray  # (columns, levels); each column sums to 1.
    quantiles: np.ndarray  # (columns, QUANTILES)
    counts: np.ndarray


def distributions(
    runs: Runs, metric: str, *, by: Sequence[str], x: str, clock: str, columns: int = 40, levels: int = 30
) -> list[Distribution]:
    """All the groups share their levels, so that their pictures can be compared."""
    grouped = defaultdict(list)
    left_out = 0
    for member in runs.included():
        for line in seed_lines(member, metric, x, clock):
            finite = np.isfinite(line.value)
            left_out += len(finite) - int(finite.sum())
            if finite.any():
                grouped[line.sample.group(by)].append(line if finite.all() else line.take(finite))
    if left_out:
        warn(f"{left_out:,} NaN or infinite values of {metric!r} are left out")
    if not grouped:
        return []
    value_edges = _level_edges([line.value for lines in grouped.values() for line in lines], levels)
    return [
        _distribution(group, grouped[group], _column_edges(grouped[group], columns), value_edges)
        for group in sorted(grouped, key=groups.sort_key)
    ]


def _level_edges(values: list[np.ndarray], levels: int) -> np.ndarray:
    low, high = min(own.min() for own in values), max(own.max() for own in values)
    if low == high or all((own == np.round(own)).all() for own in values):
        # Levels that hold unequally many whole numbers would show stripes.
        width = max(np.ceil((high / levels - low / levels) + 1 / levels), 1, abs(high) * 1e-9)
        return low - 0.5 + width * np.arange((high / width - low / width) // 1 + 2)
    share = np.linspace(0, 1, levels + 1)
    return low * (1 - share) + high * share


def _column_edges(lines: list[Line], columns: int) -> np.ndarray:
    x = np.concatenate([line.x for line in lines]).astype(np.float64)
    distinct = np.unique(x)
    if len(distinct) == 1:
        return distinct[0] + np.array([-0.5, 0.5])
    if len(distinct) <= columns and len(x) >= 2 * len(distinct):  # A column for each evaluation.
        middles = (distinct[1:] + distinct[:-1]) / 2
        return np.concatenate([[2 * distinct[0] - middles[0]], middles, [2 * distinct[-1] - middles[-1]]])
    count = min(columns, len(distinct), max(len(x) // _VALUES_PER_COLUMN, 5))
    return np.linspace(distinct[0], distinct[-1], count + 1)


def _place(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.searchsorted(edges[1:-1], values, "right")


def _distribution(
    group: tuple[Any, ...], lines: list[Line], x_edges: np.ndarray, value_edges: np.ndarray
) -> Distribution:
    width, height = len(x_edges) - 1, len(value_edges) - 1
    places = [_place(line.x, x_edges) for line in lines]
    # A seed with many short episodes in a column weighs no more there than another.
    weights = np.concatenate([1 / np.bincount(own)[own] for own in places])
    column, value = np.concatenate(places), np.concatenate([line.value for line in lines])
    cells = np.bincount(column * height + _place(value, value_edges), weights, width * height)
    cells = cells.reshape(width, height)
    counts = np.bincount(column, minlength=width)
    quantiles = np.full((width, len(QUANTILES)), np.nan)
    for number, index in enumerate(np.split(np.lexsort((value, column)), np.cumsum(counts)[:-1])):
        if len(index):
            below = np.cumsum(weights[index])
            # The lowest value with that share at or below it; the margin absorbs the sum's rounding.
            quantiles[number] = value[index[np.searchsorted(below, np.array(QUANTILES) * below[-1] - 1e-9)]]
    with np.errstate(invalid="ignore"):
        shares = cells / cells.sum(axis=1, keepdims=True)
    return Distribution(group, len(lines), x_edges, value_edges, shares, quantiles, counts)
