"""One process's pair of append-only files in a run: a journal and its notes."""

from __future__ import annotations

import errno
import os
import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from rollbook.store import notes, records
from rollbook.store.folder import BINARY, JOURNAL, NOTES, naming, sync_directory, writers_in
from rollbook.store.layouts import DEFINITION, FIRST_LAYOUT, NO_STEP, NOTE, Layout
from rollbook.store.liveness import this_process
from rollbook.store.plans import FloatPlan, Plan, make_plan

# A journal gives way to a new one past this size, which bounds what sealing holds and a sync sends.
FULL_BYTES = 64 * 2**20
_REMEMBERED_LAYOUTS = 4096
_JOIN_BELOW_BYTES = 2**20
_MOST_BUFFERS = 1024 if hasattr(os, "writev") else 0


def _write_all(descriptor: int, data: Any) -> None:
    remaining = memoryview(data).cast("B")
    while remaining:
        written = os.write(descriptor, remaining)
        if not written:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        remaining = remaining[written:]


class Writer:
    """Callers take turns, except that `sync` and `show_life` may come from another thread.

    After a failed write the files may end in part of a record. They are then `spent`: the caller
    goes on with a new writer, so that a torn record is only ever at the end of a file.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = os.fspath(folder)
        number = max((int(writer[:6]) for writer in writers_in(os.listdir(folder))), default=0) + 1
        self.id = f"{min(number, 999_999):06d}-{secrets.token_hex(4)}"
        self.size = 0
        self.spent = False
        self.sync_failure: OSError | None = None
        self._stem = os.path.join(self.folder, self.id)
        self._layouts: dict[Layout, int] = {}
        self._tables: set[str] = set()
        self._next_layout = FIRST_LAYOUT
        self._notes_written = 0
        self._synced: tuple[int, int] | None = None
        self._sync_lock = threading.RLock()
        self._notes = self.journal = -1
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND | BINARY
        try:
            self._notes = os.open(self._stem + NOTES, flags, 0o666)
            self.note("writer", **this_process())
            self.journal = os.open(self._stem + JOURNAL, flags, 0o666)
        except OSError:
            self.release()
            with suppress(OSError):
                os.unlink(self._stem + NOTES)
            raise

    def plan(self, clock: str, names: tuple[str, ...]) -> Plan:
        layout = Layout(clock, names, (1,) * len(names))
        return make_plan(self, self._number(layout), layout, FULL_BYTES, for_float=False)

    def float_plan(self, clock: str, name: str) -> FloatPlan:
        layout = Layout(clock, (name,), (1,))
        return make_plan(self, self._number(layout), layout, FULL_BYTES, for_float=True)

    def append(
        self,
        layout: Layout,
        steps: np.ndarray,
        values: Sequence[np.ndarray],
        *,
        seed_indices: np.ndarray | None = None,
        times: np.ndarray | None = None,
        reached: int = NO_STEP,
    ) -> None:
        """One record of many rows. Each of `values` has the shape (rows,) or (its width, rows)."""
        columns = [
            (steps, "<i8"),
            (seed_indices, "<i8"),
            (times, "<f8"),
            *((value, "<f8") for value in values),
        ]
        payload = [np.ascontiguousarray(array, kind).ravel() for array, kind in columns if array is not None]
        self._append(records.frame(self._number(layout), len(steps), reached, time.time(), payload))

    def note(self, kind: str, /, **fields: Any) -> None:
        """Twice over, so that one damaged record cannot bring superseded data back."""
        body = {"type": kind, "serial": self._notes_written, "time": time.time(), **fields}
        self._add_to_notes(notes.encode(NOTE, body) * 2)

    def placed_note(self, kind: str, /, reached: int, **fields: Any) -> None:
        """A note with a place of its own in the journal, so that it can be superseded like a point."""
        self._append([notes.encode(NOTE, {"type": kind, **fields}, reached)])
        self.note(kind, position=self.size, reached=reached, **fields)

    def sync(self) -> None:
        with self._sync_lock:
            state = (self.size, self._notes_written)
            if state == self._synced or self.journal < 0:
                return
            try:
                os.fsync(self.journal)
                if self._synced is None or self._synced[1] != state[1]:
                    os.fsync(self._notes)
            except OSError as error:
                self.spent = True
                raise naming(error, self._stem + JOURNAL) from error
            if self._synced is None:
                sync_directory(self.folder)
                sync_directory(os.path.dirname(self.folder))
            self._synced = state

    def show_life(self) -> None:
        os.utime(self._stem + NOTES)

    def end(self, reached: int = NO_STEP) -> None:
        """Promise to write no more, which lets anyone seal the journal."""
        try:
            self.sync()
            self.note("end", size=self.size, reached=reached, tables=sorted(self._tables))
        finally:
            with self._sync_lock:
                self.release()

    def release(self) -> None:
        """Close the files without a word in them, as a forked child does with its parent's."""
        descriptors = (self.journal, self._notes)
        self.journal = self._notes = -1
        self.spent = True
        for descriptor in descriptors:
            with suppress(OSError):
                os.close(descriptor)

    def _number(self, layout: Layout) -> int:
        if layout not in self._layouts:
            if len(self._layouts) >= _REMEMBERED_LAYOUTS:
                self._layouts.clear()
            number = self._next_layout
            self._next_layout += 1
            definition = notes.encode(DEFINITION, notes.define(number, layout))
            # With a copy in the notes, damage to a definition does not cost every record that uses it.
            self._add_to_notes(definition)
            self._append([definition])
            self._layouts[layout] = number
            self._tables.add(layout.table)
        return self._layouts[layout]

    def _append(self, parts: list[Any]) -> None:
        size = sum(memoryview(part).nbytes for part in parts)
        # One system call, so that a signal handler's record cannot land inside this one.
        if size < _JOIN_BELOW_BYTES or len(parts) > _MOST_BUFFERS:
            self.write_rest(b"".join(parts))
        else:
            self._write_uncopied(parts, size)
        self.size += size
        self.spent |= self.size > FULL_BYTES

    def _write_uncopied(self, parts: list[Any], size: int) -> None:
        try:
            written = os.writev(self.journal, parts)
            if written < size:
                _write_all(self.journal, memoryview(b"".join(parts))[written:])
        except BaseException as error:
            self.give_up(error)
            raise

    def write_rest(self, rest: bytes) -> None:
        """Write what is left of a record, however many calls that takes."""
        try:
            _write_all(self.journal, rest)
        except BaseException as error:
            self.give_up(error)
            raise

    def _add_to_notes(self, data: bytes) -> None:
        try:
            _write_all(self._notes, data)
        except BaseException as error:
            self.give_up(error, NOTES)
            raise
        self._notes_written += 1

    def give_up(self, error: BaseException, suffix: str = JOURNAL) -> None:
        self.spent = True
        if isinstance(error, OSError) and error.errno == errno.EBADF and self._notes < 0:
            raise ValueError(f"{self._stem}{suffix} was closed during this call") from error
        if isinstance(error, OSError):
            raise naming(error, self._stem + suffix) from error
