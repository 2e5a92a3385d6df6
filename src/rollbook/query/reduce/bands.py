"""The center of several seeds' values, and the band around it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rollbook.core.choices import BANDS, BANDS_OF_THE_MEAN


def summarise(
    values: np.ndarray,
    band: str = "ci",
    level: float = 0.95,
    center: str = "mean",
    limits: Sequence[float] = (-np.inf, np.inf),
) -> dict[str, np.ndarray]:
    """Returns `value`, `low`, `high` and `n` over axis 0, without NaN.

    One seed has no interval, and that of two runs from one to the other. A band stays within `limits`,
    unless the values themselves do not.
    """
    if band not in BANDS:
        raise ValueError(f"band must be one of {', '.join(BANDS)}, not {band!r}")
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as in 0.95, not {level!r}")
    n = (~np.isnan(values)).sum(axis=0)
    with np.errstate(all="ignore"):
        value = _center(values, n, center)
        if band in BANDS_OF_THE_MEAN:
            reach = _reach(values, value, n, band, level)
            low, high = value - reach, value + reach
            least, most = np.fmin.reduce(values), np.fmax.reduce(values)
            if band == "ci":
                low, high = np.where(n == 2, least, low), np.where(n == 2, most, high)
                # Seeds that agree exactly do not show that every seed would.
                low[least == most] = high[least == most] = np.nan
            if not ((least < limits[0]) | (most > limits[1])).any():
                low, high = np.maximum(low, limits[0]), np.minimum(high, limits[1])
        elif band == "minmax":
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        elif band == "quartiles":
            low, high = _quantile(values, n, 0.25), _quantile(values, n, 0.75)
        else:
            low, high = n * np.nan, n * np.nan
    return {"value": value, "low": low, "high": high, "n": n}


def _center(values: np.ndarray, n: np.ndarray, center: str) -> np.ndarray:
    if center == "median":
        return _quantile(values, n, 0.5)
    if center == "iqm":
        # Each end loses a whole number of seeds, as in `stats.aggregate`.
        ranks, cut = np.arange(len(values))[:, None], n // 4
        values = np.where((ranks >= cut) & (ranks < n - cut), np.sort(values, axis=0), np.nan)
        n = n - 2 * cut
    # Seeds that agree keep their exact value.
    return np.clip(np.nansum(values, axis=0) / n, np.fmin.reduce(values), np.fmax.reduce(values))


def _quantile(values: np.ndarray, n: np.ndarray, share: float) -> np.ndarray:
    ordered, place = np.sort(values, axis=0), share * np.maximum(n - 1, 0)
    below, above = (ordered[end(place).astype(int), np.arange(len(n))] for end in (np.floor, np.ceil))
    return below + (above - below) * (place % 1)


def _reach(values: np.ndarray, mean: np.ndarray, n: np.ndarray, band: str, level: float) -> np.ndarray:
    squares = np.where(np.isnan(values), 0, (values - mean) ** 2)
    deviation = np.sqrt(squares.sum(axis=0) / np.maximum(n - 1, 0))
    if band == "std":
        return deviation
    if band == "sem":
        return deviation / np.sqrt(n)
    from scipy.special import stdtrit

    return deviation / np.sqrt(n) * stdtrit(n - 1, (1 + level) / 2)
