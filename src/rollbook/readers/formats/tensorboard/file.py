"""The scalars of one event file, kept up to date by reading only what was added."""

from __future__ import annotations

import copy
import os
import re
import threading
from collections import defaultdict
from pathlib import Path
from typing import BinaryIO

from rollbook.tfevents import cycles
from rollbook.tfevents.decode import Chunk, Points, SessionStart, joined, last_steps
from rollbook.tfevents.framing import Cursor

_SHOWN = 5
_FINGERPRINT = 64
_HEAD = 2048
# A tag's field number, length and text, and then the field number of a value, a tensor or metadata.
_TAG = re.compile(rb"\n([\x01-\x7f])([^\x00-\x1f]+\x15?)")


def created(path: Path) -> int | None:
    """The time in an event file's name."""
    found = re.search(r"tfevents\.(\d{9,10})(?!\d)", path.name)
    return int(found[1]) if found else None


def first_points(path: Path, size: int) -> dict[str, Points]:
    """The scalars in the first `size` bytes."""
    with path.open("rb") as file:
        chunks = Cursor().chunks(file, min(size, os.fstat(file.fileno()).st_size))
        return dict(Chunk([batch for batches in chunks for batch in batches]).tags())


def first_tags(path: Path) -> set[str]:
    with path.open("rb") as file:
        return set(last_steps(file.read(_HEAD)))


def likely_tags(path: Path) -> set[str]:
    """The tags at the start of a file, by their look alone. That is ten times quicker than decoding."""
    with path.open("rb") as file:
        found = set(_TAG.findall(file.read(8 * _HEAD)))
    tags = (rest[: size[0]] for size, rest in found if rest[size[0] :][:1] in (b"\x15", b"B", b"J"))
    return {tag.decode(errors="replace") for tag in tags}


class EventFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._start_over()

    def _start_over(self) -> None:
        self.tags: dict[str, Points] = {}
        self.session_starts: list[SessionStart] = []
        self._cursor = Cursor()
        self._negative: list[str] = []
        self._fingerprint = b""

    @property
    def nbytes(self) -> int:
        return sum(600 + 32 * len(points.step) for points in self.tags.values())

    @property
    def problems(self) -> list[str]:
        damage = self._cursor.problems
        more = [f"and damage in {len(damage) - _SHOWN:,} more places"] if len(damage) > _SHOWN else []
        messages = [*damage[:_SHOWN], *more, *self._negative, self._cursor.tail]
        return [f"{self.path}, {message}" for message in messages if message]

    def update(self) -> EventFile:
        """Returns a snapshot, whose tags stay as they are while another thread updates the file."""
        with self._lock, self.path.open("rb") as file:
            if self._last_bytes_read(file) != self._fingerprint:  # The file was replaced or cut.
                self._start_over()
            try:
                self._read_on(file)
            except BaseException:
                self._start_over()  # The cursor is past points that were not kept.
                raise
            self._fingerprint = self._last_bytes_read(file)
            return copy.copy(self)

    def _last_bytes_read(self, file: BinaryIO) -> bytes:
        start = file.seek(max(0, self._cursor.offset - _FINGERPRINT))
        return file.read(self._cursor.offset - start)

    def _read_on(self, file: BinaryIO) -> None:
        added: dict[str, list[Points]] = defaultdict(list)
        for chunk in cycles.chunks(self._cursor, file, os.fstat(file.fileno()).st_size):
            self.session_starts = self.session_starts + chunk.session_starts
            self._cursor.problems += [
                f"byte {at}: a record is no event, and is skipped" for at in chunk.malformed
            ]
            for tag, points in chunk.tags():
                if len((points := self._without_negative_steps(tag, points)).step):
                    added[tag].append(points)
        tags = dict(self.tags)
        for tag in list(added):
            tags[tag] = joined(([tags[tag]] if tag in tags else []) + added.pop(tag))
        self.tags = tags

    def _without_negative_steps(self, tag: str, points: Points) -> Points:
        if points.step.min() >= 0:
            return points
        first = points.take(points.step < 0)
        self._negative = self._negative or [
            f"byte {first.offset[0]}: {tag!r} has the negative step {first.step[0]}, as from a counter "
            "that wrapped around; points with negative steps are left out"
        ]
        return points.take(points.step >= 0)
