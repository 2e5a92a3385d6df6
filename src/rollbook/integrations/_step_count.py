"""Counts a training's env steps where the framework has no counter of its own."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from rollbook.record import Run


class _Count:
    def __init__(self, run: Run) -> None:
        self.steps = run.env_step
        self.rewinds_seen = len(run._went_back_to)


# One for each run and process, so that the steps of several wrapped envs add up.
_counts: WeakKeyDictionary[Run, _Count] = WeakKeyDictionary()


def _current(run: Run) -> _Count:
    count = _counts.get(run)
    if count is None:
        count = _counts[run] = _Count(run)
    elif count.rewinds_seen < len(run._went_back_to):
        count.steps, count.rewinds_seen = run._went_back_to[-1], len(run._went_back_to)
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
