"""A W&B history as curves: which counter gives each point its step."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rollbook.core.conventions import (
    WANDB_STEP,
    axis_of,
    clock_of,
    counts,
    is_counter,
    step_metric_of,
    step_was_given,
)
from rollbook.core.model import ENV_STEP, Series
from rollbook.readers.formats.wandb.log import Column, Log

_MAX_COUNTERS = 16


class History:
    def __init__(self, log: Log) -> None:
        self._rows, self._step_metrics = log.rows, log.step_metrics
        self._columns = log.columns()
        self._counters = {
            key: self._spread(column)
            for key, column in self._columns.items()
            if key == WANDB_STEP or (is_counter(key) and counts(column[1]))
        }
        self._own_step = self._counters.pop(WANDB_STEP, np.arange(log.rows, dtype=np.float64))
        self.keys: dict[str, str] = {}  # The counter of each clock.
        self._clocks = [ENV_STEP]
        self._step, self._clock = self._axes()

    def curves(self) -> Iterator[Series]:
        times = self._spread(self._columns.get("_timestamp"))
        for key, (rows, values) in self._columns.items():
            if key.startswith("_"):
                continue
            step, clock = self._step[rows], self._clock[rows]
            if (counter := step_metric_of(key, self._step_metrics)) and counter in self._columns:
                defined = _carried(self._spread(self._columns[counter]))[rows]
                known = _is_step(defined)
                step[known], clock[known] = defined[known], self._code(clock_of(counter))
            clock[~_is_step(step)] = -1
            for code, name in enumerate(self._clocks):
                if (on := clock == code).any():
                    yield Series(key, name, 0, step[on].astype(np.int64), times[rows[on]], values[on])

    def _axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The step of each row, and the code of its clock. Rows with the same counters go together."""
        names = list(self._counters)[:_MAX_COUNTERS]
        kinds = np.zeros(self._rows, np.int64)
        for bit, name in enumerate(names):
            kinds |= _is_step(self._counters[name]).astype(np.int64) << bit
        groups = [
            ([name for bit, name in enumerate(names) if kind >> bit & 1], np.flatnonzero(kinds == kind))
            for kind in np.flatnonzero(np.bincount(kinds)).tolist()
        ]
        given = step_was_given(self._own_step, self._counters.values())
        on_env_steps = (
            rows[0]
            for held, rows in groups
            if axis_of(held, step_given=given, env_steps_known=False).clock == ENV_STEP
        )
        first_env_step = min(on_env_steps, default=self._rows)
        step, clock = np.full(self._rows, np.nan), np.zeros(self._rows, np.int64)
        for held, rows in groups:
            for known, part in enumerate(np.split(rows, [np.searchsorted(rows, first_env_step)])):
                axis = axis_of(held, step_given=given, env_steps_known=bool(known))
                if axis.key and len(part):
                    step[part] = self._counters.get(axis.key, self._own_step)[part]
                    clock[part] = self._code(axis.clock)
                    self.keys.setdefault(axis.clock, axis.key)
        return _carried(step), clock

    def _code(self, clock: str) -> int:
        if clock not in self._clocks:
            self._clocks.append(clock)
        return self._clocks.index(clock)

    def _spread(self, column: Column | None) -> np.ndarray:
        """A value for each row, NaN where it has none."""
        values = np.full(self._rows, np.nan)
        if column:
            values[column[0]] = column[1]
        return values


def _is_step(values: np.ndarray) -> np.ndarray:
    return (values >= 0) & (values < 2.0**63)


def _carried(values: np.ndarray) -> np.ndarray:
    """Each NaN takes the value before it."""
    return values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]
