"""A writer's notes: everything about a run that is not a number, in a file small enough to read whole."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from rollbook.store import records
from rollbook.store.folder import NOTES, Entry, Folder
from rollbook.store.layouts import DEFINITION, NO_STEP, NOTE, Layout

Note = dict[str, Any]


def encode(kind: int, body: Note, reached: int = NO_STEP) -> bytes:
    text = json.dumps(body, separators=(",", ":"), allow_nan=False).encode()
    padded = text + b" " * (-len(text) % records.WORD)
    return b"".join(records.frame(kind, 0, reached, time.time(), [padded]))


def decode(scan: records.Scan, kind: int) -> Iterator[Note]:
    """The JSON records of one kind. One that is not a JSON object is passed over."""
    chosen = scan.layouts == kind
    previous = None
    for start, size in zip(scan.starts[chosen].tolist(), scan.sizes[chosen].tolist(), strict=True):
        text = scan.words[start + records.HEADER_WORDS : start + size // records.WORD - 1].tobytes()
        if text == previous:
            continue
        previous = text
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            continue
        if isinstance(body, dict):
            yield body


def define(number: int, layout: Layout) -> Note:
    return {"layout": number, **layout._asdict()}


def definitions(scan: records.Scan) -> dict[int, Layout]:
    found = {}
    for body in decode(scan, DEFINITION):
        try:
            names, widths = tuple(map(str, body["names"])), tuple(map(int, body["widths"]))
            split = None if body["split"] is None else str(body["split"])
            flags = bool(body["has_seeds"]), bool(body["has_times"])
            if len(names) == len(widths):
                found[int(body["layout"])] = Layout(str(body["clock"]), names, widths, split, *flags)
        except (KeyError, TypeError, ValueError, OverflowError):
            continue  # Its records are then reported as having no layout.
    return found


@dataclass
class WriterNotes:
    notes: list[Note] = field(default_factory=list)
    read_to: int = 0

    def find(self, kind: str) -> Note | None:
        return next((note for note in self.notes if note.get("type") == kind), None)


class NoteBook:
    """The notes of all a run's writers. Each refresh reads only what was added."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.writers: dict[str, WriterNotes] = {}
        self.problems: list[str] = []
        self._lock = threading.RLock()  # A signal handler may checkpoint in the middle of a refresh.

    def refresh(self, entries: dict[str, Entry], *, distrust_sizes: bool = False) -> NoteBook:
        with self._lock:
            writers = dict(self.writers)  # Another thread may be going through the old one.
            for name in sorted(name for name in entries if name.endswith(NOTES)):
                known = self.writers.get(name.removesuffix(NOTES)) or WriterNotes()
                if entries[name].size > known.read_to or (distrust_sizes and not known.find("end")):
                    self._read_more(name, known)
                writers[name.removesuffix(NOTES)] = known
            self.writers = writers
        return self

    def catch_up(self) -> NoteBook:
        """For writers, who must miss nothing: over NFS, the sizes in a listing can be a minute old."""
        return self.refresh(self.folder.entries(), distrust_sizes=True)

    def _read_more(self, name: str, known: WriterNotes) -> None:
        offset = known.read_to
        try:
            data = self.folder.read(name, offset)
        except FileNotFoundError:
            return  # A writer that could not get started removes its files.
        scan = records.scan(data, offset)
        bodies = list(decode(scan, NOTE))
        if bodies[:1] == known.notes[-1:]:  # The second copy can arrive in a later read.
            del bodies[:1]
        if known.read_to != offset:  # Such a handler has read all this, and more.
            return
        known.notes, known.read_to = known.notes + bodies, scan.resume_at
        for start, end in scan.damage:
            if records.is_torn(data[start - offset : end - offset]):
                continue  # A write failed, and the writer's `end` came after it.
            problem = (
                f"{self.folder.path}/{name}: bytes {start} to {end} are damaged; each note is written "
                "twice, but a checkpoint or restore is lost if both copies lay there"
            )
            if problem not in self.problems:
                self.problems.append(problem)

    def of_type(self, *kinds: str) -> list[Note]:
        """In the order of their `order` numbers, which each writer sets above all that it has seen."""
        found = [
            {**note, "writer": writer}
            for writer, known in sorted(self.writers.items())
            for note in known.notes
            if note.get("type") in kinds
        ]
        return sorted(found, key=lambda note: note.get("order", 0))

    def next_order(self) -> int:
        orders = (note.get("order", 0) for known in self.writers.values() for note in known.notes)
        return 1 + max(orders, default=0)
