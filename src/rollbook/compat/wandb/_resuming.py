"""What a job that resumes an id does to the earlier points. Only its logging can tell."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from rollbook.compat.wandb._inert import say_once
from rollbook.core import conventions
from rollbook.record import Run, hooks

_EVALUATION = re.compile(r"(^|[/_.])(eval|test|val(id|_|/))", re.IGNORECASE)

Curve = tuple[str, str]  # A name and its clock.


class Resumption:
    """A job that trains takes the run over, and replaces each curve from where it logs it again.

    Any other job, such as one that scores old checkpoints, replaces only the points that it logs again.
    """

    def __init__(self, run: Run, steps: dict[Curve, np.ndarray]) -> None:
        """`steps` has the steps so far of each curve."""
        self._run, self._steps = run, steps
        self.names = {name for name, _ in steps}  # Those that it still has to be told of.
        measured = {curve: len(own) for curve, own in steps.items() if not conventions.is_counter(curve[0])}
        training = {curve: size for curve, size in measured.items() if not _EVALUATION.search(curve[0])}
        # The curves that show the training to go on, each with its number of points.
        self._signs = Counter(training or ({} if run.previous_status == "finished" else measured))
        self._one_sign_is_enough = bool(training) and run.previous_status not in ("finished", "running")
        self._first_steps: dict[Curve, int] = {}
        self._has_advanced = self._is_training = False

    def before_logging(self, names: Iterable[str], step: int, clock: str) -> None:
        again = [name for name in names if (name, clock) in self._steps]
        for curve in ((name, clock) for name in again):
            first = self._first_steps.setdefault(curve, step)
            self._has_advanced |= curve in self._signs and step > first
        if again and not self._is_training and self._shows_training():
            self._is_training = True
            hooks.take_over(self._run)
        if self._is_training and self._first_steps:
            self._cut_curves()
        elif repeated := [name for name in again if step in self._steps[name, clock]]:
            hooks.supersede_points(self._run, {name: {clock: step} for name in repeated})

    def _shows_training(self) -> bool:
        points = sum(self._signs[curve] for curve in self._first_steps)
        if self._one_sign_is_enough:
            return points > 0
        return self._has_advanced and 2 * points > self._signs.total()

    def _cut_curves(self) -> None:
        cuts: dict[str, dict[str, int]] = {}
        while self._first_steps:
            (name, clock), step = self._first_steps.popitem()
            cuts.setdefault(name, {})[clock] = step  # A job that lingers may have got there since.
            if self._steps.pop((name, clock))[-1] >= step:
                say_once(
                    "resume",
                    f"the resumed run logs {name!r} from step {step} again; what the earlier attempt "
                    "recorded from there on is superseded, as for any other name that goes back",
                )
        self.names = {name for name, _ in self._steps}
        hooks.supersede(self._run, cuts, earlier_jobs_only=True)
