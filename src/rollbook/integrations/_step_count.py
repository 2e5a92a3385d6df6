"""Counts a training's env steps where the framework has no counter of its own."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from rollbook.record import Run


class _Count:
    def __init__(self, run: Run) -> None:
        self.steps = self.furthest_seen = run.env_step


# One for each run and process, so that the steps of several wrapped envs add up.
_counts: WeakKeyDictionary[Run, _Count] = WeakKeyDictionary()


def _current(run: Run) -> _Count:
    count = _counts.get(run)
    if count is None or run.env_step < count.furthest_seen:
        count = _counts[run] = _Count(run)
    count.furthest_seen = run.env_step
    return count


def begin(run: Run) -> None:
    """Count on from as far as the run has come."""
    _current(run).steps = training_step(run)


def advance(run: Run, steps: int) -> int:
    count = _current(run)
    count.steps += steps
    return count.steps


def training_step(run: Run) -> int:
    """Where an evaluation belongs, whether or not the training's envs are counted here."""
    return max(_current(run).steps, run.env_step)
