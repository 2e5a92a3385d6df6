"""Follows some paths as runs appear, grow and end, at a cost that does not rise with their number."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from rollbook.analysis import loading as sources
from rollbook.analysis.question import Study, study_of
from rollbook.core import findings
from rollbook.core.model import OWN_FORMAT
from rollbook.core.threads import in_threads
from rollbook.live.cached_run import CachedRun
from rollbook.live.scans import Scan, scan_ahead
from rollbook.query.run_view import RunView
from rollbook.store.io.s3 import is_remote

if TYPE_CHECKING:
    import pandas as pd

Item = TypeVar("Item")

# Active runs are looked at in every refresh. The other chores take turns, for so many seconds each.
_QUIET_RUNS_SECONDS = 0.010
_FOLDERS_SECONDS = 0.003
_PULSES_SECONDS = 0.004
_SCANS_SECONDS = 0.05
# How long a run counts as active after a change.
_ACTIVE_SECONDS = 600
# Each look at an object store is a request, and is billed.
_REMOTE_ACTIVE_SECONDS, _REMOTE_QUIET_SECONDS = 10, 120


def _take_turns(queue: deque[Item], work: Callable[[Item], object], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for _ in range(len(queue)):
        queue.rotate(-1)
        work(queue[-1])
        if time.monotonic() > deadline:
            return


def _existing(given: str) -> str:
    path = given if is_remote(given) else os.path.abspath(os.path.expanduser(given))
    if not is_remote(path) and not os.path.exists(path):
        raise FileNotFoundError(f"{given} does not exist")
    return path


def _modified(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return None


def _likeness(member: RunView) -> object:
    """Equal for a run that is found again. Another tool's run learns its labels only when it is found."""
    info = member.info
    if info.format == OWN_FORMAT:
        return member.source.identity(), info.path, member.labels
    return (
        info.path,
        info.format,
        info.variant,
        info.algo,
        info.variant,
        info.env,
        info.seeds,
        repr(info.config),
        info.tags,
        info.excluded,
    )


