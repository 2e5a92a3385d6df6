"""What a metric's steps count, judged from the counters that the whole run logged beside it."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from rollbook.core.conventions import LOG_CALL, axis_of, counts, is_counter
from rollbook.core.counters import counter_named
from rollbook.core.model import ENV_STEP, Series

# The clock of steps that go up one by one, and so may count episodes or updates as well as env steps.
PLAIN_STEP = "step"
# A part gives this clock where a script may pass any number as the step, or none. The run replaces it.
UNDECIDED = "undecided"
_TRAINING = re.compile(r"^(train(ing)?[/_]|(time|misc|charts)[/_](?!step))", re.IGNORECASE)
# Frames may be some multiple of the steps. An iteration is far longer.
_LEAST_RATIO = 10


def on_logged_env_steps(scalars: list[Series]) -> list[Series]:
    """Scripts often log events at their iteration's number, and the env steps so far as one more metric."""
    named = (each for each in scalars if each.clock == ENV_STEP and _names_env_steps(each.metric))
    for counter in map(_latest, filter(_counts, named)):
        if len(counter.step) > 1 and _LEAST_RATIO * counter.step[-1] <= counter.value[-1]:
            return [
                _moved(each, counter, ENV_STEP)
                if each.clock == ENV_STEP and _shares_steps(each, counter)
                else each
                for each in scalars
            ]
    return scalars


def _names_env_steps(metric: str) -> bool:
    counter = counter_named(_TRAINING.sub("", metric))
    return counter is not None and counter.names_env_steps


def on_their_counters(scalars: list[Series]) -> list[Series]:
    """Gives a clock to each series that is `UNDECIDED`."""
    undecided = [each for each in scalars if each.clock == UNDECIDED]
    counters = {each.metric: each for each in undecided if is_counter(each.metric) and _counts(each)}
    curves = {id(each): _on_its_counter(each, counters) for each in undecided if len(each.step) > 1}
    # A summary that is logged once says nothing of its step, and goes with the longest curve.
    usual = max(curves.values(), key=lambda each: len(each.step)).clock if curves else ENV_STEP
    return [
        curves.get(id(each)) or _on_its_counter(each, counters, usual) if each.clock == UNDECIDED else each
        for each in scalars
    ]


def _on_its_counter(series: Series, counters: dict[str, Series], usual: str = ENV_STEP) -> Series:
    is_curve = len(series.step) > 1
    stepless = is_curve and not series.step.any()
    one_by_one = is_curve and np.median(np.diff(series.step)) == 1
    beside = {name: each for name, each in counters.items() if stepless or _shares_steps(series, each)}
    is_the_step = any(np.array_equal(each.step, each.value) for each in beside.values())
    given = not (stepless or one_by_one or is_the_step) and (is_curve or usual != ENV_STEP or series.step[0])
    key, clock = axis_of(beside, step_given=bool(given), env_steps_known=False)
    if counter := beside.get(key or ""):
        # Sacred numbers each metric's points by itself, so those of a rarer metric are not the counter's.
        numbered = all(np.array_equal(each.step, np.arange(len(each.step))) for each in (series, counter))
        rarer = numbered and len(series.step) < len(counter.step) - 1 and np.ptp(counter.time) > 0
        if stepless or rarer or not counter.step.any():
            return replace(series, step=_by_time(series, counter).astype(np.int64), clock=clock)
        return _moved(series, _latest(counter), clock)
    if stepless:
        return replace(series, step=np.arange(len(series.step)), clock=LOG_CALL)
    return replace(series, clock=PLAIN_STEP if one_by_one else usual)


def _counts(series: Series) -> bool:
    return bool(((series.value >= 0) & (series.value < 2.0**63)).all()) and counts(series.value)


def _shares_steps(series: Series, counter: Series) -> bool:
    """A few points come before the counter's first, or after its last."""
    return bool(2 * np.isin(series.step, counter.step).sum() >= len(series.step))


def _latest(counter: Series) -> Series:
    """The counter by rising step. Where a resumed job logged a step again, the later value counts."""
    steps, from_the_end = np.unique(counter.step[::-1], return_index=True)
    return replace(counter, step=steps, value=counter.value[::-1][from_the_end])


def _moved(series: Series, counter: Series, clock: str) -> Series:
    reached = np.append(0, counter.value)[np.searchsorted(counter.step, series.step, side="right")]
    return replace(series, step=reached.astype(np.int64), clock=clock)


def _by_time(series: Series, counter: Series) -> np.ndarray:
    if len(series.step) == len(counter.step):
        return counter.value
    # The counter may be logged a moment after the metric.
    moment = min(1, np.median(np.diff(counter.time)) / 4) if len(counter.time) > 1 else 1
    return np.append(0, counter.value)[np.searchsorted(counter.time, series.time + moment, side="right")]
