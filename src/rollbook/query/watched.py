"""One run under watch: a source that answers from its last look, and so costs nothing between changes."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from rollbook.model import ENV_STEP, EpisodeSeries, MetricCount, RunInfo, Series
from rollbook.query.attachments import Attachment, attachments
from rollbook.query.member import Member, Stretch, in_view
from rollbook.query.spread import problems_of
from rollbook.store.remote import BucketError, RemoteFolder, listing_once
from rollbook.store.source import StoredRun


class WatchedRun:
    def __init__(self, found: Member) -> None:
        self.found = found
        self.member = replace(found, source=self)
        self.folder = found.source.folder if isinstance(found.source, StoredRun) else None
        self.is_remote = isinstance(self.folder, RemoteFolder)
        self.failure: str | None = None
        self.attachments: list[Attachment] = []
        # How many NaN and infinities each metric has. Finding out takes a pass over all the points.
        self.nonfinite: dict[str, int] = {}
        self.last_step: int | None = None
        self.is_scanned = False
        self.scan_seconds = 0.0
        self.scanned_at = self.changed_at = -np.inf
        self.looked_at = self.pulse_at = time.monotonic()
        self._metrics: list[MetricCount] = []
        self._is_listed = False
        self._narrower: dict[frozenset[int], Member] = {}
        self._info = RunInfo(found.id, found.id, "unknown")
        with listing_once():
            self._version = found.source.version()
            self.take_pulse()
            # Another tool's files are decoded whole for the list, and may not stay in memory for a scan.
            if self.folder is None or self.is_remote:
                self.scan()
            else:
                self._list_contents()

    @property
    def info(self) -> RunInfo:
        return self._info

    @property
    def problems(self) -> list[str]:
        return [*self.found.source.problems, *filter(None, [self.failure])]

    def metrics(self) -> list[MetricCount]:
        return self._metrics

    def scalars(self, metrics: Collection[str] | None = None) -> Iterator[Series]:
        return self._read(self.found.source.scalars, metrics)

    def episodes(self, split: str | None = None) -> Iterator[EpisodeSeries]:
        # Each name with a slash is first sought among the episodes, which the list can rule out.
        splits = (count.metric for count in self._metrics if count.from_episodes)
        if split is not None and self._is_listed and not any(name.startswith(f"{split}/") for name in splits):
            return iter(())
        return self._read(self.found.source.episodes, split)

    def _read(self, read: Callable[[Any], Iterator[Stretch]], names: object) -> Iterator[Stretch]:
        with self._contained(passing=(BucketError,)):  # A lost connection must not be kept as an empty curve.
            yield from read(names)

    def version(self) -> object:
        return self._version

    def only(self, seed_indices: frozenset[int]) -> Member:
        """The same member each time, since its decoded points are kept under its own key."""
        if len(seed_indices) == len(self.info.seeds):
            return self.member
        if seed_indices not in self._narrower:
            self._narrower = {seed_indices: replace(self.member, seed_indices=seed_indices)}
        return self._narrower[seed_indices]

    def look(self) -> bool:
        """Whether its data has changed. It reads none."""
        self.looked_at = time.monotonic()
        version, self._version = self._version, self.found.source.version()
        if version == self._version:
            return False
        self.changed_at, self.is_scanned, self._is_listed, self.failure = self.looked_at, False, False, None
        if isinstance(self.found.source, StoredRun):
            with self._contained():
                self.found.source.manifest()  # It may have been resumed.
        self.take_pulse()
        return True

    def take_pulse(self) -> bool:
        """Whether its status or last sign of life has changed, as they do without any new data."""
        self.pulse_at, before = time.monotonic(), self._info
        with self._contained():
            self._info = self.found.info
        return self._info != before

    def scan(self) -> None:
        began = time.monotonic()
        if not self._is_listed:
            self._list_contents()
        nonfinite: Counter[str] = Counter()
        last_steps: dict[str, int] = {}
        # A scan of a bucket would download all of it.
        for name, stretch, values in () if self.is_remote else self._columns():
            nonfinite[self.member.rename(name)] += len(values) - int(np.count_nonzero(np.isfinite(values)))
            if len(stretch.step):
                last_steps[stretch.clock] = max(last_steps.get(stretch.clock, 0), int(stretch.step.max()))
        self.nonfinite, self.last_step = dict(+nonfinite), last_steps.get(ENV_STEP)
        self.is_scanned, self.scanned_at = True, time.monotonic()
        self.scan_seconds = self.scanned_at - began

    def _columns(self) -> Iterator[tuple[str, Series | EpisodeSeries, np.ndarray]]:
        for series in map(in_view, self.scalars()):
            yield series.metric, series, series.value
        # In an episode's other columns, NaN means that the value is unknown.
        for episodes in map(in_view, self.episodes()):
            yield f"{episodes.split}/return", episodes, episodes.columns["return"]

    def _list_contents(self) -> None:
        self._is_listed = True
        with self._contained():
            found = self.found.source.metrics(), attachments(self.found)
            problems_of(self.found)
            self._metrics, self.attachments = found

    @contextmanager
    def _contained(self, passing: tuple[type[Exception], ...] = ()) -> Iterator[None]:
        """Sources report the damage that they foresee. Whatever else goes wrong must spare the other runs."""
        try:
            yield
            problems_of(self.found)
        except passing:
            raise
        except Exception as error:
            if isinstance(error, BucketError):
                self._version = None  # The next look starts afresh.
            self.failure = f"{self.found.id} cannot be read: {type(error).__name__}: {error}"
