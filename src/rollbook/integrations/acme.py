"""Acme: a logger for actors, learners and evaluators. It imports nothing from Acme."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping
from typing import Any

from rollbook.integrations import _step_count
from rollbook.integrations._common import Columns, shared_return, single_seed, sort_values
from rollbook.model import ENV_STEP, RollbookWarning
from rollbook.record import Run, limits
from rollbook.record.values import as_array, flatten
from rollbook.store.folder import LocalFolder
from rollbook.store.source import StoredRun

__all__ = ["RollbookLogger"]

_TRAINING_KEYS = ("actor_steps", "train_steps")
_LEARNER_CLOCK = "gradient_step"
_CLOCKS = {"learner_steps": _LEARNER_CLOCK, **dict.fromkeys(_TRAINING_KEYS, ENV_STEP)}


class RollbookLogger:
    """Has Acme's `write` and `close`. It can be pickled, and each process then writes to the same run.

    Values are named `<label>/<key>`. An environment loop's results also become episodes: of the
    split "eval" if the label contains that or the word "test", or else of "train". `steps_key` names
    the count to record at, where the one that follows from the label is not the right one.
    """

    def __init__(self, run: Run, label: str, steps_key: str | None = None) -> None:
        self.run = single_seed(run, "RollbookLogger")
        self.label = limits.check_name(label, "the label")
        self._steps_key = steps_key
        self._evaluates = bool(re.search("eval|(?<![a-z])test", label.lower()))
        self._resumed_at = 0 if run.previous_status is None else run.env_step
        self._writes = 0
        self._left_out: set[str] = set()

    def write(self, data: Mapping[str, Any]) -> None:
        ended = _episode(data)
        numbers, others = sort_values(
            {key: value for key, value in data.items() if key not in ("episode_return", "episode_length")}
        )
        clock, step = self._place(numbers, ended)
        if ended and clock == ENV_STEP and not self._evaluates:
            self._check_the_count(step)
        if ended:
            self.run.log_episodes(
                step=step, split="eval" if self._evaluates else "train", clock=clock, **ended
            )
        self.run.log({f"{self.label}/{key}": value for key, value in numbers.items()}, step, clock=clock)
        if new := others.keys() - self._left_out:
            self._left_out |= new
            message = f"the {self.label} logger leaves out what is not one number: {', '.join(sorted(new))}"
            warnings.warn(message, RollbookWarning, stacklevel=2)

    def _check_the_count(self, step: int) -> None:
        reached, self._resumed_at = min(self._resumed_at, self.run.env_step), 0
        if step < reached:
            warnings.warn(
                f"run {self.run.id} has reached step {reached:,} and the {self.label} counts {step:,}, so "
                "its curves will double back; call run.restore(), and give its counters to the Counter",
                RollbookWarning,
                stacklevel=3,
            )

    def _place(self, counts: Mapping[str, Any], ended: Columns | None) -> tuple[str, Any]:
        """The clock and step of a write. A shared `Counter` puts every component's counts in each."""
        own = f"{self.label}_steps"
        keys: tuple[str, ...]
        if self._evaluates:  # Its own steps say nothing of how far the training has come.
            clock, keys = ENV_STEP, _TRAINING_KEYS
        elif "learner" in self.label.lower():
            clock, keys = _LEARNER_CLOCK, (own, "learner_steps", "steps")
        elif ended or "actor" in self.label.lower() or own in _TRAINING_KEYS:
            clock, keys = ENV_STEP, (*_TRAINING_KEYS, own, "steps")
        else:
            clock, keys = f"{self.label}_step", (own, "steps")

        if (key := self._steps_key) is not None:
            if key in _CLOCKS:
                clock = _CLOCKS[key]
            elif self._evaluates and key in (own, "evaluator_steps"):
                clock = f"{self.label}_step"
            # Another component's count is absent until that component has taken a step.
            if key not in counts and not (self._evaluates and key in _CLOCKS):
                raise KeyError(
                    f"steps_key {key!r} is not among the {self.label}'s values: {', '.join(counts)}"
                )
            return clock, counts.get(key, 0)
        for key in keys:
            if key in counts:
                return clock, counts[key]
        if self._evaluates:  # The actors may be in other processes.
            return clock, StoredRun(LocalFolder(self.run.path)).info.last_step or 0
        if ended and ended["lengths"] is not None:
            return clock, _step_count.advance(self.run, int(ended["lengths"]))
        self._writes += 1
        return f"{self.label}_write", self._writes

    def close(self) -> None:
        """Nothing is buffered, and the other components may still be writing to the run."""


def _episode(data: Mapping[str, Any]) -> Columns | None:
    total = data.get("episode_return")
    if total is None:
        return None
    if isinstance(total, Mapping):
        returns = shared_return({name: as_array(part, name).mean() for name, part in flatten(total).items()})
    elif (parts := as_array(total, "episode_return").ravel()).size > 1:
        returns = shared_return(dict(enumerate(parts)))
    else:
        returns = {"returns": parts.item()}
    return {**returns, "lengths": data.get("episode_length")}
