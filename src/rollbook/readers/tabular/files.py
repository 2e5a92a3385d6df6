"""Opens a table's file, which may be gzipped."""

from __future__ import annotations

import gzip
import io
import zlib
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from rollbook.readers.tabular.cells import MAX_DECOMPRESSED


def unpacked(path: Path) -> Path:
    """The name that the file has once it is unpacked."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def suffix_of(path: Path) -> str:
    return unpacked(path).suffix.lower()


def size_of(path: Path) -> int:
    """The size of its content. A gzipped file that is damaged or above the limit raises ValueError."""
    status = path.stat()
    return (
        status.st_size if unpacked(path) == path else _unpacked_size(path, status.st_size, status.st_mtime_ns)
    )


def open_bytes(path: Path) -> IO[bytes]:
    if unpacked(path) == path:
        return path.open("rb")
    size_of(path)
    file: Any = gzip.open(path)  # noqa: SIM115
    return file


def open_text(path: Path) -> IO[str]:
    return io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig", errors="replace")


@lru_cache(maxsize=1024)
def _unpacked_size(path: Path, *version: int) -> int:
    """The size in the file's trailer wraps at 4 GB and may be wrong, so the content is counted."""
    try:
        with gzip.open(path) as file:
            size = file.seek(MAX_DECOMPRESSED + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from error
    if size > MAX_DECOMPRESSED:
        raise ValueError(
            f"{path} decompresses to more than the limit of {MAX_DECOMPRESSED >> 20} MB; unpack it"
        )
    return size
