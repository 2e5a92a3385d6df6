"""Runs cut down to some metrics, in one Parquet file that says nothing of where they came from."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict
from typing import IO, Any

import numpy as np

from rollbook.core.model import Ancestor, EpisodeSeries, MetricCount, RunDetails, RunInfo, Series, Source
from rollbook.core.rollouts import FILE, PROMPT_ID, is_code, unnamed_id
from rollbook.query.run_view import RunView

SUFFIX = ".points.parquet"
_INDEX = b"rollbook.packed"
_VERSION = 1
# The second is of a run whose unknown status may hide an early end.
FORMAT, UNSURE_FORMAT = "supplement", "supplement (unsure end)"


def write(file: IO[bytes], runs: Iterable[tuple[RunInfo, Iterable[tuple[Series, bool]]]]) -> None:
    """Each stretch comes with whether it is a column of episodes, and becomes a row group."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    labels = [("run", pa.string()), ("algo", pa.string()), ("env", pa.string()), ("seed", pa.int64())]
    numbers = [("step", pa.int64()), ("time", pa.float64()), ("value", pa.float64())]
    schema = pa.schema([*labels, ("metric", pa.string()), *numbers])
    index = []
    with pq.ParquetWriter(file, schema, compression="zstd", write_statistics=False) as writer:
        for info, stretches in runs:
            listed = []
            for one, from_episodes in stretches:
                size = len(one.step)
                same = [info.id, info.algo, info.env, info.seeds[one.seed_index], one.metric]
                columns = [
                    pa.repeat(pa.scalar(value, kind), size)
                    for value, kind in zip(same, schema.types, strict=False)
                ]
                writer.write_table(pa.table([*columns, one.step, one.time, one.value], schema=schema), size)
                listed.append([one.metric, one.clock, size, from_episodes, one.seed_index])
            index.append({"info": asdict(info), "stretches": listed})
        writer.add_key_value_metadata({_INDEX: json.dumps({"version": _VERSION, "runs": index})})


def read(path: str) -> list[RunView]:
    import pyarrow.parquet as pq

    index = json.loads((pq.read_metadata(path).metadata or {}).get(_INDEX, "{}"))
    if index.get("version") != _VERSION:
        raise ValueError(f"{path} is not a supplement that this release of rollbook can read")
    views, first = [], 0
    for run in index["runs"]:
        known: dict[str, Any] = {
            key: value for key, value in run["info"].items() if key in RunInfo.__dataclass_fields__
        }
        known = {key: tuple(value) if isinstance(value, list) else value for key, value in known.items()}
        known["path"] = os.path.abspath(path)
        lineage = known.get("lineage", ())
        known["lineage"] = tuple(Ancestor(run, uid, step, tuple(seeds)) for run, uid, step, seeds in lineage)
        info = RunInfo(**known)
        views.append(RunView(_PackedRun(info, list(enumerate(run["stretches"], first))), info.id))
        first += len(run["stretches"])
    return views


class _PackedRun(Source):
    def __init__(self, info: RunInfo, stretches: list[tuple[int, list[Any]]]) -> None:
        self.problems = []
        self._info, self._stretches = info, stretches

    @property
    def info(self) -> RunInfo:
        return self._info

    @property
    def path(self) -> str:
        return self._info.path

    def identity(self) -> tuple[str, ...]:
        return self.path, self._info.id, repr(self._info), repr(self._stretches[:1])

    def version(self) -> object:
        return None

    def metrics(self) -> list[MetricCount]:
        return [MetricCount(*about[:4]) for _, about in self._stretches if not is_code(about[0])]

    def details(self) -> RunDetails:
        return RunDetails({"git": {"commit": self._info.origins.get("code")}})

    def rollout_splits(self) -> list[str]:
        return sorted({about[0].partition("/")[0] for _, about in self._stretches if is_code(about[0])})

    def rollout_values(self, column: str, codes: np.ndarray, files: np.ndarray) -> np.ndarray:
        return np.fromiter(map(unnamed_id, codes.tolist()), object, len(codes))

    def _read(self, from_episodes: bool, wanted: Any) -> Iterator[Series]:
        import pyarrow.parquet as pq

        if chosen := [one for one in self._stretches if one[1][3] == from_episodes and wanted(one[1][0])]:
            with pq.ParquetFile(self.path) as file:
                for group, (metric, clock, _, _, seed_index) in chosen:
                    table = file.read_row_group(group, ["step", "time", "value"])
                    yield Series(metric, clock, seed_index, *(np.asarray(column) for column in table.columns))

    def scalars(self, metrics: Collection[str] | None = None) -> Iterator[Series]:
        return self._read(False, lambda name: metrics is None or name in metrics)

    def episodes(self, split: str | None = None) -> Iterator[EpisodeSeries]:
        """The columns of rollouts follow the ids of their prompts, and join them in one stretch."""
        found: list[EpisodeSeries] = []
        for one in self._read(True, lambda name: split in (None, name.partition("/")[0])):
            own, _, column = one.metric.partition("/")
            if column == PROMPT_ID or not (found and found[-1].codes and found[-1].split == own):
                found.append(EpisodeSeries(own, one.clock, one.seed_index, one.step, one.time, {}))
            if is_code(column):
                found[-1].codes |= {column: one.value, FILE: np.zeros(len(one.step))}
            else:
                found[-1].columns[column] = one.value
        return iter(found)
