"""Answers as JSON, CSV and ranges of files."""

from __future__ import annotations

import json
import math
import re
import tempfile
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from starlette.responses import Response, StreamingResponse

from rollbook.board.server.auth import refusal
from rollbook.core.model import AttachedFile

if TYPE_CHECKING:
    from rollbook.query.export.arrow import Stream

_CHUNK_BYTES = 2**20
NOT_STORED = {"cache-control": "no-store"}
DOWNLOAD = NOT_STORED | {"content-disposition": "attachment"}


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, and null is the gap that plotly expects."""
    if isinstance(value, np.ndarray):
        finite = np.isfinite(value)
        return (value if finite.all() else np.where(finite, value, None)).tolist()  # type: ignore[call-overload]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(answer: dict[str, Any]) -> Response:
    text = json.dumps(_plain(answer), separators=(",", ":"))
    return Response(text, headers=NOT_STORED, media_type="application/json")


def as_csv(stream: Stream) -> Response:
    from rollbook.query.export import files

    def chunks(file: IO[bytes]) -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(_CHUNK_BYTES), b"")

    # Written whole at once, so that a slow download does not keep other requests from the runs.
    file = tempfile.TemporaryFile()  # noqa: SIM115
    files.write(stream, file, "csv")
    file.seek(0)
    return StreamingResponse(chunks(file), headers=DOWNLOAD, media_type="text/csv")


def as_file(file: AttachedFile, wanted: str | None) -> Response:
    """Browsers seek in a video by ranges. Starlette serves those only for a local path, not for S3."""
    size = file.size()
    start, stop, status = 0, size, 200
    # A file's name is random and its content final.
    headers = {"accept-ranges": "bytes", "cache-control": "private, max-age=31536000, immutable"}
    if (match := re.fullmatch(r"bytes=(\d{0,18})-(\d{0,18})", wanted or "")) and any(match.groups()):
        first, last = match.groups()
        start = int(first) if first else max(size - int(last), 0)
        stop, status = min(int(last) + 1, size) if first and last else size, 206
        if start >= stop:
            return refusal(416, f"the file has {size} bytes")
        headers["content-range"] = f"bytes {start}-{stop - 1}/{size}"
    chunks = (file.read(at, min(_CHUNK_BYTES, stop - at)) for at in range(start, stop, _CHUNK_BYTES))
    return StreamingResponse(chunks, status, headers | {"content-length": str(stop - start)}, file.media_type)
