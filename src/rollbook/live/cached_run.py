"""One run under watch: a source that answers from its last look, and so costs nothing between changes."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, cast

from rollbook.core.findings import Finding, finding
from rollbook.core.model import (
    Attachment,
    EpisodeSeries,
    MetricCount,
    RunDetails,
    RunInfo,
    Series,
    Source,
)
from rollbook.query.run_view import RunView, Stretch
from rollbook.query.wrapped_source import WrappedSource
from rollbook.store.io.s3 import BucketError, is_remote, listing_once


class CachedRun(WrappedSource):
    problems = ()  # They are in `findings`, so that no query warns of them again at every refresh.

    def __init__(self, found: RunView) -> None:
        super().__init__(found.source)
        self.found = found
        self.lock = threading.RLock()  # A source remembers how far it has read, and is not for two threads.
        self.member = replace(found, source=cast(Source, self))
        self.is_remote = is_remote(found.source.path)
        self.failure: str | None = None
        self.attached: list[Attachment] = []
        self.is_listed = False  # Whether its metrics and attachments are those of its present data.
        self.listing_seconds = 0.0
        self.listed_at = self.changed_at = -float("inf")
        self.looked_at = self.pulse_at = time.monotonic()
        self._metrics: list[MetricCount] = []
        self._splits: tuple[object, list[str]] | None = None  # With the version that they are of.
        self._info = RunInfo(found.id, found.id, "unknown")
        with listing_once():
            self._version = found.source.version()
            self.take_pulse()
            self.list_contents()

    @property
    def info(self) -> RunInfo:
        return self._info

    @property
    def findings(self) -> list[Finding]:
        problems = [*self.found.source.problems, *filter(None, [self.failure])]
        return [finding("unreadable", problem, [self.found.id]) for problem in problems]

    def metrics(self) -> list[MetricCount]:
        return self._metrics

    def scalars(self, metrics: Collection[str] | None = None) -> Iterator[Series]:
        return self._read(self.found.source.scalars, metrics)

    def episodes(self, split: str | None = None) -> Iterator[EpisodeSeries]:
        # Each name with a slash is first sought among the episodes, which the list can rule out.
        splits = (count.metric for count in self._metrics if count.from_episodes)
        if split is not None and self.is_listed and not any(name.startswith(f"{split}/") for name in splits):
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

    def rollout_splits(self) -> list[str]:
        with self.lock:
            if self._splits is None or self._splits[0] != self._version:
                self._splits = self._version, self.inner.rollout_splits()
            return self._splits[1]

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
        self.changed_at, self.is_listed, self.failure = self.looked_at, False, None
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

    def list_contents(self) -> None:
        began, self.is_listed = time.monotonic(), True
        with self.lock, self._contained():
            self._metrics, self.attached = self.inner.metrics(), self.inner.attachments()
        self.listed_at = time.monotonic()
        self.listing_seconds = self.listed_at - began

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
