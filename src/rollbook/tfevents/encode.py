"""Write TensorBoard's event files."""

from __future__ import annotations

import math
import os
import socket
import struct
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from google_crc32c import value as crc32c

from rollbook.core.appending import append
from rollbook.tfevents import wire
from rollbook.tfevents.framing import FRAME, MASK, framed, header_of
from rollbook.tfevents.wire import field, varint

_Plan = tuple[int, Callable[..., bytes], bytes, bytes, int]
_checksum = struct.Struct("<I").pack


def summary(tag: str, content: bytes) -> bytes:
    """A Summary of one value, given the fields of that value other than its tag."""
    return field(wire.VALUE, field(wire.TAG, tag) + content)


def summary_record(encoded_summary: bytes, step: int, wall_time: float) -> bytes:
    return _record(field(wire.SUMMARY, encoded_summary), step, wall_time)


def purge_records(step: int) -> bytes:
    """Make TensorBoard forget the points at `step` and beyond that precede these records."""
    # Twice, because its Python server takes a folder's first SessionLog.START for the start, not a restart.
    return 2 * _record(field(wire.SESSION_LOG, field(wire.STATUS, wire.START)), step, time.time())


def _plan(tag: str, high_step: int) -> _Plan:
    """How to pack a tag's scalars for as long as only the low 21 bits of the step change."""
    middle = varint(high_step) + field(wire.SUMMARY, summary(tag, b"\x15" + bytes(4)))[:-4]
    event = struct.Struct(f"<Bd3sB{len(middle)}sf")
    return high_step, event.pack, middle, header_of(event.size), event.size + FRAME


@cache
def _low_steps() -> list[bytes]:
    """The step's field and first two bytes. Protobuf lets a varint be longer than it need be."""
    return [bytes((0x10, low, high)) for high in range(0x80, 0x100) for low in range(0x80, 0x100)]


def _record(content: bytes, step: int, wall_time: float) -> bytes:
    return framed(field(wire.WALL_TIME, float(wall_time)) + field(wire.STEP, step) + content)


class EventFile:
    """A new event file. There is no buffer: what `write` was given survives the process."""

    def __init__(self, folder: Path, suffix: str = "") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        now = time.time()
        # TensorBoard reads a folder's files in the order of their names, so the time has a fraction.
        # ".rollbook" tells `load` that a run's own journals already hold this data.
        name = f"events.out.tfevents.{now:.6f}.{socket.gethostname()}.{os.getpid()}.rollbook{suffix}"
        self.path = folder / name
        self._file = self.path.open("ab", buffering=0)
        self._plans: dict[str, _Plan] = {}
        self._low_steps = _low_steps()
        self._last_step = -1, b"", 0, 0
        self.write(_record(field(wire.FILE_VERSION, "brain.Event:2"), 0, now))

    def add_scalar(self, tag: str, value: float, step: int, wall_time: float) -> None:
        """The hot path, which is why it calls none of the functions above."""
        last_step, low, third, high = self._last_step
        if step != last_step:  # Several tags usually share a step.
            low, third, high = self._low_steps[step & 0x3FFF], step >> 14 & 0x7F | 0x80, step >> 21
            self._last_step = step, low, third, high
        plan = self._plans.get(tag)
        if plan is None or plan[0] != high:
            plan = self._plans[tag] = _plan(tag, high)
        _, pack, middle, header, size = plan
        try:
            event = pack(9, wall_time, low, third, middle, value)
        except OverflowError:
            self.add_scalar(tag, math.copysign(math.inf, value), step, wall_time)
            return
        record = header + event + _checksum((crc32c(event) * 0x100000001 >> 15) + MASK & 0xFFFFFFFF)
        try:
            written = self._file.write(record)
        except OSError:
            written = 0
        if written != size:
            append(self._file, record, written)

    def write(self, records: bytes) -> None:
        append(self._file, records)

    def close(self) -> None:
        self._file.close()

    def reopen(self) -> None:
        self._file = self.path.open("ab", buffering=0)
