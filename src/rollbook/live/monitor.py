"""Keeps a study's runs and their diagnosis up to date, for the board and for `watch`."""

from __future__ import annotations

import time

from rollbook.analysis.diagnosis import Diagnosis, Objective, diagnose
from rollbook.analysis.loading import Opened
from rollbook.analysis.matching import whole_runs
from rollbook.core.findings import Finding, finding
from rollbook.core.text import some_of
from rollbook.live.states import RunState, states_of
from rollbook.live.watcher import Watcher
from rollbook.query import Runs

_ROUND_SECONDS = 0.3
# Runs that keep growing are examined again and again, and get at most a tenth of the time.
_REST_FACTOR = 9
# A job stalls without any change in its data.
_RECHECK_SECONDS = 30


class Monitor:
    """Its attributes are replaced and never changed. `diagnose_some` may have a thread of its own.

    The `objective` is what the diagnosis holds the runs to, and by default the study's.
    """

    def __init__(self, watcher: Watcher, objective: Objective | None = None) -> None:
        self.watcher, self._objective = watcher, objective
        self.opened = Opened(Runs([]))  # All that is under the study's paths.
        self.runs = Runs([])  # Those that the study is about, under its methods' labels.
        self._found: list[Finding] = []
        self.diagnosis = self._stated = Diagnosis()
        self.states: dict[str, RunState] = {}
        self._local = self._diagnosed = self.runs
        self._diagnosed_at = self._rested_at = -float("inf")

    @property
    def findings(self) -> tuple[Finding, ...]:
        runs = self.watcher.runs.values()
        return (
            *self._found,
            *(found for run in runs if run.found.id in self.states for found in run.findings),
        )

    @property
    def unexamined(self) -> int:
        """The number of runs whose `states` have no diagnosis at all yet."""
        return max(len({view.id for view in self._local.members}) - len(self._stated.examinations), 0)

    @property
    def is_behind(self) -> bool:
        """Whether some run has changed since it was examined."""
        return self._local is not self._diagnosed or self.diagnosis.waiting > 0

    def refresh(self) -> set[str]:
        """Returns the ids of the runs that came, went or changed, in their data or in their state."""
        changed, diagnosis, before = self.watcher.refresh(), self.diagnosis, self.states
        if self.watcher.opened is not self.opened:
            self._choose()
        elif diagnosis is self._stated:
            return changed
        earlier = self._stated.examinations
        changed |= {id for id, own in diagnosis.examinations.items() if own is not earlier.get(id)}
        self._stated, self.states = diagnosis, states_of((view.info for view in self.runs.members), diagnosis)
        return changed | {id for id in before | self.states if before.get(id) != self.states.get(id)}

    def _choose(self) -> None:
        self.opened, found = self.watcher.opened, list(self.watcher.opened.findings)
        try:
            self.runs = whole_runs(self.watcher.study, self.opened.runs, found)
        except KeyError as error:  # The runs with that key may be about to start.
            self.runs = Runs([])
            found.append(finding("unmatched", error.args[0]))
        # Examining a run in a bucket would download all of it.
        remote = {id for id, run in self.watcher.runs.items() if run.is_remote}
        self._local = self.runs.of([view for view in self.runs.members if view.id not in remote])
        if ids := sorted(remote):
            message = f"Runs in a bucket are left to `rollbook diagnose`: {some_of(ids)}"
            found.append(finding("not-diagnosed", message, ids))
        self._found = found

    def diagnose_some(self) -> None:
        """Spends a moment on the runs that are new or have changed. The next `refresh` has the result."""
        began, runs = time.monotonic(), self._local
        is_due = self.is_behind or began > self._diagnosed_at + _RECHECK_SECONDS
        if is_due and (self.unexamined or began > self._rested_at):
            objective = self._objective or Objective.of(self.watcher.study)
            self.diagnosis = diagnose(
                runs, objective=objective, earlier=self.diagnosis, seconds=_ROUND_SECONDS
            )
            self._diagnosed, self._diagnosed_at = runs, time.monotonic()
            self._rested_at = self._diagnosed_at + _REST_FACTOR * (self._diagnosed_at - began)
