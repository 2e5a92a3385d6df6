"""The checksummed frame around everything in a journal or a notes file."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

import numpy as np

MAGIC = b"\xf7RB\xc1"
WORD = 8
# magic, size of the whole record, layout, rows, env step reached, wall time
HEADER = struct.Struct("<4sIIIqd")
HEADER_WORDS = HEADER.size // WORD
# The size once more, then the checksum.
TRAILER_BYTES = 8
OVERHEAD = HEADER.size + TRAILER_BYTES
MAX_RECORD_BYTES = 2**31

# The CRC-32 of any bytes followed by their own CRC is this constant. Starting each checksum from it
# makes it the CRC of any number of whole records too, so that one call verifies a file.
RESIDUE = 0x2144DF1C

pack_u32 = struct.Struct("<I").pack
_MAGIC_NUMBER = int.from_bytes(MAGIC, "little")


def frame(layout: int, rows: int, reached: int, time: float, payload: Sequence[Any]) -> list[Any]:
    """The buffers of one record. Those of `payload` are flat and contiguous, and are not copied."""
    size = OVERHEAD + sum(memoryview(part).nbytes for part in payload)
    if size > MAX_RECORD_BYTES:
        raise ValueError(f"one call can record 2 GiB, and this one holds {size / 2**30:.1f}; split it")
    parts = [HEADER.pack(MAGIC, size, layout, rows, reached, time), *payload, pack_u32(size)]
    checksum = RESIDUE
    for part in parts:
        checksum = crc32(part, checksum)
    return [*parts, pack_u32(checksum)]


@dataclass
class Scan:
    """The valid records in a stretch of a file."""

    words: np.ndarray  # int64: the records, back to back
    starts: np.ndarray  # the index in `words` at which each begins
    positions: np.ndarray  # the file offset at which each ends
    resume_at: int  # the file offset of the first byte that is not yet accounted for
    damage: list[tuple[int, int]] = field(default_factory=list)  # file offsets, from and to

    @property
    def layouts(self) -> np.ndarray:
        return self.words[self.starts + 1] & 0xFFFFFFFF

    @property
    def rows(self) -> np.ndarray:
        return (self.words[self.starts + 1] >> 32) & 0xFFFFFFFF

    @property
    def sizes(self) -> np.ndarray:
        return (self.words[self.starts] >> 32) & 0xFFFFFFFF


def claimed_size(data: bytes, at: int = 0) -> int:
    """The size in the header at this offset, or 0 where no header can be."""
    size = int.from_bytes(data[at + 4 : at + 8], "little")
    plausible = data[at : at + 4] == MAGIC and OVERHEAD <= size <= MAX_RECORD_BYTES and size % WORD == 0
    return size if plausible and at + 8 <= len(data) else 0


def scan(data: bytes, offset: int = 0, file_size: int | None = None) -> Scan:
    """Find the records in `data`, which was read at `offset` from a file of `file_size` bytes."""
    beyond = 0 if file_size is None else file_size - offset - len(data)
    sound = _scan_sound(data, offset) if len(data) > 4096 else None
    if sound is not None:
        rest = data[sound.resume_at - offset :]
        if beyond > 0 or (is_torn(rest) and rest.find(MAGIC, 1) < 0):
            return sound
    return _scan_one_by_one(data, offset, beyond)


def scan_stretch(read: Callable[[int, int], bytes], offset: int, size: int, stretch: int) -> Scan:
    """The records in the next `stretch` bytes of a file of this size, or the next one if it is longer."""
    data = read(offset, min(stretch, size - offset))
    if len(data) < claimed_size(data) <= size - offset:
        data = read(offset, claimed_size(data))
    return scan(data, offset, size if len(data) >= stretch else None)


def _scan_sound(data: bytes, offset: int) -> Scan | None:
    """The usual case, without a loop: whole records back to back, and perhaps the start of one more."""
    words = np.frombuffer(data, "<i8", len(data) // WORD)
    halves = words.view("<u4")
    starts = np.flatnonzero(halves[::2] == _MAGIC_NUMBER)
    sizes = halves[2 * starts + 1].astype(np.int64)
    ends = starts * WORD + sizes
    if len(starts) and ends[-1] > len(data):
        starts, ends, sizes = starts[:-1], ends[:-1], sizes[:-1]
    if not len(starts) or starts[0] != 0 or sizes.min() < OVERHEAD or ends[-1] % WORD:
        return None
    if not np.array_equal(ends[:-1], starts[1:] * WORD):
        return None
    if crc32(memoryview(data)[: ends[-1]], RESIDUE) != RESIDUE:
        return None
    return Scan(words, starts, ends + offset, offset + int(ends[-1]))


def is_torn(tail: bytes) -> bool:
    """Whether this is the start of a record that was never finished, and not a damaged one."""
    if len(tail) < WORD:
        return MAGIC.startswith(tail[:4])
    # A record that verifies once its size is mended is all there, and damaged.
    mended = crc32(memoryview(tail)[WORD:], crc32(MAGIC + pack_u32(len(tail) % 2**32), RESIDUE))
    size, rows = claimed_size(tail), int.from_bytes(tail[12:16], "little") if len(tail) >= 16 else 0
    # Noise from the size on would otherwise pass for the start of a huge record.
    holds_rows = not rows or (size - OVERHEAD) % (WORD * rows) == 0
    return size > len(tail) and holds_rows and mended != RESIDUE


def _scan_one_by_one(data: bytes, offset: int, beyond: int) -> Scan:
    view = memoryview(data)
    spans: list[tuple[int, int]] = []
    damage = []
    at = settled = 0
    while 0 <= at < len(data):
        size = claimed_size(data, at)
        if at > 0 and len(data) < at + size <= len(data) + beyond:
            break  # The caller's next read starts with this record.
        framed = size and data[at + size - 8 : at + size - 4] == pack_u32(size)
        if framed and at + size <= len(data) and crc32(view[at : at + size], RESIDUE) == RESIDUE:
            if at > settled:
                damage.append((offset + settled, offset + at))
            spans.append((at, at + size))
            at = settled = at + size
        else:
            at = data.find(MAGIC, at + 1)

    if beyond > 0:
        # Leave the last bytes for the next read: a header may begin in them.
        stop = max(settled, len(data) - WORD if at < 0 else at)
        if stop > settled:
            damage.append((offset + settled, offset + stop))
        settled = stop
    elif not is_torn(data[settled:]):
        damage.append((offset + settled, offset + len(data)))

    bounds = np.array(spans, np.int64).reshape(-1, 2)
    lengths = (bounds[:, 1] - bounds[:, 0]) // WORD
    words = np.frombuffer(b"".join(view[start:end] for start, end in spans), "<i8")
    return Scan(words, np.cumsum(lengths) - lengths, bounds[:, 1] + offset, offset + settled, damage)


def describe_damage(path: str, span: tuple[int, int]) -> str:
    return f"{path}: bytes {span[0]} to {span[1]} are damaged; the records there are left out"
