"""Checkpoints, restores and rewinds, and which rows they supersede.

"Before" and "after" are offsets in journals, never wall times.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from rollbook.model import ENV_STEP
from rollbook.store.folder import (
    COPIED,
    JOURNAL,
    Folder,
    LocalFolder,
    naming,
    segment_name,
    sync_file,
    writers_in,
)
from rollbook.store.journal import last_record
from rollbook.store.layouts import EPISODES, NO_STEP, SCALARS, TABLES, Key, Rows
from rollbook.store.notes import Note, NoteBook
from rollbook.store.writer import Writer

# The position of a sealed journal: past all of it.
WHOLE = 2**62


def _positions(folder: LocalFolder, names: list[str], *, flush: bool) -> dict[str, int]:
    positions = {}
    for writer in writers_in(names):
        try:
            # The rest of a copied journal may arrive later, and belongs to the same past.
            positions[writer] = WHOLE if writer + COPIED in names else folder.size(writer + JOURNAL)
            if flush:
                sync_file(os.path.join(folder.path, writer + JOURNAL))
        except FileNotFoundError:
            if any(
                os.path.exists(os.path.join(folder.path, segment_name(writer, table))) for table in TABLES
            ):
                positions[writer] = WHOLE
        except OSError as error:
            raise naming(error, os.path.join(folder.path, writer + JOURNAL)) from error
    return positions


def _mark(book: NoteBook, writer: Writer, kind: str, *, flush: bool = False, **fields: object) -> None:
    positions = _positions(LocalFolder(writer.folder), os.listdir(writer.folder), flush=flush)
    writer.note(kind, order=book.next_order(), positions=positions, **fields)
    writer.sync()


def checkpoint(book: NoteBook, writer: Writer, step: int, counters: dict[str, object]) -> None:
    """All journals reach the disk before the mark does, so a power cut leaves no gap behind it."""
    # Strict JSON has no infinity, which a best score so far often is.
    exact = json.dumps(counters)
    strict = json.loads(exact, parse_constant=lambda name: str(float(name)))
    spare = {} if strict == counters else {"exact_counters": exact}
    _mark(book.catch_up(), writer, "checkpoint", flush=True, step=step, counters=strict, **spare)


def counters_of(mark: Note) -> dict[str, Any]:
    return json.loads(mark.get("exact_counters") or json.dumps(mark["counters"]))


def restore(book: NoteBook, writer: Writer) -> Note | None:
    standing = History(book.catch_up()).checkpoints()
    last = standing[-1] if standing else None
    _mark(book, writer, "restore", step=last and last["step"], back_to=last["positions"] if last else {})
    return last


def rewind(book: NoteBook, writer: Writer, step: int) -> None:
    _mark(book.catch_up(), writer, "rewind", step=step)


def supersede(book: NoteBook, writer: Writer, cuts: dict[str, dict[str, dict[str, int]]]) -> None:
    """Hide the rows so far from the step `cuts[table][name][clock]` on, as an import needs."""
    _mark(book.catch_up(), writer, "supersede", cuts=cuts)


class History:
    def __init__(self, book: NoteBook) -> None:
        self.book = book
        self._marks = book.of_type("checkpoint", "restore", "rewind")
        self._restores = [mark for mark in self._marks if mark["type"] == "restore"]
        self.rewinds = [mark for mark in self._marks if mark["type"] == "rewind"]
        self._cuts = book.of_type("supersede")
        # (rewind, key) -> (the env step of the undecided stretch, the first step logged again)
        self._repeats: dict[tuple[int, Key], tuple[int, int]] = {}

    def checkpoints(self) -> list[Note]:
        """Those that no later rewind went back past, oldest first."""
        standing: list[Note] = []
        for mark in self._marks:
            if mark["type"] == "checkpoint":
                standing.append(mark)
            elif mark["type"] == "rewind":
                standing = [kept for kept in standing if kept["step"] <= mark["step"]]
        return standing

    def touches(self, writer: str) -> bool:
        """Whether any of the writer's rows may be superseded."""
        return bool(self.rewinds or self._cuts) or any(
            mark["back_to"].get(writer, 0) < mark["positions"].get(writer, 0) for mark in self._restores
        )

    def superseded(self, writer: str, rows: Rows) -> np.ndarray:
        hidden = np.zeros(len(rows.step), bool)
        for mark in self._restores:
            after, until = mark["back_to"].get(writer, 0), mark["positions"].get(writer, 0)
            if after < until:
                hidden |= (rows.position > after) & (rows.position <= until)
        env_step = rows.step if rows.key.clock == ENV_STEP else rows.reached
        for number, mark in enumerate(self.rewinds):
            beyond = env_step > mark["step"]
            if repeat := self._repeats.get((number, rows.key)):
                beyond |= (env_step == repeat[0]) & (rows.step >= repeat[1])
            hidden |= beyond & (rows.position <= mark["positions"].get(writer, 0))
        for mark in self._cuts:
            table = EPISODES if "return" in rows.columns else SCALARS
            first = mark["cuts"].get(table, {}).get(rows.key.name, {}).get(rows.key.clock)
            if first is not None:
                hidden |= (rows.step >= first) & (rows.position <= mark["positions"].get(writer, 0))
        return hidden

    def find_repeats(self, other_clocks: Iterable[tuple[str, Rows]]) -> None:
        """Settle the rows on other clocks that a rewind's env step leaves undecided.

        Between the last env step logged before the rewind's and the next, an update may lie on
        either side of it. Those that the training went on to log again lay after it.
        """
        stretch: dict[tuple[int, Key], int] = {}
        again: dict[tuple[int, Key], int] = {}
        for writer, rows in other_clocks:
            in_view = ~self.superseded(writer, rows)
            for number, mark in enumerate(self.rewinds):
                key, before = (number, rows.key), rows.position <= mark["positions"].get(writer, 0)
                if (before & in_view).any():
                    stretch[key] = max(stretch.get(key, NO_STEP), int(rows.reached[before & in_view].max()))
                if not before.all():
                    again[key] = min(again.get(key, WHOLE), int(rows.step[~before].min()))
        self._repeats = {key: (stretch[key], again[key]) for key in stretch.keys() & again.keys()}

    def env_step(self, folder: Folder) -> int:
        """The furthest env step in view, from the notes and the tails of the journals."""
        reached = NO_STEP
        passed: dict[str, int] = {}
        for mark in self._marks:
            if mark["type"] == "checkpoint":
                reached = max(reached, mark["step"])
            else:
                reached, passed = NO_STEP if mark["step"] is None else mark["step"], mark["positions"]
        for writer, known in self.book.writers.items():
            if end := known.find("end"):
                size, step = end["size"], end["reached"]
            else:
                try:
                    size, step = last_record(
                        partial(folder.read, writer + JOURNAL), folder.size(writer + JOURNAL)
                    )
                except FileNotFoundError:
                    continue
            if size > passed.get(writer, 0):
                reached = max(reached, step)
        return reached
