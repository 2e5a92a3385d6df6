"""Each run's reductions, kept on disk for as long as the run does not change."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

from rollbook.cache import disk as disk_cache
from rollbook.core.findings import Finding, deliver
from rollbook.query.executor import Executor, Outcome
from rollbook.query.run_view import RunView

Result = TypeVar("Result")

# So that one run which grows does not have all the others' results written again.
_RUNS_PER_ENTRY = 5_000
_FEWEST_OTHERS = 200


class Recall:
    """The runs of one query. Their fingerprints are taken first: a run that changes while it is read never
    has its old one again, so what is kept under that is never found."""

    def __init__(
        self, views: Sequence[RunView], executor: Executor, found: list[Finding] | None = None
    ) -> None:
        self.views, self.executor, self._found = views, executor, found
        # Whoever names a cluster gets its answer, and its workers may have other code than this process.
        is_on = executor.client is None and disk_cache.folder() is not None
        self._fingerprints = [view.fingerprint() if is_on else None for view in views]

    def map(self, label: str, work: partial[Result], details: Sequence[object] | None = None) -> list[Result]:
        """`work(view)` for each view. `details` has, for each, whatever else its result depends on."""

        def compute(numbers: list[int]) -> Iterable[Outcome[Result]]:
            return self.executor.outcomes(label, work, [self.views[number] for number in numbers])

        keys = dict(enumerate(details or [None] * len(self.views)))
        return list(self.results(work, keys, compute).values())

    def results(
        self,
        question: partial[Any],
        details: dict[int, Any],
        compute: Callable[[list[int]], Iterable[Outcome[Result]]],
    ) -> dict[int, Result]:
        """For the views whose numbers `details` has. `compute` is given those whose result is not known.

        A result that came with a finding is not kept, so damage is met and reported afresh each time.
        """
        name = question.func.__module__, question.func.__qualname__, question.args, question.keywords
        found: dict[int, Result] = {}
        shelves = []
        for place, numbers in self._by_place(details).items():
            entry = disk_cache.Entry((name, place))
            (known,) = entry.read() or [{}]
            keys = {number: (self._fingerprints[number], details[number]) for number in numbers}
            found |= {number: known[key] for number, key in keys.items() if key in known}
            if new := [number for number in numbers if number not in found]:
                shelves.append((entry, known, keys, new))

        missing = [number for number in details if number not in found]
        sound, problems = set(), []
        for number, outcome in zip(missing, compute(missing) if missing else (), strict=True):
            found[number] = outcome.result
            problems += outcome.findings
            if not outcome.findings:
                sound.add(number)
        deliver(problems, self._found)
        for entry, known, keys, new in shelves:
            if sound.intersection(new):
                asked = {
                    key: found[number] for number, key in keys.items() if key in known or number in sound
                }
                # Those of other selections of the runs stay for a while, and outdated ones drop out in time.
                others = [(key, value) for key, value in known.items() if key not in asked]
                room = max(len(known) - len(new), len(asked), _FEWEST_OTHERS)
                entry.write([dict(others[-room:]) | asked])
        return {number: found[number] for number in details}

    def _by_place(self, numbers: Iterable[int]) -> dict[tuple[str, int], list[int]]:
        """An entry for each folder of runs is much cheaper than one for each run."""
        folders = defaultdict(list)
        for number in numbers:
            if self._fingerprints[number] is not None:
                folders[os.path.dirname(self.views[number].source.path)].append(number)
        return {
            (folder, start): own[start : start + _RUNS_PER_ENTRY]
            for folder, own in folders.items()
            for start in range(0, len(own), _RUNS_PER_ENTRY)
        }