class Watcher:
    """It takes paths, a study or a study file, and `options` are a study's. All their runs are watched.

    Raises:
        FileNotFoundError: If a path does not exist at first.
    """

    def __init__(self, paths: Sequence[str] | Study, **options: Any) -> None:
        study = study_of(paths, **options)[0]
        self.study = replace(
            study,
            paths=list(map(_existing, study.paths)),
            sources=[replace(one, path=_existing(one.path)) for one in study.sources],
        )
        self.paths = [*self.study.paths, *(one.path for one in self.study.sources)]
        self.scores: pd.DataFrame | None = None  # Those of the study's score tables.
        self.runs: dict[str, CachedRun] = {}
        self.findings: list[findings.Finding] = []  # Those of the last search for runs.
        self._quiet: deque[CachedRun] = deque()
        self._folders: dict[str, int | None] = {}
        self._folder_turns: deque[str] = deque()
        self._folders_changed = True
        self._searched_at, self._search_seconds = -float("inf"), 0.0

    @property
    def messages(self) -> list[str]:
        return [finding.message for finding in self.findings]

    def refresh(self) -> set[str]:
        """The ids of the runs that came, went or changed in any way."""
        changed: set[str] = set()

        def look(run: CachedRun, pause: float = _REMOTE_QUIET_SECONDS) -> None:
            is_due = not run.is_remote or time.monotonic() - run.looked_at > pause
            if is_due and run.looked_at < began and run.look():
                changed.add(run.found.id)

        def take_pulse(run: CachedRun) -> None:
            pause = _REMOTE_QUIET_SECONDS if run.is_remote else 1
            if began - run.pulse_at > pause and run.take_pulse():
                changed.add(run.found.id)

        began = time.monotonic()
        for path in self.paths:
            self._look_at_folder(path)
        _take_turns(self._folder_turns, self._look_at_folder, _FOLDERS_SECONDS)
        if self._is_time_to_search():
            changed |= self._search()
        running = [run for run in self.runs.values() if run.info.status == "running"]
        for run in self.runs.values():
            if run.info.status == "running" or began - run.changed_at < _ACTIVE_SECONDS:
                look(run, _REMOTE_ACTIVE_SECONDS)
        _take_turns(self._quiet, look, _QUIET_RUNS_SECONDS)
        _take_turns(deque(sorted(running, key=lambda run: run.pulse_at)), take_pulse, _PULSES_SECONDS)
        return changed

    def scan_some(self) -> set[str]:
        """Bring a few runs' metric names and counts of NaN up to date, and give their ids."""
        now = time.monotonic()
        # A long run that is still growing gets at most a tenth of the time.
        due = [r for r in self.runs.values() if not r.is_scanned and now - r.scanned_at > 10 * r.scan_seconds]
        due.sort(key=lambda run: (run.changed_at < 0, run.scanned_at))
        _take_turns(deque(due), CachedRun.scan, _SCANS_SECONDS)
        return {run.found.id for run in due if run.is_scanned}

    def _look_at_folder(self, path: str) -> None:
        if path in self._folders and _modified(path) != self._folders[path]:
            self._folders_changed = True

    def _is_time_to_search(self) -> bool:
        waited = time.monotonic() - self._searched_at
        if self._folders_changed:
            return waited > 2 * self._search_seconds
        if any(map(is_remote, self.paths)):
            return waited > max(3 * _REMOTE_ACTIVE_SECONDS, 20 * self._search_seconds)
        # An empty file that fills changes no folder.
        return waited > max(1, 200 * self._search_seconds)

    def _search(self) -> set[str]:
        began = time.monotonic()
        self._folders_changed = False
        self._note_folders()  # First, so that a run that begins during the search is noticed afterwards.
        there = [path for path in self.paths if is_remote(path) or os.path.exists(path)]
        study = replace(
            self.study,
            paths=[path for path in self.study.paths if path in there],
            sources=[one for one in self.study.sources if one.path in there],
        )
        with findings.collect() as found:
            for path in self.paths:
                if path not in there:
                    findings.add("unreadable", f"{path} no longer exists")
            try:
                runs, self.scores, noted = sources.load_results(study, runs_to_come=True)
                findings.pass_on(noted)
                members = runs.members
            except (ValueError, OSError) as error:
                # An OSError is most likely the network, so what is known is kept.
                members = [run.found for run in self.runs.values() if isinstance(error, OSError)]
                findings.add("unreadable", str(error))
            self._search_seconds = time.monotonic() - began
            before = self.runs
            each = in_threads if any(map(is_remote, self.paths)) else map
            ahead = scan_ahead(
                [one for one in members if one.id not in before and one.info.format != OWN_FORMAT]
            )
            self.runs = {run.found.id: run for run in each(partial(self._watched, ahead), members)}
        self.findings = found
        for folder in self._closed_folders():
            self._folders.pop(folder, None)
        self._folder_turns = deque(self._folders)
        self._quiet = deque(sorted(self.runs.values(), key=lambda run: run.looked_at))
        self._searched_at = time.monotonic()
        return {id for id in before.keys() | self.runs.keys() if before.get(id) is not self.runs.get(id)}

    def _watched(self, ahead: dict[str, Scan | None], member: RunView) -> CachedRun:
        """The one from before, if there is one: it remembers how far it has read."""
        known = self.runs.get(member.id)
        return (
            known
            if known and _likeness(known.found) == _likeness(member)
            else CachedRun(member, ahead.get(member.id))
        )

    def _closed_folders(self) -> set[str]:
        """Those in which no further run can appear."""
        return {folder for run in self.runs.values() if (folder := run.found.source.closed_folder())}

    def _note_folders(self) -> None:
        self._folders = {}
        closed = self._closed_folders()
        pending = [path for path in self.paths if not is_remote(path)]
        while pending:
            folder = pending.pop()
            if folder not in closed:
                self._folders[folder] = _modified(folder)
                with suppress(OSError), os.scandir(folder) as listing:
                    pending += (
                        e.path for e in listing if e.name[0] != "." and e.is_dir(follow_symlinks=False)
                    )
