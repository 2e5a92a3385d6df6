"""The runs that the page shows, and what has changed in them since the page last asked."""

from __future__ import annotations

import secrets
import threading
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from rollbook.analysis import loading as sources
from rollbook.analysis import matching as selection
from rollbook.board import payloads
from rollbook.board.api.colours import Labelling
from rollbook.board.api.entry import Entry
from rollbook.board.api.run_table import RunTable
from rollbook.core import findings
from rollbook.live.diagnoses import Diagnoses
from rollbook.live.watcher import Watcher
from rollbook.query import Runs
from rollbook.query.run_view import RunView

if TYPE_CHECKING:
    import pandas as pd

_MOST_LABELLINGS = 50


class Catalog:
    """`entries` and `table` are replaced and never changed, so any thread may go through them."""

    table: RunTable  # From the first refresh on.

    def __init__(self, watch: Watcher) -> None:
        self.watch, self.study, self.diagnoses = watch, watch.study, Diagnoses(watch.study)
        self.runs = Runs([])  # Those that the study is about, under its methods' labels.
        self.published: pd.DataFrame | None = None
        self._doubts: list[findings.Finding] = []
        self.entries: dict[str, Entry] = {}
        self._launch = secrets.token_hex(4)
        self._revision = self._overview_revision = self._label_revision = 0
        self._refreshed_at = -float("inf")
        self._labellings: dict[tuple[str, ...], tuple[int, Labelling]] = {}
        self.lock = threading.RLock()

    def current(self, *, older_than: float = 1) -> tuple[dict[str, Entry], payloads.Overview]:
        with self.lock:
            if time.monotonic() - self._refreshed_at > older_than:
                self._take_in(self.watch.refresh())
                self._refreshed_at = time.monotonic()
            return self.entries, self.table.overview

    def _take_in(self, changed: set[str]) -> None:
        is_first = self._refreshed_at == -float("inf")
        if not changed and not is_first:
            return
        self._revision += 1
        before, entries = self.entries, {}
        for view in self._choose():
            if view.id not in entries:
                known = None if view.id in changed else before.get(view.id)
                is_same = known is not None and known.labels == view.labels
                entries[view.id] = (
                    before[view.id] if is_same else Entry.of(self.watch.runs[view.id], view, self._revision)
                )
        self.entries = entries
        pairs = [(before[id], entry) for id, entry in entries.items() if before.get(id, entry) is not entry]
        if any(old.info.status != new.info.status or old.run is not new.run for old, new in pairs):
            self._label_revision = self._revision
        if is_first or before.keys() != entries.keys() or any(old.traits != new.traits for old, new in pairs):
            self.table = RunTable(self.study, self.watch.paths, self.runs, list(entries.values()))
            self._overview_revision = self._revision

    def _choose(self) -> list[RunView]:
        """A method that has no run yet is a finding here, as its runs may be about to start."""
        study, scores = self.study, self.watch.scores
        if "{env}" in (study.metric or ""):  # Its envs are tasks within the runs.
            study = replace(study, envs=())
        runs = Runs([run.member for run in self.watch.runs.values()])
        with findings.collect() as self._doubts:
            if study.sources or study.envs:  # Otherwise the search has joined the envs' spellings.
                runs, scores, joined = sources.with_envs_joined(sources.Opened(runs, scores), study.envs)
                findings.pass_on(joined)
            try:
                self.runs = selection.chosen_runs(study, runs)
            except KeyError as error:
                self.runs = Runs([])
                findings.add("unmatched", error.args[0])
            for message in selection.unmatched(study, runs, scores):
                findings.add("unmatched", message)
        self.published = (
            None if scores is None else selection.chosen_rows(self.study, scores, beside_runs=True)
        )
        return self.runs.members

    def labelling(self, by: tuple[str, ...]) -> Labelling:
        """That of the current `entries`. Hold the `lock` to get both of one moment."""
        revision = max(self._overview_revision, self._label_revision)
        made, known = self._labellings.pop(by, (-1, None))
        if known is None or made != revision:
            published = [] if self.published is None else list(self.published["algo"])
            known = Labelling(self.study, by, self.runs, published, known)
        self._labellings = dict([*self._labellings.items(), (by, (revision, known))][-_MOST_LABELLINGS:])
        return known

    def entry(self, key: str) -> Entry:
        entries, _ = self.current()
        found = entries.get(key) or next((one for one in entries.values() if one.key == key), None)
        if found is None:
            raise KeyError(f"there is no run {key[:200]!r}")
        return found

    def changes(self, since: str | None) -> payloads.Changes:
        """Only the rows that changed, if `since` is a mark that this launch gave and the overview stands."""
        with self.lock:
            self.current(older_than=0.2)
            if since is not None:  # The first answer need not wait for the search for NaN.
                self._take_in(self.watch.scan_some())
            launch, _, digits = (since or "").partition("-")
            known = int(digits) if launch == self._launch and digits.isdecimal() and len(digits) < 19 else -1
            is_whole = known < self._overview_revision
            runs = [entry.run for entry in self.entries.values()]
            problems = (
                findings.Finding("unreadable", (run.found.id,), text) for run in runs for text in run.problems
            )
            findings.pass_on([*self.watch.findings, *self._doubts, *problems][:200])
            return {
                "mark": f"{self._launch}-{self._revision}",
                "now": time.time(),
                "overview": self.table.overview if is_whole else None,
                "rows": [
                    self.table.row(one) for one in self.entries.values() if is_whole or one.revision > known
                ],
                "unscanned": sum(run.scanned_at < 0 for run in runs),
            }
