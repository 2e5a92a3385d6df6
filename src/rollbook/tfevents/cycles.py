"""A quick way through stretches in which a writer logs the same tags in the same order, over and over.

Such a stretch is a matrix with a row for each round, so its records need no finding and no sorting.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import BinaryIO

import numpy as np
from google_crc32c import value as crc32c

from rollbook.tfevents.decode import Chunk, structure_mask
from rollbook.tfevents.framing import FRAME, HEADER, Cursor, checksum, length_in, unmask
from rollbook.tfevents.wire import MALFORMED, Event, read_event

_STRETCH = 2 << 20
_PROBE = 64 << 10
_MOST_TAGS = 200
_AT_ONCE = 100
# A record's offset in its round, the length of its data, and what it holds.
_Round = list[tuple[int, int, Event]]


def chunks(cursor: Cursor, file: BinaryIO, size: int) -> Iterator[Chunk]:
    """The content up to `size`. The longer no cycle is found, the more rarely one is looked for."""
    stride = _PROBE // 2
    while size - cursor.offset > _PROBE:
        start = cursor.offset
        yield from _cycle(cursor, file, size)
        if cursor.offset > start:
            stride, start = _PROBE // 2, cursor.offset
        yield from map(Chunk, cursor.chunks(file, size, until=start + stride))
        if cursor.offset == start:  # Damage lies ahead.
            break
        stride *= 32
    yield from map(Chunk, cursor.chunks(file, size))


def _cycle(cursor: Cursor, file: BinaryIO, size: int) -> Iterator[Chunk]:
    """Moves past the rounds at the cursor that are sound and like the first, if they are many."""
    file.seek(cursor.offset)
    records = _first_round(head := file.read(_PROBE))
    if not records:
        return
    width = records[-1][0] + records[-1][1] + FRAME
    mask = np.full(width, 0xFF, np.uint8)
    for at, length, event in records:
        mask[at + HEADER : at + HEADER + length] = structure_mask(length, event, with_tags=True)
        mask[at + HEADER + length : at + length + FRAME] = 0
    probed = np.frombuffer(head, np.uint8, len(head) // width * width).reshape(-1, width)
    if _alike(probed, probed[0], mask) < len(probed):
        return
    buffer = np.empty((min(_STRETCH, size - cursor.offset) // width, width), np.uint8)
    plain = _unmasked(probed[:1].copy(), records).tobytes()
    expected = cache(lambda count: crc32c(plain * count))
    while True:
        file.seek(cursor.offset)
        whole = min(file.readinto(buffer), size - cursor.offset) // width  # type: ignore[attr-defined]
        rounds = _unmasked(buffer[: _alike(buffer[:whole], probed[0], mask)], records)
        # The first round is sound, so as in `framing`, one checksum tells whether all are.
        if not len(rounds) or crc32c(rounds.tobytes()) != expected(len(rounds)):
            return
        chunk, offsets = Chunk([]), cursor.offset + width * np.arange(len(rounds))
        for at, length, event in records:
            chunk.add_together(
                offsets + at, rounds[:, at + HEADER : at + HEADER + length], event, same_tags=True
            )
        cursor.offset += rounds.size
        yield chunk
        if len(rounds) < len(buffer):
            return


def _unmasked(rounds: np.ndarray, records: _Round) -> np.ndarray:
    for at, length, _ in records:
        unmask(rounds[:, at + HEADER + length : at + length + FRAME])
    return rounds


def _first_round(data: bytes) -> _Round:
    """The records up to where the first one's tag comes again. Empty unless all are plain scalars."""
    records: _Round = []
    at, first_tag = 0, None
    while len(records) <= _MOST_TAGS and (length := length_in(data[at : at + HEADER])):
        record, stored = (
            data[at + HEADER : at + HEADER + length],
            data[at + HEADER + length : at + length + FRAME],
        )
        try:
            event = read_event(record)
        except MALFORMED:
            break
        if stored != checksum(record).to_bytes(4, "little") or not event.slots or not event.has_fixed_sizes:
            break
        if (tag := record[slice(*event.slots[0].tag)]) == first_tag:
            return records
        records.append((at, length, event))
        at, first_tag = at + length + FRAME, first_tag or tag
    return []


def _alike(rounds: np.ndarray, first: np.ndarray, mask: np.ndarray) -> int:
    """How many rounds come before one of another structure. A few at a time stay in the CPU's cache."""
    for start in range(0, len(rounds), _AT_ONCE):
        differs = ((rounds[start : start + _AT_ONCE] ^ first) & mask).max(axis=1) != 0
        if differs.any():
            return start + int(differs.argmax())
    return len(rounds)
