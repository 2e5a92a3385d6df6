"""The faults of the runs under watch, found a little at a time."""

from __future__ import annotations

import time
from collections.abc import Mapping

from rollbook.analysis import diagnosis
from rollbook.analysis.study.settings import Settings
from rollbook.live.cached_run import CachedRun

_ROUND_SECONDS = 0.3
# Runs that keep growing are examined again and again, and get at most a tenth of the time.
_REST_FACTOR = 9


class Diagnoses:
    """It is for one thread. Runs in a bucket are passed over, as examining one would download all of it."""

    def __init__(self, study: Settings) -> None:
        self._objective = diagnosis.Objective.of(study)
        self.faults: list[diagnosis.Fault] = []
        self._examined: dict[str, tuple[object, diagnosis.Examination]] = {}
        self._rested_at = -float("inf")

    def update(self, runs: Mapping[str, CachedRun]) -> int:
        """Brings `faults` nearer to the present, and gives the number of runs that it has yet to look at."""
        states = {id: (run, run.version(), run.info.status) for id, run in runs.items() if not run.is_remote}
        known = self._examined = {id: own for id, own in self._examined.items() if id in states}
        # Each examination goes to the back, so the new runs come first and then those that waited longest.
        due = [id for id in states if id not in known] + [id for id in known if known[id][0] != states[id]]
        began = time.monotonic()
        if began < self._rested_at and len(known) == len(states):
            return len(due)
        due.reverse()
        while due and time.monotonic() < began + _ROUND_SECONDS:
            known.pop(id := due.pop(), None)
            known[id] = states[id], diagnosis.examine(runs[id].member, objective=self._objective)
        self.faults = diagnosis.conclude((runs[id].info, known[id][1]) for id in states if id in known)
        self._rested_at = time.monotonic() + _REST_FACTOR * (time.monotonic() - began)
        return len(due)
