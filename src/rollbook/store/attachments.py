"""Videos, images, texts and histograms: a note for each, and for most a file under `attachments/`."""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Callable
from typing import Any

from rollbook.store.folder import ATTACHMENTS, replacing, sync_directory

NOTE = "attachment"
KINDS = ("video", "image", "text", "histogram")
# Only formats that a browser shows without running anything in them, so no SVG or HTML.
MEDIA_TYPES = {
    ".mp4": "video/mp4",
    ".webm": "video/webm",
    ".gif": "image/gif",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".webp": "image/webp",
    ".txt": "text/plain; charset=utf-8",
}
_FILE_NAME = re.compile(r"[0-9a-f]{24}(\.[a-z0-9]+)")


def save(run_folder: str | os.PathLike[str], suffix: str, write: Callable[[str], object]) -> str:
    """Has `write` fill a new file, and gives its name once it is on disk. Users' names never become paths."""
    folder = os.path.join(run_folder, ATTACHMENTS)
    if not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
        sync_directory(os.fspath(run_folder))
    name = secrets.token_hex(12) + suffix
    with replacing(os.path.join(folder, name)) as draft:
        write(draft)
    return name


def place_of(name: Any) -> str | None:
    """Where in the run's folder a note's file lies, or `None` for a name that `save` cannot have given."""
    match = _FILE_NAME.fullmatch(name) if isinstance(name, str) else None
    return f"{ATTACHMENTS}/{name}" if match and match[1] in MEDIA_TYPES else None
