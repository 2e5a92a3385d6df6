"""Another tool's run as the query layer sees it."""

from __future__ import annotations

import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from rollbook.cache import decoded
from rollbook.model import EpisodeSeries, MetricCount, RunInfo, Series
from rollbook.readers import mirrors
from rollbook.readers.describe import describe
from rollbook.readers.events import Events
from rollbook.readers.grouping import Grouping, RunFiles, may_join_later
from rollbook.readers.part import Data, Part, stamp
from rollbook.readers.rows.cells import find, whole
from rollbook.readers.sb3 import Sb3Episodes
from rollbook.readers.search import Search


class ForeignRun:
    def __init__(self, files: RunFiles, search: Search) -> None:
        self.problems: list[str] = []
        self._files, self._search = files, search
        self._info = describe(files, search, self.problems)
        self._config_problems = list(self.problems)
        self._seen = set(files.data_files)
        # Names the run's entry in the cache, also in another process that gets a pickled copy.
        self._token = secrets.token_hex(8)

    @property
    def info(self) -> RunInfo:
        changes = [found[2] / 1e9 for path in self._files.data_files if (found := stamp(path))]
        return replace(self._info, last_seen=max(changes, default=None))

    def relabel(self, info: RunInfo) -> None:
        self._info = info

    def metrics(self) -> list[MetricCount]:
        data = self._data()
        counts = [MetricCount(series.metric, series.clock, _in_view(series)) for series in data.scalars]
        for each in data.episodes:
            counts += [
                MetricCount(f"{each.split}/{name}", each.clock, _in_view(each), True) for name in each.columns
            ]
        return sorted(count for count in counts if count.points)

    def scalars(self, metrics: Collection[str] | None = None) -> Iterator[Series]:
        return (series for series in self._data().scalars if metrics is None or series.metric in metrics)

    def episodes(self, split: str | None = None) -> Iterator[EpisodeSeries]:
        return (each for each in self._data().episodes if split in (None, each.split) and len(each.step))

    def version(self) -> object:
        self._look_for_new_files()
        return tuple((str(path), stamp(path)) for path in self._files.data_files)

    def _look_for_new_files(self) -> None:
        """A resumed job starts a new event file, and evaluations begin some way into a run."""
        run = self._files
        if self._search.one_file or not run.is_folder:
            return
        listed: list[Path] = []
        if self._info.format == "memorax":
            listed += run.place.rglob("*.csv")
        for folder in {run.place, run.place / "eval", *(path.parent for path in run.data_files)}:
            with suppress(OSError):
                listed += (folder / name for name in os.listdir(folder) if not name.startswith("."))
        if new := {path for path in listed if path not in self._seen and may_join_later(path)}:
            # An empty table says nothing yet about which run it belongs to.
            self._seen |= {path for path in new if (found := stamp(path)) and found[1]}
            grouping = Grouping(self._search, {*run.data_files, *run.configs, *new})
            self._files = grouping.runs.get((run.place, run.name), run)

    def _parts(self) -> list[Part]:
        """Where two hold the same points, the earlier one's are used."""
        run, config = self._files, self._info.config
        planned = whole(config.get(find(config, ("n_timesteps", "total_timesteps")) or ""))
        episodes = Sb3Episodes(tuple(run.monitors), tuple(run.eval_monitors), tuple(run.evaluations), planned)
        parts: list[Part] = [Events(tuple(run.events), run.branches), *run.tables, episodes]
        return [part for part in parts if part.files]

    def _data(self) -> Data:
        version = self.version()
        known, data = decoded.get(self._token) or (None, Data())
        if known != version:
            data = Data(progress=dict(data.progress))
            for part in self._parts():
                try:
                    mirrors.add(data, part.read(data), part.files[0])
                except (OSError, ValueError) as error:
                    data.problems.append(str(error))
            decoded.put(self._token, (version, data), data.nbytes)
        # As they are now: the partial record at the end of a live file is whole a moment later.
        self.problems = list(dict.fromkeys(self._config_problems + data.problems))
        return data


def _in_view(series: Series | EpisodeSeries) -> int:
    return len(series.step) - (0 if series.superseded is None else int(np.count_nonzero(series.superseded)))
