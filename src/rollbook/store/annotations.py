"""Tags, annotations and exclusions: what people say about a run.

Each remark is a small file that never changes, so no writer can overwrite one and copies of a run
join theirs by taking all the files. Its number is above those that its author saw, and orders it.
"""

from __future__ import annotations

import json
import secrets
import time
from typing import TYPE_CHECKING, Any

from rollbook.core.masking import mask_text
from rollbook.store.io.local import REMARK, Folder
from rollbook.store.io.s3 import raise_outage

if TYPE_CHECKING:
    from rollbook.store.io.destinations import Place


def _number(name: str) -> int | None:
    digits = name.partition("-")[0]
    return int(digits) if name.endswith(REMARK) and digits.isdecimal() else None


def add(run: Place, kind: str, texts: list[str]) -> None:
    """`kind` is tag, untag, note, exclude or include."""
    number = 1 + max((_number(name) or 0 for name in run.entries()), default=0)
    texts = [mask_text(text, is_prose=True) for text in texts]
    body = json.dumps({"type": kind, "texts": texts, "time": time.time()}) + "\n"
    run.write(f"{number:06d}-{secrets.token_hex(4)}{REMARK}", body.encode())


class Remarks:
    """Reads each of a run's remarks once."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._known: dict[str, tuple[str, list[str]]] = {}

    def standing(self, problems: list[str]) -> dict[str, Any]:
        """The `tags`, `notes` and `excluded` of a `RunInfo`."""
        try:
            names = [name for name in self._folder.names() if name.endswith(REMARK)]
        except OSError:
            names = list(self._known)  # Reading the run's data reports it.
        if not names:
            return {}
        numbers = set(filter(None, map(_number, names)))
        lost = f"{self._folder.path}: a {REMARK} file, which holds a tag, note or exclusion, is missing"
        if len(numbers) < max(numbers, default=0) and lost not in problems:
            problems.append(lost)  # Each takes the number after the highest.
        tags: dict[str, None] = {}
        notes: list[str] = []
        excluded = None
        for _, name in sorted((number, name) for name in names if (number := _number(name))):
            kind, texts = self._read(name, problems)
            if kind == "tag":
                tags |= dict.fromkeys(texts)
            elif kind == "untag":
                tags = {tag: None for tag in tags if tag not in texts}
            elif kind == "note":
                notes += texts
            elif kind in ("exclude", "include"):
                excluded = " ".join(texts) if kind == "exclude" else None
        return {"tags": tuple(tags), "notes": tuple(notes), "excluded": excluded}

    def _read(self, name: str, problems: list[str]) -> tuple[str, list[str]]:
        if name not in self._known:
            try:
                body = json.loads(self._folder.read(name))
                self._known[name] = body["type"], [str(text) for text in body["texts"]]
            except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
                raise_outage(error)
                problem = f"{self._folder.path}/{name}, a tag, note or exclusion, cannot be read: {error}"
                if problem not in problems:
                    problems.append(problem)
        return self._known.get(name, ("", []))
