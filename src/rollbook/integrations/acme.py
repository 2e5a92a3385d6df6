"""Acme: a logger for actors, learners and evaluators. It imports nothing from Acme."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

from rollbook.core.model import ENV_STEP, RollbookWarning
from rollbook.integrations import _step_count
from rollbook.integrations._common import Columns, shared_return, single_seed, sort_values
from rollbook.record import Run, limits
from rollbook.record.values import as_array, flatten
from rollbook.store.reader import StoredRun

__all__ = ["RollbookLogger"]

_TRAINING_KEYS = ("actor_steps", "train_steps")
_LEARNER_CLOCK = "gradient_step"
_CLOCKS = {"learner_steps": _LEARNER_CLOCK, **dict.fromkeys(_TRAINING_KEYS, ENV_STEP)}


class RollbookLogger:
    """Has Acme's `write` and `close`. It can be pickled, and each process then writes to the same run.

    Values are named `<label>/<key>`. The label decides the clock, and which of a write's counts is the step:

    - It contains `eval` or the word `test`: `env_step`, from `actor_steps` or `train_steps`, or else the
      run's furthest step. Episodes are of the split `eval`. An evaluator's own count goes on the clock
      `<label>_step`, since it does not tell how far the training has come.
    - It contains `learner`: `gradient_step`, from `<label>_steps`, `learner_steps` or `steps`.
    - It contains `actor`, or the component writes episodes: `env_step`, from `actor_steps`, `train_steps`,
      `<label>_steps` or `steps`, or else the sum of the episodes' lengths. Episodes are of the split `train`.
    - Any other: `<label>_step`, from `<label>_steps` or `steps`.

    Writes with no step are numbered on the clock `<label>_write`, from 1 again after a resume. Several actors
    need a shared parent `Counter`, or each counts only its own steps; an actor that counts from behind a
    resumed run gives a warning. A `TimeFilter` in front of the logger drops episodes. For rewards in several
    parts, the return is their mean, and each part is an extra named `return_<part>`.

    Args:
        run: A run with one seed.
        label: The component's name.
        steps_key: Another count to record at, such as "learner_steps" for an offline agent's evaluator.

    Raises:
        ValueError: The run has a seed axis.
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
            return clock, StoredRun.at(self.run.path).info.last_step or 0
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
