"""The few fields of TensorBoard's Event message that hold scalars, read from the protobuf wire format.

Importing tensorboardX's generated classes imports torch wherever that is installed, which takes
seconds; and decoding many records together needs the offsets of the fields, which they do not give.
Field numbers are those of event.proto, summary.proto and tensor.proto.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

Span = tuple[int, int]

# What reading a message that is not well formed raises.
MALFORMED = (IndexError, ValueError, struct.error)

# A tensor's dtype: how tensor_content stores it, and the field that holds it otherwise.
_DTYPES = {
    1: ("<f4", 5),
    2: ("<f8", 6),
    3: ("<i4", 7),
    4: ("u1", 7),
    5: ("<i2", 7),
    6: ("i1", 7),
    9: ("<i8", 10),
    10: ("u1", 11),
    19: ("<f2", 13),
}
_SESSION_START = 1


class Slot(NamedTuple):
    """Where one scalar lies in its record."""

    tag: Span
    value: Span
    dtype: str  # A NumPy type, "varint", or "half" for a varint that holds the bits of a float16.


@dataclass
class Event:
    time: Span | None = None
    step: Span | None = None
    slots: list[Slot] = field(default_factory=list)
    starts_session: bool = False


def varint(data: bytes, at: int) -> tuple[int, int]:
    """The signed 64-bit value at an offset, and the offset after it."""
    value = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return (value + (1 << 63)) % (1 << 64) - (1 << 63), at
    raise ValueError("a varint is longer than ten bytes")


def fields(data: bytes, span: Span) -> Iterator[tuple[int, Span]]:
    """The number of each field of a message, and where its content lies."""
    at, end = span
    while at < end:
        head, start = (data[at], at + 1) if data[at] < 0x80 else varint(data, at)
        kind = head & 7
        if kind == 2:
            size, start = (data[start], start + 1) if data[start] < 0x80 else varint(data, start)
            at = start + size
        elif kind == 0:
            at = varint(data, start)[1]
        elif kind in (1, 5):
            at = start + (8 if kind == 1 else 4)
        else:
            raise ValueError(f"unknown wire type {kind}")
        if not start <= at <= end:
            raise ValueError("a field runs past its message")
        yield head >> 3, (start, at)


def descend(data: bytes, span: Span, *path: int) -> Iterator[Span]:
    """Every occurrence of a nested field."""
    for number, inner in fields(data, span):
        if number == path[0]:
            yield from descend(data, inner, *path[1:]) if path[1:] else (inner,)


def content(data: bytes, span: Span, *path: int) -> bytes:
    return data[slice(*next(descend(data, span, *path), (0, 0)))]


def read_event(data: bytes) -> Event:
    event = Event()
    for number, span in fields(data, (0, len(data))):
        if number == 1 and span[1] - span[0] == 8:
            event.time = span
        elif number == 2 and varint(data, span[0])[1] == span[1]:
            event.step = span
        elif number == 5:
            event.slots += [
                slot for kind, value in fields(data, span) if kind == 1 and (slot := _slot(data, value))
            ]
        elif number == 7:
            event.starts_session = content(data, span, 1) == bytes([_SESSION_START])
    return event


def _slot(data: bytes, span: Span) -> Slot | None:
    parts = dict(fields(data, span))
    tag = parts.get(1) or parts.get(7)
    if tag is None:
        return None
    if 2 in parts:
        return _sized(Slot(tag, parts[2], "<f4"))
    if 8 not in parts or (9 in parts and content(data, parts[9], 1, 1) not in (b"", b"scalars")):
        return None
    tensor = dict(fields(data, parts[8]))
    sizes = [content(data, dimension, 1) for dimension in descend(data, tensor.get(2, (0, 0)), 2)]
    if 1 not in tensor or data[tensor[1][0]] not in _DTYPES or any(size != b"\1" for size in sizes):
        return None
    dtype, listed = _DTYPES[data[tensor[1][0]]]
    if 4 in tensor:
        return _sized(Slot(tag, tensor[4], dtype))
    if listed not in tensor:
        return None
    if listed in (5, 6):
        return _sized(Slot(tag, tensor[listed], dtype))
    return Slot(tag, tensor[listed], "half" if dtype == "<f2" else "varint")


def _sized(slot: Slot) -> Slot | None:
    return slot if slot.value[1] - slot.value[0] == int(slot.dtype[-1]) else None


def value_of(data: bytes, slot: Slot) -> float:
    if slot.dtype == "<f4":
        return struct.unpack_from("<f", data, slot.value[0])[0]
    if slot.dtype == "varint":
        return varint(data, slot.value[0])[0]
    if slot.dtype == "half":
        return struct.unpack("<e", struct.pack("<H", varint(data, slot.value[0])[0]))[0]
    return float(np.frombuffer(data, slot.dtype, 1, slot.value[0])[0])
