"""Which of a seed's points to draw when there are more than pixels. `x` is always in ascending order."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# A spike lies this many times further from its column's mean than is usual nearby, ...
_SPIKE_FACTOR = 4
_NEARBY_COLUMNS = 5
# ... and this share of that mean, so that the rounding of a flat line is none.
_LEAST_SHARE = 0.01
# Among fewer points than this in a column, the spike would drag the mean along.
_POINTS_PER_COLUMN = 8


def _columns(x: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The first index and the size of each of the equally wide columns that hold a point."""
    offsets = np.arange(columns) * (float(x[-1] - x[0]) / columns)
    # In the type of x, or the search would convert all of it.
    bounds = np.searchsorted(x, x[0] + offsets.astype(x.dtype))
    sizes = np.append(bounds[1:], len(x)) - bounds
    return bounds[sizes > 0], sizes[sizes > 0]


def thin(x: np.ndarray, y: np.ndarray, columns: int) -> np.ndarray:
    """Indices, in order, of both ends and of each column's lowest, highest and first non-finite point.

    A line through them covers the pixels that the whole line would, so no spike is lost.
    """
    if len(x) <= 2 * columns:
        return np.arange(len(x))
    starts, sizes = _columns(x, columns)
    finite = np.isfinite(y)
    numbers = np.where(finite, y, np.nan)
    extremes = [numbers == np.repeat(pick.reduceat(numbers, starts), sizes) for pick in (np.fmin, np.fmax)]
    kept = [np.array([0, len(x) - 1])]
    for wanted in (*extremes, ~finite):
        hits = np.flatnonzero(wanted)
        first = np.searchsorted(hits, starts)
        kept.append(hits[first[first < len(hits)]])
    return np.unique(np.concatenate(kept))


def spikes(x: np.ndarray, y: np.ndarray, columns: int) -> np.ndarray:
    """Indices of the points that stand out from their neighbours, the sharpest first."""
    if not (finite := np.isfinite(y)).all():
        return np.flatnonzero(finite)[spikes(x[finite], y[finite], columns)]
    if len(x) < 3 * _POINTS_PER_COLUMN:
        return np.empty(0, np.intp)
    starts, sizes = _columns(x, min(columns, len(x) // _POINTS_PER_COLUMN))
    with np.errstate(all="ignore"):
        mean = np.add.reduceat(y, starts) / sizes
        low, high = np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)
        reach = np.maximum(high - mean, mean - low)
        nearby = sliding_window_view(np.pad(reach, _NEARBY_COLUMNS, "reflect"), 2 * _NEARBY_COLUMNS + 1)
        usual = np.sort(nearby)[:, _NEARBY_COLUMNS]
        is_far = reach > np.maximum(_SPIKE_FACTOR * usual, _LEAST_SHARE * np.abs(mean))
        # A success among failures, or the reverse, is an outcome like any other.
        is_far &= (usual > 0) | (low.min() < -1) | (high.max() > 1)
        found = []
        for column in sorted(np.flatnonzero(is_far), key=lambda at: (usual[at] / reach[at], -reach[at])):
            own = y[starts[column] : starts[column] + sizes[column]]
            at, half = starts[column] + np.abs(own - mean[column]).argmax(), len(own) // 2 + 1
            if _stands_alone(y, at, half, reach[column]):
                found.append(at)
    return np.array(found, np.intp)


def _stands_alone(y: np.ndarray, at: int, half: int, reach: float) -> bool:
    """Whether the line leaves its level and comes back, which a slope, a step and a decay do not."""
    sides = [side for side in (y[max(at - half, 0) : at][::-1], y[at + 1 : at + half + 1]) if len(side)]
    drops = np.array([y[at] - np.median(side) for side in sides])
    if len(sides) == 1:  # At an end, all of the way must be made in one move.
        return bool(abs(y[at] - sides[0][0]) > 0.9 * abs(drops[0]) > 0.6 * reach)
    return bool((drops > 0.6 * reach).all() or (drops < -0.6 * reach).all())


def firsts(x: np.ndarray, columns: int) -> np.ndarray:
    """The index of the first x in each column that has one."""
    return _columns(x, columns)[0] if len(x) > columns else np.arange(len(x))
