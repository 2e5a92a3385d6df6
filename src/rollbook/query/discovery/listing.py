"""Opens a store's runs, and remembers what they are, so that only those which changed are read again."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Iterable, Iterator
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, cast

from rollbook.cache import disk as disk_cache
from rollbook.cache.shelf import Shelf
from rollbook.core.masking import known_secrets
from rollbook.core.model import Code, EpisodeSeries, MetricCount, RunInfo, Series, Source
from rollbook.query.run_view import RunView
from rollbook.query.wrapped_source import WrappedSource
from rollbook.store.format.manifest import NewerFormat
from rollbook.store.io.local import LocalFolder
from rollbook.store.liveness import SILENCE_SECONDS
from rollbook.store.reader import StoredRun


class _Listed(NamedTuple):
    info: RunInfo  # With its secrets masked.
    identity: tuple[str, ...]
    shares_folder: bool
    tracker: dict[str, str]
    code: Code | None


class Listing:
    """The runs of one `load`. Until it is closed, they answer as of the one look that found them."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._is_on = disk_cache.folder() is not None
        # What is masked in a config depends on the secrets that this process knows.
        self._shelf: Shelf[_Listed] = Shelf(("runs", known_secrets()), map(os.path.abspath, paths))
        self._runs: list[ListedRun] = []
        self._configs: dict[str, dict[str, Any]] = {}

    def open(self, folder: str, id: str | None) -> tuple[RunView, bool]:
        """Returns the run, and whether other logs may lie in its folder. It raises as `StoredRun` does."""
        stamp = disk_cache.folder_stamp(folder) if self._is_on else None
        if stamp is None or (listed := self._shelf.get((stamp, id))) is None:
            stored = StoredRun(LocalFolder(folder), id)
            view = RunView(stored, stored.id)
            if stamp is None or not _is_settled(info := view.info) or stored.problems:
                return view, stored.shares_folder
            # Seeds of one setting then share one config, in memory and on disk.
            info.config = self._configs.setdefault(repr(info.config), info.config)
            listed = _Listed(info, stored.identity(), stored.shares_folder, stored.tracker, stored.code())
            self._shelf.put((stamp, id), listed)
        self._runs.append(run := ListedRun(listed, stamp))
        config = listed.info.config
        return RunView(
            cast(Source, run), listed.info.id, masked_config=(config, config)
        ), listed.shares_folder

    def close(self, follow: bool) -> None:
        """With `follow`, each run checks from now on whether its files have changed."""
        self._shelf.save()
        for run in self._runs:
            run.follows = follow


def _is_settled(info: RunInfo) -> bool:
    """Whether only a change to its files can change its status."""
    if info.status == "crashed":
        return time.time() - (info.last_seen or 0) > SILENCE_SECONDS
    return info.status != "running"


class ListedRun(WrappedSource):
    """A stored run that is opened only when its data is needed, or when its files have changed."""

    transforms = ()

    def __init__(self, listed: _Listed, stamp: str) -> None:
        self.path, self.follows = listed.info.path, False
        self._listed, self.shares_folder, self.tracker = listed, listed.shares_folder, listed.tracker
        self._stamp: str | None = stamp

    @cached_property
    def inner(self) -> Source:  # type: ignore[override]
        try:
            return StoredRun(LocalFolder(self.path), self._listed.info.id)
        except (OSError, NewerFormat) as error:
            return _Vanished(self._listed.info, f"{self.path} cannot be read: {error}")

    def fingerprint(self) -> str | None:
        if self._stamp and self.follows and self._stamp != disk_cache.folder_stamp(self.path):
            self._stamp = None
        return self._stamp

    def as_of_now(self) -> ListedRun:
        if not (self.follows and self.fingerprint()):
            return self
        fixed = copy(self)
        fixed.follows = False
        return fixed

    @property
    def info(self) -> RunInfo:
        return self._listed.info if self.fingerprint() else self.inner.info

    @property
    def problems(self) -> list[str]:
        return self.inner.problems if "inner" in vars(self) else []

    def identity(self) -> tuple[str, ...]:
        return self._listed.identity

    def code(self) -> Code | None:
        return self._listed.code


class _Vanished(Source):
    """A run that was removed after it was listed."""

    def __init__(self, info: RunInfo, problem: str) -> None:
        self._info, self.problems = info, [problem]

    @property
    def info(self) -> RunInfo:
        return self._info

    @property
    def path(self) -> str:
        return self._info.path

    def version(self) -> object:
        return None

    def metrics(self) -> list[MetricCount]:
        return []

    def scalars(self, metrics: Collection[str] | None = None) -> Iterator[Series]:
        return iter(())

    def episodes(self, split: str | None = None) -> Iterator[EpisodeSeries]:
        return iter(())
