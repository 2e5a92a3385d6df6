"""The records of a `.wandb` file, which is a LevelDB log with a header of its own and zlib's checksum.

The file is a row of blocks. A record that does not fit its block is cut into fragments, so after damage
the next block is a way back in.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO
from zlib import crc32

MAGIC = b":W&B\xe1\xbe\x00"
BLOCK = 32 << 10
MAX_RECORD = 64 << 20
_CHUNK = 128 * BLOCK
_HEADER = struct.Struct("<IHB")  # A checksum of the kind and the data, the data's length, and the kind.
_FULL, _FIRST, _LAST = 1, 2, 4
_SEEDS = [crc32(bytes([kind])) for kind in range(_LAST + 1)]


def check_header(file: BinaryIO) -> None:
    """A file that has only just been made may lack some of its header."""
    file.seek(0)
    header = file.read(len(MAGIC))
    if not MAGIC.startswith(header):
        kind = f"has version {header[-1]} of" if header[:-1] == MAGIC[:-1] else "does not begin as"
        raise ValueError(f"{file.name} {kind} W&B's log, and cannot be read")


@dataclass
class Cursor:
    """How far a file has been read. An unfinished record is read again on the next call."""

    offset: int = len(MAGIC)
    problems: list[str] = field(default_factory=list)
    tail: str | None = None

    def chunks(self, file: BinaryIO, size: int) -> Iterator[list[bytes]]:
        """The verified records up to `size`, some megabytes at a time."""
        fragments: list[bytes] = []
        for base in range(self.offset - self.offset % BLOCK, size, _CHUNK):
            file.seek(base)
            buffer = file.read(min(_CHUNK, size - base))
            records: list[bytes] = []
            for block in range(0, len(buffer), BLOCK):
                self._read_block(buffer[block : block + BLOCK], base + block, records, fragments)
            yield records
        partial = f"byte {self.offset}: the file ends in a partial record, which is left out"
        self.tail = partial if size - self.offset >= _HEADER.size else None

    def _read_block(self, block: bytes, base: int, records: list[bytes], fragments: list[bytes]) -> None:
        at = done = max(0, self.offset - base)
        unpack, last = _HEADER.unpack_from, len(block) - 7
        while at <= last:
            checksum, length, kind = unpack(block, at)
            end = at + 7 + length
            data = block[at + 7 : end]
            if not _FULL <= kind <= _LAST or crc32(data, _SEEDS[kind]) != checksum:
                if len(block) < end <= BLOCK:  # The rest has yet to be written.
                    break
                self.problems.append(f"byte {base + at}: {len(block) - at:,} damaged bytes are skipped")
                fragments.clear()
                done = len(block)
                break
            if kind == _FULL:
                records.append(data)
            elif self._unfinished(kind, data, base + at, records, fragments):
                at = end
                continue
            at = done = end
        if done:
            self.offset = base + done

    def _unfinished(
        self, kind: int, data: bytes, offset: int, records: list[bytes], fragments: list[bytes]
    ) -> bool:
        if kind == _FIRST:
            fragments.clear()
        elif not fragments:  # Its beginning was skipped.
            return False
        fragments.append(data)
        if len(fragments) * BLOCK > MAX_RECORD:
            self.problems.append(
                f"byte {offset}: a record above the limit of {MAX_RECORD >> 20} MB is skipped"
            )
        elif kind != _LAST:
            return True
        else:
            records.append(b"".join(fragments))
        fragments.clear()
        return False
