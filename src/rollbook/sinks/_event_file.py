"""Write TensorBoard's event files.

The few protocol-buffer messages involved are encoded here. Importing tensorboardX's definitions
would load torch and cloud clients, which takes seconds, and building a message object costs more
than everything else in logging a scalar. Field numbers are those of TensorBoard's event.proto.
"""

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

from rollbook.sinks._files import append

_Plan = tuple[int, Callable[..., bytes], bytes, bytes, int]
_MASK = 0xA282EAD8
_double = struct.Struct("<d").pack
_single = struct.Struct("<f").pack
_checksum = struct.Struct("<I").pack


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def field(number: int, value: int | float | str | bytes) -> bytes:
    """One field of a message: an int is a varint, a float a double, and the rest is length-delimited."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + _double(value)
    content = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(content)) + content


def single(value: float) -> bytes:
    """A float32. What is too large for one becomes an infinity, as in protobuf itself."""
    try:
        return _single(value)
    except OverflowError:
        return _single(math.copysign(math.inf, value))


def summary(tag: str, content: bytes) -> bytes:
    """A Summary of one value, given the fields of that value other than its tag."""
    return field(1, field(1, tag) + content)


def summary_record(encoded_summary: bytes, step: int, wall_time: float) -> bytes:
    return _record(field(5, encoded_summary), step, wall_time)


def purge_records(step: int) -> bytes:
    """Make TensorBoard forget the points at `step` and beyond that precede these records."""
    # Twice, because its Python server takes a folder's first SessionLog.START for the start, not a restart.
    return 2 * _record(field(7, field(1, 1)), step, time.time())


def _plan(tag: str, high_step: int) -> _Plan:
    """How to pack a tag's scalars for as long as only the low 21 bits of the step change."""
    middle = varint(high_step) + field(5, summary(tag, b"\x15" + bytes(4)))[:-4]
    event = struct.Struct(f"<Bd3sB{len(middle)}sf")
    return high_step, event.pack, middle, _header(event.size), event.size + 16


@cache
def _low_steps() -> list[bytes]:
    """The step's field and first two bytes. Protobuf lets a varint be longer than it need be."""
    return [bytes((0x10, low, high)) for high in range(0x80, 0x100) for low in range(0x80, 0x100)]


def _record(content: bytes, step: int, wall_time: float) -> bytes:
    event = b"\x09" + _double(wall_time) + b"\x10" + varint(step) + content
    return _header(len(event)) + event + _masked_crc(event)


def _header(size: int) -> bytes:
    length = size.to_bytes(8, "little")
    return length + _masked_crc(length)


def _masked_crc(data: bytes) -> bytes:
    crc = crc32c(data)
    return _checksum(((crc >> 15 | crc << 17) + _MASK) & 0xFFFFFFFF)


class EventFile:
    """A new event file. There is no buffer: what `write` was given survives the process."""

    def __init__(self, folder: Path, suffix: str = "") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        now = time.time()
        # TensorBoard reads a folder's files in the order of their names, so the time has a fraction.
        # ".rollbook" tells `load` that a run's own journals already hold this data.
        name = f"events.out.tfevents.{now:.6f}.{socket.gethostname()}.{os.getpid()}.rollbook{suffix}"
        self._file = (folder / name).open("ab", buffering=0)
        self._plans: dict[str, _Plan] = {}
        self._low_steps = _low_steps()
        self._last_step = -1, b"", 0, 0
        self.write(_record(field(3, "brain.Event:2"), 0, now))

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
        record = header + event + _checksum((crc32c(event) * 0x100000001 >> 15) + _MASK & 0xFFFFFFFF)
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
        self._file = Path(self._file.name).open("ab", buffering=0)  # noqa: SIM115
