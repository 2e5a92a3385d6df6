"""`rollbook import`: other tools' runs into a store.

Each pass compares a source with what the store holds of it, and writes the difference. No record of
progress is kept that a kill could leave wrong: the next pass finds what is still missing.
"""

from __future__ import annotations

import hashlib
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rollbook.model import ENV_STEP, RunInfo
from rollbook.query import Runs
from rollbook.query.member import Member
from rollbook.query.spread import warn
from rollbook.store import history, lifecycle, manifest
from rollbook.store.folder import LocalFolder
from rollbook.store.layouts import NO_STEP, Layout
from rollbook.store.notes import NoteBook
from rollbook.store.sealing import seal_run
from rollbook.store.source import StoredRun
from rollbook.store.writer import Writer
from rollbook.transfer.differences import Change, Stream, Track, change, tracks

_RECORD_ROWS = 65_536
_NAME_BYTES = 180


@dataclass
class Imported:
    new_runs: int = 0
    updated_runs: int = 0
    unchanged_runs: int = 0
    points: int = 0
    episodes: int = 0


def import_runs(runs: Runs, store: str | os.PathLike[str]) -> Imported:
    """Runs that are rollbook's own are passed over."""
    foreign = [member for member in runs.members if not isinstance(member.source, StoredRun)]
    if not foreign:
        raise ValueError("these are rollbook runs already; `rollbook sync` copies them to another store")
    importer = _Importer(Path(store).expanduser())
    for _ in runs.spread.map("Importing", importer.add, foreign):
        pass
    return importer.result


class _Importer:
    def __init__(self, store: Path) -> None:
        store.mkdir(parents=True, exist_ok=True)
        self.result = Imported()
        self._store = store
        self._known: dict[str, Path] = {}
        for folder in sorted(filter(Path.is_dir, store.iterdir()), reverse=True):
            with suppress(manifest.NotARun):
                self._known[manifest.read(LocalFolder(folder))["uid"]] = folder

    def add(self, member: Member) -> None:
        info = member.info
        # By its files, so that it is the same run when a wider or narrower folder is imported later.
        origin = os.fsencode(f"{os.path.realpath(info.path)}\0{member.source.info.id.rpartition('/')[2]}")
        uid = hashlib.sha256(origin).hexdigest()[:32]
        labels: dict[str, Any] = {
            "algo": info.algo,
            "env": info.env,
            "seed": info.seeds[0],
            "config": info.config,
        }
        source = tracks(member.scalars(), member.episodes())
        if uid in self._known:
            self._update(self._known[uid], source, labels)
            return
        folder = self._new_folder(info, uid)
        provenance = {"imported_from": info.path, "format": info.format}
        started = info.started or info.last_seen or time.time()
        about = manifest.new(uid=uid, provenance=provenance, started=started, **labels)
        changes = {stream: change(track, None) for stream, track in source.items()}
        self._write(lifecycle.begin(folder, about), changes, _last_step(source))
        self.result.new_runs += 1

    def _new_folder(self, info: RunInfo, uid: str) -> Path:
        safe = re.sub(r"[^\w=,.+-]+", "-", info.id).encode()[:_NAME_BYTES].decode(errors="ignore")
        folder = self._store / (safe.strip(".-") or "run")
        # A kill can leave a folder that has no run in it yet.
        if folder.exists() and not (folder.is_dir() and not list(folder.glob("[!.]*"))):
            folder = folder.with_name(f"{folder.name}-{uid[:8]}")
        folder.mkdir(exist_ok=True)
        return folder

    def _update(self, folder: Path, source: dict[Stream, Track], labels: dict[str, Any]) -> None:
        run = StoredRun(LocalFolder(folder))
        status = run.info.status
        if status == "running" and run.notes("writer"):
            warn(f"{folder} is being written by another process, and is left as it is")
            self.result.unchanged_runs += 1
            return
        stored = tracks(run.scalars(), run.episodes())
        changes = {stream: change(track, stored.get(stream)) for stream, track in source.items()}
        # A pass without the first one's --pattern must not take the labels away.
        labels = {name: value for name, value in labels.items() if value is not None}
        labels["config"] = run.summary["config"] | labels["config"]
        relabelled = any(run.summary[name] != value for name, value in labels.items())
        if status == "finished" and not relabelled and not any(changes.values()):
            seal_run(folder)
            self.result.unchanged_runs += 1
            return
        writer, _ = lifecycle.resume(folder, labels, previous_status=status)
        self._write(
            writer,
            changes,
            max(_last_step(source), _last_step({k: stored[k] for k in stored.keys() - source})),
        )
        self.result.updated_runs += 1

    def _write(self, writer: Writer, changes: dict[Stream, Change], reached: int) -> None:
        """Superseded rows, then the mark that hides them, then the rows in view."""
        folder = writer.folder
        book = NoteBook(LocalFolder(folder))
        cuts: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
        for stream, each in changes.items():
            if each.cut is not None:
                cuts[stream.table][stream.name][stream.clock] = each.cut
        try:
            for in_view in (False, True):
                if in_view and cuts:
                    history.supersede(book, writer, cuts)
                parts = ((s, each.in_view if in_view else each.superseded) for s, each in changes.items())
                for layout, rows in self._records(parts):
                    if writer.spent:
                        writer.end(reached)
                        writer = Writer(folder)
                    writer.append(
                        layout, rows.step, list(rows.columns.values()), times=rows.time, reached=reached
                    )
            lifecycle.finish(book, writer, "finished")
        except BaseException:
            with suppress(OSError):
                writer.end(reached)
            raise
        writer.end(reached)
        seal_run(folder)

    def _records(self, parts: Iterable[tuple[Stream, Track]]) -> Iterator[tuple[Layout, Track]]:
        for stream, track in parts:
            names = tuple(track.columns) if stream.of_episodes else (stream.name,)
            split = stream.name if stream.of_episodes else None
            layout = Layout(stream.clock, names, (1,) * len(names), split, has_times=True)
            self.result.episodes += len(track.step) * stream.of_episodes
            self.result.points += len(track.step) * (not stream.of_episodes)
            for start in range(0, len(track.step), _RECORD_ROWS):
                yield layout, track.take(slice(start, start + _RECORD_ROWS))


def _last_step(found: dict[Stream, Track]) -> int:
    """By the scalars and evaluations where there are any: training episodes may count frames."""
    steps = {
        s: int(np.max(t.step[~t.hidden], initial=NO_STEP)) for s, t in found.items() if s.clock == ENV_STEP
    }
    trusted = [step for stream, step in steps.items() if not (stream.of_episodes and stream.name == "train")]
    return max(trusted or steps.values(), default=NO_STEP)
