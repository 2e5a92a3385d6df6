"""Beginning, resuming and ending a run. Each is noted in the writer's notes as well as in `run.json`."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rollbook.store import manifest as manifests
from rollbook.store.folder import LocalFolder
from rollbook.store.history import History
from rollbook.store.layouts import NO_STEP
from rollbook.store.manifest import Manifest
from rollbook.store.notes import NoteBook
from rollbook.store.writer import Writer


@contextmanager
def _new_writer(path: str | os.PathLike[str]) -> Iterator[Writer]:
    writer = Writer(path)
    try:
        yield writer
    except BaseException:
        with suppress(OSError):
            writer.end()
        raise


def begin(path: str | os.PathLike[str], manifest: Manifest) -> Writer:
    """Make an existing folder a run."""
    manifests.write(path, manifest)
    with _new_writer(path) as writer:
        writer.note("start", order=0, manifest=manifest)
    return writer


def resume(path: str | os.PathLike[str], labels: dict[str, Any], **attempt: Any) -> tuple[Writer, int]:
    """Returns a writer and the env step reached. `attempt` is kept in the manifest's `resumes`."""
    book = NoteBook(LocalFolder(path))
    with _new_writer(path) as writer:
        writer.note("resume", order=book.catch_up().next_order(), **attempt)
        return writer, _update(book, writer, status="running", **labels)


def add_config(book: NoteBook, writer: Writer, config: dict[str, Any]) -> None:
    writer.note("config", order=book.catch_up().next_order(), config=config)
    _update(book, writer)


def finish(book: NoteBook, writer: Writer, status: str) -> None:
    writer.sync()
    reached = _update(book, writer, status=status)
    writer.note(
        "close", order=book.next_order(), status=status, last_step=None if reached == NO_STEP else reached
    )


def _update(book: NoteBook, writer: Writer, **changes: Any) -> int:
    reached = History(book.catch_up()).env_step(book.folder)
    changes.update(updated=time.time(), last_step=None if reached == NO_STEP else reached)
    manifests.write(writer.folder, manifests.read(book.folder) | manifests.additions(book) | changes)
    return reached
