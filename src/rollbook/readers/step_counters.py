"""Scripts often log at their iteration's number, and log the env steps so far as one more metric."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from rollbook.core.model import ENV_STEP, Series

_COUNTER = re.compile(
    r"((train(ing)?|time|misc|charts)[/_])?"
    r"((total_?|num_?)?(env(ironment)?_?steps|env_?interacts)(_?so_?far)?|total_?time_?steps|time_?steps_?so_?far)",
    re.IGNORECASE,
)
# Frames may be some multiple of the steps. An iteration is far longer.
_LEAST_RATIO = 10


def on_logged_env_steps(scalars: list[Series]) -> list[Series]:
    """Moves the metrics that were logged together with such a counter onto its values."""
    counter = next(filter(_counts_env_steps, scalars), None)
    if counter is None:
        return scalars
    return [
        replace(each, step=counter.value[np.searchsorted(counter.step, each.step)].astype(np.int64))
        if each.clock == ENV_STEP and np.isin(each.step, counter.step).all()
        else each
        for each in scalars
    ]


def _counts_env_steps(series: Series) -> bool:
    if series.clock != ENV_STEP or len(series.step) < 2 or not _COUNTER.fullmatch(series.metric):
        return False
    rises = (np.diff(series.step) > 0).all() and (np.diff(series.value) > 0).all() and series.value[0] >= 0
    return bool(rises and _LEAST_RATIO * series.step[-1] <= series.value[-1] < 2.0**63)
