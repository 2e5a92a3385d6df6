"""Points that a resumed job logs again, in a tracker that appends them and does not record the restart."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rollbook.core.model import Series


def supersede_redone(scalars: list[Series]) -> None:
    """Any metric that goes back dates a restart, also for those that are logged too rarely to go back."""
    restarts = [time for series in scalars for time in _restarts(series)]
    for series in scalars if restarts else ():
        redone = np.zeros(len(series.step), bool)
        for first in np.unique(np.searchsorted(series.time, restarts)):
            # A summary that is logged with no step redoes nothing.
            if series.step[first:].any():
                redone[:first] |= series.step[:first] >= series.step[first]
        if redone.any() and series.superseded is None:
            series.superseded = redone


def _restarts(series: Series) -> Iterator[float]:
    """At a restart the metric goes back to a step that it had, and rises from there."""
    steps = series.step
    falls = np.flatnonzero(steps[1:] < steps[:-1]) + 1
    # Where several workers log, the steps fall all along.
    for at in falls if len(falls) <= max(1, len(steps) // 10) else ():
        if steps[at] in steps[:at] and steps[-1] > steps[at]:
            yield (series.time[at - 1] + series.time[at]) / 2


def restart_notes(path: Path, count: int) -> list[str]:
    message = f"{path} starts again at an earlier step, so {count:,} earlier points are superseded"
    return [f"{message}; superseded=True shows them"] if count else []


def superseded_in(scalars: list[Series]) -> int:
    return sum(int(series.superseded.sum()) for series in scalars if series.superseded is not None)
