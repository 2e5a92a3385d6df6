"""Which of a seed's points to draw when there are more than pixels. `x` is always in ascending order."""

from __future__ import annotations

import numpy as np

# A spike lies this many times further from its column's mean than is usual nearby, ...
_SPIKE_FACTOR = 4
_NEARBY_COLUMNS = 10
# ... and far enough to be seen at the scale of the whole curve.
_VISIBLE_SHARE = 0.1
_MOST_SPIKES = 20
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
    """Indices, in order, of the points that stand out and that a mean over a column or seeds would hide."""
    if not (finite := np.isfinite(y)).all():
        return np.flatnonzero(finite)[spikes(x[finite], y[finite], columns)]
    if len(x) < 3 * _POINTS_PER_COLUMN:
        return np.empty(0, np.intp)
    starts, sizes = _columns(x, min(columns, len(x) // _POINTS_PER_COLUMN))
    with np.errstate(over="ignore", invalid="ignore"):
        mean = np.add.reduceat(y, starts) / sizes
        reach = np.maximum(np.maximum.reduceat(y, starts) - mean, mean - np.minimum.reduceat(y, starts))
        levels, tail = np.sort(mean), (len(mean) + 15) // 20
        visible = _VISIBLE_SHARE * (levels[-1 - tail] - levels[tail])
        candidates = np.flatnonzero(reach > max(visible, _SPIKE_FACTOR * np.sort(reach)[len(reach) // 4]))
        found = []
        for column in candidates[np.argsort(-reach[candidates])][:_MOST_SPIKES]:
            nearby = np.sort(reach[max(column - _NEARBY_COLUMNS, 0) : column + _NEARBY_COLUMNS + 1])
            if reach[column] > _SPIKE_FACTOR * nearby[len(nearby) // 2]:
                own = y[starts[column] : starts[column] + sizes[column]]
                at, half = starts[column] + np.abs(own - mean[column]).argmax(), len(own) // 2 + 1
                if _stands_alone(y, at, half, reach[column]):
                    found.append(at)
    return np.sort(np.array(found, np.intp))


def _stands_alone(y: np.ndarray, at: int, half: int, reach: float) -> bool:
    """Whether the line leaves its level and comes back, which a slope, a step and a decay do not."""
    sides = [side for side in (y[max(at - half, 0) : at][::-1], y[at + 1 : at + half + 1]) if len(side)]
    drops = np.array([y[at] - np.median(side) for side in sides])
    if len(sides) == 1:  # At an end, all of the way must be made in one move.
        return bool(abs(y[at] - sides[0][0]) > 0.9 * abs(drops[0]) > 0.6 * reach)
    return bool((drops > 0.6 * reach).all() or (drops < -0.6 * reach).all())


def firsts(x: np.ndarray, columns: int) -> np.ndarray:
    """The first x in each column that has one."""
    return x[_columns(x, columns)[0]] if len(x) > columns else x
