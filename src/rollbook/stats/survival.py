"""How long seeds take to reach a level, where some never do."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from rollbook.stats.means import FEWEST_SEEDS


def median_time(times: np.ndarray, reached: np.ndarray, level: float = 0.95) -> tuple[float, float, float]:
    """Kaplan and Meier's median, with Brookmeyer and Crowley's interval from the log-log band.

    A seed that has not `reached` is known only to take longer than its time. The median or an end is
    infinite where it lies past all that was seen.
    """
    moments, events = np.unique(times[reached], return_counts=True)
    at_risk = len(times) - np.searchsorted(np.sort(times), moments)
    waiting = np.cumprod(1 - events / at_risk)
    with np.errstate(all="ignore"):
        error = np.sqrt(np.cumsum(events / (at_risk * (at_risk - events)))) / -np.log(waiting)
        power = np.exp(special.ndtri((1 + level) / 2) * np.where(waiting > 0, error, 0))

    def halved(curve: np.ndarray) -> float:
        return float(next(iter(moments[curve <= 0.5 + 1e-12]), math.inf))

    median, low, high = halved(waiting), halved(waiting**power), halved(waiting ** (1 / power))
    if len(times) < FEWEST_SEEDS or low == high:
        return median, math.nan, math.nan
    return median, low, high
