"""A stored run as the query layer sees it. Nothing here writes."""

from __future__ import annotations

import os
import time
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rollbook.cache import decoded
from rollbook.model import ENV_STEP, EpisodeSeries, MetricCount, RunInfo, Series
from rollbook.store import manifest as manifests
from rollbook.store.folder import JOURNAL, NOTES, Entry, Folder, segment_name, writers_in
from rollbook.store.history import History
from rollbook.store.journal import Journal
from rollbook.store.layouts import EPISODES, NO_STEP, SCALARS, TABLES, Key, Rows, Selector, to_seconds
from rollbook.store.liveness import SILENCE_SECONDS, Life, life_of
from rollbook.store.notes import Note, NoteBook
from rollbook.store.remarks import Remarks

if TYPE_CHECKING:
    from rollbook.store.segments import Segment


def _everything(name: str, clock: str) -> bool:
    return True


class StoredRun:
    """Raises `NotARun` or `NewerFormat` for a folder that it cannot open."""

    def __init__(self, folder: Folder, id: str | None = None) -> None:
        self.folder = folder
        self.id = id or os.path.basename(os.path.abspath(folder.path))
        self.problems: list[str] = []
        self._remarks = Remarks(folder)
        self._last_book: weakref.ref[NoteBook] | None = None
        self._keep(manifests.read(folder, self.problems))

    def _keep(self, manifest: manifests.Manifest) -> None:
        # Provenance is most of a manifest, and 100,000 runs' worth would fill the memory.
        self.summary = {key: value for key, value in manifest.items() if key not in ("provenance", "resumes")}

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_cache_key"} | {"_last_book": None}

    @property
    def _book(self) -> NoteBook:
        """That of the last `_look`. It lasts while the look's `History` or the cache holds it, because the
        notes of 10,000 runs would fill 300 MB."""
        book = self._last_book and self._last_book()
        return book or NoteBook(self.folder)

    @cached_property
    def _cache_key(self) -> object:
        return object()

    def _report(self, *problems: str) -> None:
        self.problems.extend(problem for problem in dict.fromkeys(problems) if problem not in self.problems)

    def _look(self) -> tuple[dict[str, Entry], History]:
        book = self._book
        self._last_book = weakref.ref(book)
        try:
            entries = self.folder.entries()
            book.refresh(entries)
        except OSError as error:
            self._report(f"{self.folder.path} cannot be read: {error}")
            entries = {}
        decoded.put((self._cache_key, NOTES), book, 6 * sum(own.read_to for own in book.writers.values()))
        self._report(*book.problems)
        return entries, History(book)

    def manifest(self) -> manifests.Manifest:
        """The whole of `run.json`, as it is now."""
        problems: list[str] = []
        found = manifests.read(self.folder, problems)
        self._report(*problems)
        self._keep(found)
        return found

    @property
    def info(self) -> RunInfo:
        """A run that had ended costs no further read; `manifest()` notices that it was resumed."""
        live = self._signs_of_life() if self.summary["status"] == "running" else {}
        summary = self.summary
        ended = {
            "status": summary["status"],
            "last_step": summary["last_step"],
            "last_seen": summary["updated"],
        }
        return RunInfo(
            id=self.id,
            path=self.folder.path,
            format="rollbook",
            algo=summary["algo"],
            env=summary["env"],
            seeds=manifests.seed_axis(summary),
            config=summary["added_config"] | summary["config"],
            started=summary["started"],
            **(live or ended),
            **self._remarks.standing(self.problems),
        )

    def _signs_of_life(self) -> dict[str, Any]:
        entries, history = self._look()
        now = time.time()
        seen = {
            writer: max(
                entries[name].modified for name in (writer + NOTES, writer + JOURNAL) if name in entries
            )
            for writer, known in self._book.writers.items()
            # One that was killed before it could name its process has no journal either.
            if writer + NOTES in entries and (known.find("writer") or writer + JOURNAL in entries)
        }
        lives = [life_of(self._book.writers[writer], now - when) for writer, when in seen.items()]
        alive = Life.ALIVE in lives if lives else now - self.summary["updated"] < SILENCE_SECONDS
        try:
            # A run is marked as ended before its writer ends, so this look must come second.
            if self.manifest()["status"] != "running":
                return {}
            step = history.env_step(self.folder)
        except OSError as error:
            self._report(f"{self.folder.path} cannot be read: {error}")
            step = NO_STEP
        return {
            "status": "running" if alive else "crashed",
            "last_step": None if step == NO_STEP else step,
            "last_seen": max(seen.values(), default=self.summary["updated"]),
        }

    def version(self) -> object:
        try:
            entries = self.folder.entries()
        except OSError:
            return None
        # Heartbeats change the times of the notes, and are no new data.
        return frozenset(
            (name, entry.size if name.endswith(NOTES) else entry) for name, entry in entries.items()
        )

    def checkpoints(self) -> list[Note]:
        marks = self._look()[1].checkpoints()
        return [{key: mark[key] for key in ("step", "counters", "time")} for mark in marks]

    def placed_notes(self, kind: str) -> list[Note]:
        """Notes such as attachments, each with `superseded`. They need a `step` and a `clock`."""
        history = self._look()[1]
        found = self._book.of_type(kind)
        for note in found:
            step, position, reached = (np.array([note[part]]) for part in ("step", "position", "reached"))
            rows = Rows(Key("", note["clock"], 0), step, step, {}, position, reached)
            note["superseded"] = bool(history.superseded(note["writer"], rows)[0])
        return found

    def notes(self, *kinds: str) -> list[Note]:
        return self._look()[1].book.of_type(*kinds)

    def unsealed(self) -> int:
        return sum(name.endswith(JOURNAL) for name in self.folder.entries())

    def scalars(self, metrics: Collection[str] | None = None) -> Iterator[Series]:
        wanted = None if metrics is None else set(metrics)
        for rows, hidden in self._read(SCALARS, lambda name, _: wanted is None or name in wanted):
            yield Series(*rows.key, rows.step, to_seconds(rows.time), rows.columns["value"], hidden)

    def episodes(self, split: str | None = None) -> Iterator[EpisodeSeries]:
        for rows, hidden in self._read(EPISODES, lambda name, _: split is None or name == split):
            yield EpisodeSeries(*rows.key, rows.step, to_seconds(rows.time), rows.columns, hidden)

    def metrics(self) -> list[MetricCount]:
        totals: Counter[tuple[str, str, bool]] = Counter()
        for table in TABLES:
            for key, count, columns in self._counts(table):
                for name in [key.name] if table == SCALARS else [f"{key.name}/{part}" for part in columns]:
                    totals[name, key.clock, table == EPISODES] += count
        return [
            MetricCount(name, clock, count, raw)
            for (name, clock, raw), count in sorted(totals.items())
            if count
        ]

    def _counts(self, table: str) -> Iterator[tuple[Key, int, Collection[str]]]:
        entries, history = self._look_for(table, _everything)
        for writer in writers_in(entries):
            sealed = segment_name(writer, table) in entries and not history.touches(writer)
            if sealed and (segment := self._open_segment(writer, table, entries)):
                with segment:
                    yield from segment.counts()
                continue
            for rows, hidden in self._read_writer(writer, table, _everything, entries, history):
                yield rows.key, len(rows.step) - (0 if hidden is None else int(hidden.sum())), rows.columns

    def _look_for(self, table: str, select: Selector) -> tuple[dict[str, Entry], History]:
        entries, history = self._look()
        if history.rewinds:
            history.find_repeats(
                (writer, rows)
                for writer in writers_in(entries)
                for rows in self._rows(
                    writer,
                    table,
                    lambda name, clock: clock != ENV_STEP and select(name, clock),
                    entries,
                    True,
                )
            )
        return entries, history

    def _read(self, table: str, select: Selector) -> Iterator[tuple[Rows, np.ndarray | None]]:
        entries, history = self._look_for(table, select)
        for writer in writers_in(entries):
            yield from self._read_writer(writer, table, select, entries, history)

    def _read_writer(
        self, writer: str, table: str, select: Selector, entries: dict[str, Entry], history: History
    ) -> Iterator[tuple[Rows, np.ndarray | None]]:
        touched = history.touches(writer)
        for rows in self._rows(writer, table, select, entries, touched):
            yield rows, history.superseded(writer, rows) if touched else None

    def _rows(
        self, writer: str, table: str, select: Selector, entries: dict[str, Entry], with_origin: bool
    ) -> Iterator[Rows]:
        listed = segment_name(writer, table) in entries
        segment = self._open_segment(writer, table, entries) if listed else None
        read_to = 0
        if segment is None and writer + JOURNAL in entries:
            seeds = len(manifests.seed_axis(self.summary))
            try:
                for chunk in Journal(self.folder, writer, seeds, self._cache_key).chunks():
                    self._report(*chunk.problems)
                    yield from chunk.rows(table, select, seeds)
                    read_to = chunk.end
                if read_to < (size := self._end_of(writer).get("size", 0)):
                    self._report(f"{self.folder.path}/{writer}{JOURNAL} has {read_to} of its {size} bytes")
                return
            except OSError as error:
                # Most likely it was sealed meanwhile, and the rest is in the segment.
                segment = self._open_segment(writer, table, entries)
                if segment is None and not isinstance(error, FileNotFoundError):
                    self._report(f"{self.folder.path}/{writer}{JOURNAL} cannot be read: {error}")
        elif not listed and not any(segment_name(writer, other) in entries for other in TABLES):
            segment = self._open_segment(
                writer, table, entries
            )  # A listing made during sealing can miss both.
        if segment is None:
            if not listed and table in self._end_of(writer).get("tables", ()):
                self._report(f"{self.folder.path}/{segment_name(writer, table)} is missing")
            return
        with segment:
            for rows in segment.rows(select, with_origin=with_origin or read_to > 0):
                yield rows.take(rows.position > read_to) if read_to else rows
            self._report(*segment.problems)

    def _end_of(self, writer: str) -> Note:
        known = self._book.writers.get(writer)
        return (known and known.find("end")) or {}

    def _open_segment(self, writer: str, table: str, entries: dict[str, Entry]) -> Segment | None:
        from rollbook.store.segments import READ_ERRORS, Segment

        name = segment_name(writer, table)
        try:
            return Segment(
                self.folder, name, (self._cache_key, name, entries[name]) if name in entries else None
            )
        except FileNotFoundError:
            return None
        except READ_ERRORS as error:
            self._report(f"{self.folder.path}/{name} is damaged and left out: {' '.join(str(error).split())}")
            return None
