"""Turns the wall times of a run's points into the time that it spent training."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

# In a log that records no resumes, a pause is downtime if it lasts this many times what its steps
# usually take, and this many seconds. An evaluation is shorter, or comes often enough to be usual.
_DOWNTIME_RATIO, _DOWNTIME_SECONDS = 20, 600
_MOST_PAUSES = 0.05
# Writers that share a run, or log late, are out of order by less than this.
_JITTER_SECONDS = 5


def training_seconds(
    step: np.ndarray, time: np.ndarray, origin: float, resumes: Sequence[float]
) -> np.ndarray:
    """Returns the seconds from `origin` to each point, which never fall. Points are in step order.

    Where the run was down, or its clock stepped back, the steps between two points count at its usual pace.
    """
    before = np.append(origin, time[:-1])
    seconds, steps = time - before, np.diff(step, prepend=0)
    is_broken = seconds < -_JITTER_SECONDS
    since_resume = np.zeros(len(time))
    for resume in sorted(resumes):
        across = (before < resume) & (resume <= time)
        is_broken |= across
        since_resume[across] = time[across] - resume
    usual = ~is_broken & (steps > 0)
    usual[0] = False
    expected = steps * (np.median(seconds[usual] / steps[usual]) if usual.any() else 0.0)
    if not resumes and usual.any():
        pauses = seconds > np.maximum(_DOWNTIME_RATIO * expected, _DOWNTIME_SECONDS)
        pauses[0] = False
        if pauses.sum() <= max(3, _MOST_PAUSES * len(time)):
            is_broken |= pauses
    expected = np.where(seconds < 0, expected, np.minimum(expected, seconds))
    lost = np.where(is_broken, seconds - np.maximum(expected, since_resume), 0)
    return np.maximum.accumulate(time - origin - np.cumsum(lost))
