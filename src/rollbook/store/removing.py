"""Removes runs from a disk. A rename takes each out of view first, so it is always whole or gone."""

import os
import shutil
import time
from pathlib import Path

from rollbook.core.text import some_of
from rollbook.store import attachments
from rollbook.store.format.metadata_log import NoteBook
from rollbook.store.io.destinations import LocalPlace
from rollbook.store.io.local import (
    ATTACHMENTS,
    MANIFEST,
    NOTES,
    REMARK,
    UNFINISHED,
    draft_beside,
    sync_directory,
    writer_of,
)
from rollbook.store.io.run_files import units
from rollbook.store.io.s3 import is_remote
from rollbook.store.liveness import Life, life_of
from rollbook.store.reader import StoredRun

_REMOVED = "rollbook-removed"


def check(path: str) -> int:
    """Returns the bytes that removing the run would free, or raises `ValueError` with what forbids it."""
    if is_remote(path):
        raise ValueError(f"{path} is in a bucket, where a run cannot be removed in one step")
    if os.path.islink(path):
        raise ValueError(f"{path} is a link; name the run itself, {os.path.realpath(path)}")
    place = LocalPlace(path)
    run, entries, now = StoredRun(place), place.entries(), time.time()
    # An actor can outlive the job that ended the run.
    writers = NoteBook(place).refresh(entries).writers
    lives = [life_of(notes, now - entries[name + NOTES].modified) for name, notes in writers.items()]
    if run.info.status == "running" or Life.ALIVE in lives:
        raise ValueError(f"{path} is live; stop its job first")
    files = {
        file.relative_to(path).as_posix(): file.lstat()
        for folder, _, names in os.walk(path)
        for file in (Path(folder, name) for name in names)
    }
    if inner := [unit.relative for unit in units(files) if unit.is_run and unit.relative]:  # type: ignore[arg-type]
        raise ValueError(f"{path} holds other runs; remove those first: {some_of(inner)}")
    if run.shares_folder and (others := [name for name in files if not _is_own(name)]):
        raise ValueError(f"{path} also holds files that rollbook did not write: {some_of(sorted(others))}")
    return sum(status.st_size for status in files.values())


def _is_own(name: str) -> bool:
    is_events = "tfevents" in name and ".rollbook" in name
    is_record = name == MANIFEST or writer_of(name) or attachments.DIFF_NAME.fullmatch(name)
    return bool(is_events or is_record or name.endswith(REMARK) or name.startswith(ATTACHMENTS + "/"))


def remove(path: str) -> int:
    """Returns the bytes freed. It checks again, as a job may have resumed the run since it was listed."""
    size, store = check(path), Path(path).absolute().parent
    os.rename(path, hidden := draft_beside(store / _REMOVED))
    sync_directory(str(store))
    shutil.rmtree(hidden)
    return size


def finish_removals(store: str) -> None:
    """Deletes what a removal that was killed has left in this folder."""
    for hidden in Path(store).glob(f".{_REMOVED}.*{UNFINISHED}"):
        shutil.rmtree(hidden, ignore_errors=True)
