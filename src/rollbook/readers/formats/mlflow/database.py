"""MLflow's SQLite store. It is opened so that nothing is written, to it or beside it."""

from __future__ import annotations

import sqlite3
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from rollbook.readers.axes import UNDECIDED
from rollbook.readers.formats.mlflow.facts import run_facts
from rollbook.readers.part import Data, curve, stamp
from rollbook.readers.plugin import FoundRun, Listing

_TABLES = {"experiments", "runs", "metrics", "params", "tags"}
_RUNS = """
    SELECT run_uuid, runs.name, status, start_time, experiments.name AS experiment,
        (SELECT max(step) FROM metrics WHERE metrics.run_uuid = runs.run_uuid) AS last_step
    FROM runs JOIN experiments USING (experiment_id)
    WHERE runs.lifecycle_stage IS NOT 'deleted' AND experiments.lifecycle_stage IS NOT 'deleted'
    ORDER BY start_time, run_uuid
"""
_POINTS = """
    SELECT key, step, value, timestamp, is_nan FROM metrics
    WHERE run_uuid = ? ORDER BY key, timestamp, step, rowid
"""


def runs_in(path: Path, files: Listing) -> Iterator[FoundRun]:
    if not _is_mlflows(path):
        return
    with _opened(path) as database:
        database.row_factory = sqlite3.Row
        every = [dict(row) for row in database.execute(_RUNS)]
        params, tags = _pairs(database, "params"), _pairs(database, "tags")
    runs = [run for run in every if run["last_step"] is not None]
    if not runs:
        raise ValueError(f"{path} holds no run with a metric")
    names = Counter(run["name"] for run in runs)
    for run in runs:
        run_id = str(run["run_uuid"])
        name = str(run["name"]) if run["name"] and names[run["name"]] == 1 else run_id
        facts = run_facts(run, run["experiment"], params[run_id], tags[run_id])
        yield FoundRun(path.with_suffix(""), [Metrics(path, run_id)], facts, name, is_folder=False)
    ids = {run["run_uuid"] for run in every}
    files.pass_over(
        (each for each in files if ids.intersection(each.parts) and "artifacts" in each.parts),
        "an artifact of an MLflow run",
    )


def _is_mlflows(path: Path) -> bool:
    """Another program's database is none of our business, even if it is damaged."""
    try:
        with _opened(path) as database:
            tables = {
                name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            }
    except ValueError:
        if "mlflow" in path.name.lower() or "mlruns" in path.name.lower():
            raise
        return False
    return tables >= _TABLES


def _write_ahead_log(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    with path.open("rb") as file:
        logs_ahead = file.read(19)[18:] == b"\2"
    # With a write-ahead log, even a reader makes that log and its index unless it is told not to.
    pending = (stamp(_write_ahead_log(path)) or (0, 0))[1]
    option = "immutable=1" if logs_ahead and not pending else "readonly_shm=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&{option}", uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            yield database
    except sqlite3.Error as error:
        raise ValueError(f"{path} cannot be read: {error}") from error


def _pairs(database: sqlite3.Connection, table: str) -> dict[str, dict[str, Any]]:
    by_run: dict[str, dict[str, Any]] = defaultdict(dict)
    for run_id, key, value in database.execute(f"SELECT run_uuid, key, value FROM {table}"):
        by_run[run_id][key] = value
    return by_run


@dataclass(frozen=True)
class Metrics:
    path: Path
    run_id: str

    @property
    def files(self) -> tuple[Path, ...]:
        return self.path, _write_ahead_log(self.path)

    def read(self, earlier: Data) -> Data:
        data = Data()
        with _opened(self.path) as database:
            for key, rows in groupby(database.execute(_POINTS, [self.run_id]), itemgetter(0)):
                steps, values, times, is_nan = np.array([row[1:] for row in rows], np.float64).T
                # MLflow stores an infinity as the largest float, and NaN as a flagged zero.
                values[abs(values) == sys.float_info.max] *= np.inf
                values[is_nan == 1] = np.nan
                if (negative := steps < 0).any():
                    data.problems.append(f"{self.path}: points of {key!r} with negative steps are left out")
                    steps[negative] = np.nan
                data.scalars.append(curve(str(key), steps, values, UNDECIDED, times / 1000))
        return data
