"""A folder often holds the same scalars twice, as events and as a table. They count once."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from rollbook.core.model import Series
from rollbook.readers.part import Data


def add(data: Data, more: Data, source: Path) -> None:
    """Take in another part. Of a metric that is there already, only the points at new steps are added."""
    data.episodes += more.episodes
    data.problems += more.problems
    data.progress |= more.progress
    places = {(series.metric, series.clock): index for index, series in enumerate(data.scalars)}
    by_name = {series.metric: series for series in data.scalars}
    for series in more.scalars:
        twin = by_name.get(series.metric)
        if (
            twin is not None
            and len(twin.value) == len(series.value)
            and _close(twin.value, series.value).all()
        ):
            continue
        index = places.get((series.metric, series.clock))
        if index is None:
            data.scalars.append(series)
        elif _same_metric(data.scalars[index], series):
            data.scalars[index] = _completed(data.scalars[index], series)
        else:
            data.scalars.append(replace(series, metric=f"{source.stem}/{series.metric}"))
            data.problems.append(
                f"{source} has other values than the run's other files under the same names; "
                f"its own are named {source.stem}/<name>"
            )


def _close(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Event files hold float32, and tables are often rounded."""
    return np.isclose(one, other, rtol=1e-3, atol=1e-6, equal_nan=True)


def _same_metric(known: Series, new: Series) -> bool:
    shared = np.isin(new.step, known.step)
    if not shared.any():
        return bool(new.step.min() > known.step.max() or new.step.max() < known.step.min())
    order = np.argsort(known.step, kind="stable")
    steps, values = known.step[order], known.value[order]
    # Where a step repeats, as after a resume, a table holds the first attempt or the last.
    first = values[np.searchsorted(steps, new.step[shared], side="left")]
    last = values[np.searchsorted(steps, new.step[shared], side="right") - 1]
    return bool((_close(first, new.value[shared]) | _close(last, new.value[shared])).mean() >= 0.5)


def _completed(known: Series, new: Series) -> Series:
    missing = ~np.isin(new.step, known.step)
    if not missing.any():
        return known
    at = np.searchsorted(np.maximum.accumulate(known.step), new.step[missing])
    return replace(
        known,
        step=np.insert(known.step, at, new.step[missing]),
        time=np.insert(known.time, at, new.time[missing]),
        value=np.insert(known.value, at, new.value[missing]),
        superseded=None if known.superseded is None else np.insert(known.superseded, at, False),
    )
