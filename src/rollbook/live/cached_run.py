"""One run under watch: a source that answers from its last look, and so costs nothing between changes."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from rollbook.core.model import (
    OWN_FORMAT,
    Attachment,
    EpisodeSeries,
    MetricCount,
    RunDetails,
    RunInfo,
    Series,
    Source,
)
from rollbook.live.scans import Scan, scan
from rollbook.query.run_view import RunView, Stretch
from rollbook.query.wrapped_source import WrappedSource
from rollbook.store.io.s3 import BucketError, is_remote, listing_once


class CachedRun(WrappedSource):
    def __init__(self, found: RunView, ahead: Scan | None = None) -> None:
        super().__init__(found.source)
        self.found = found
        self.lock = threading.RLock()  # A source remembers how far it has read, and is not for two threads.
        self.member = replace(found, source=cast(Source, self))
        self.is_remote = is_remote(found.source.path)
        self.failure: str | None = None
        self.attached: list[Attachment] = []
        # How many NaN and infinities each metric has. Finding out takes a pass over all the points.
        self.nonfinite: dict[str, int] = {}
        self.last_step: int | None = None
        self.is_scanned = False
        self.scan_seconds = 0.0
        self.scanned_at = self.changed_at = -np.inf
        self.looked_at = self.pulse_at = time.monotonic()
        self._metrics: list[MetricCount] = []
        self._is_listed = False
        self._info = RunInfo(found.id, found.id, "unknown")
        with listing_once():
            self._version = found.source.version()
            self.take_pulse()
            # Another tool's files are decoded whole for the list, and may not stay in memory for a scan.
            if self.info.format != OWN_FORMAT or self.is_remote:
                self.scan(ahead)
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
            with self.lock:
                stretches = iter(read(names))
            yield from iter(partial(self._next, stretches), None)

    def _next(self, stretches: Iterator[Stretch]) -> Stretch | None:
        with self.lock:
            return next(stretches, None)

    def version(self) -> object:
        return self._version

    def details(self) -> RunDetails:
        with self.lock:
            return self.inner.details()

    def look(self) -> bool:
        """Whether its data has changed. It reads none."""
        self.looked_at = time.monotonic()
        with self.lock:
            version, self._version = self._version, self.found.source.version()
        if version == self._version:
            return False
        self.changed_at, self.is_scanned, self._is_listed, self.failure = self.looked_at, False, False, None
        with self.lock, self._contained():
            self.inner.refresh()
        self.take_pulse()
        return True

    def take_pulse(self) -> bool:
        """Whether its status or last sign of life has changed, as they do without any new data."""
        self.pulse_at, before = time.monotonic(), self._info
        with self.lock, self._contained():
            self._info = self.found.info
        return self._info != before

    def scan(self, ahead: Scan | None = None) -> None:
        """`ahead` is a scan that was made elsewhere. It counts if the run has not changed since."""
        began = time.monotonic()
        if not self._is_listed:
            self._list_contents()
        if not self.is_remote:  # A scan of a bucket would download all of it.
            _, self.nonfinite, self.last_step = (
                ahead if ahead and ahead.version == self._version else scan(self.member)
            )
        self.is_scanned, self.scanned_at = True, time.monotonic()
        self.scan_seconds = self.scanned_at - began

    def _list_contents(self) -> None:
        self._is_listed = True
        with self.lock, self._contained():
            self._metrics, self.attached = self.inner.metrics(), self.inner.attachments()

    @contextmanager
    def _contained(self, passing: tuple[type[Exception], ...] = ()) -> Iterator[None]:
        """Sources report the damage that they foresee. Whatever else goes wrong must spare the other runs."""
        try:
            yield
        except passing:
            raise
        except Exception as error:
            if isinstance(error, BucketError):
                self._version = None  # The next look starts afresh.
            self.failure = f"{self.found.id} cannot be read: {type(error).__name__}: {error}"
