"""Makes the folder of a fork. It holds its own copy of what it inherits, and so never needs its parent."""

import os
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np

from rollbook.core.model import ENV_STEP
from rollbook.store import episode_texts
from rollbook.store.format import manifest as manifests
from rollbook.store.format.layouts import SCALARS, TABLES, Layout, Rows, to_seconds
from rollbook.store.format.metadata_log import Note
from rollbook.store.history import counters_of
from rollbook.store.io.local import ATTACHMENTS, draft_beside, sync_directory, sync_file
from rollbook.store.lifecycle import Lifecycle
from rollbook.store.marks import Marker
from rollbook.store.reader import StoredRun
from rollbook.store.writer import Writer

# The machine's metrics count seconds from the start of each run.
_SYSTEM = "system/"


def make(folder: Path, manifest: manifests.Manifest, parent: StoredRun, step: int) -> None:
    """The folder appears whole or not at all. Of jobs that make it at the same moment, the first wins."""
    draft = Path(draft_beside(folder))
    draft.mkdir()
    try:
        manifests.write(draft, manifest)
        _inherit(Lifecycle.at(draft), parent, step)
        if parent.problems:
            raise ValueError(f"cannot fork a damaged run: {parent.problems[0]}")
        try:
            os.rename(draft, folder)
        except OSError:
            if not folder.exists():
                raise
        sync_directory(str(folder.parent))
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _inherit(life: Lifecycle, parent: StoredRun, step: int) -> None:
    """A checkpoint comes last, so that `restore` in the fork goes back to here and no further."""
    saved = next((mark for mark in reversed(parent.checkpoint_notes()) if mark["step"] == step), None)
    counters = counters_of(saved) if saved else {}
    writer, marker = life.new_writer(), Marker(life)
    try:
        for note in parent.notes(episode_texts.NOTE):
            episode_texts.note(writer, note["texts"])
        for table in TABLES:
            for rows in parent.rows_in_view(table):
                if not rows.key.name.startswith(_SYSTEM):
                    _append(writer, table, rows.take(_is_before(rows, step, saved)))
        # The rows of rollouts point into these files, which are all that have a writer's name there.
        for file in Path(parent.path, ATTACHMENTS).glob("??????-????????.*.*"):
            _copy_model(f"{ATTACHMENTS}/{file.name}", Path(parent.path), Path(writer.folder), step)
        for value in counters.values():
            _copy_model(value, Path(parent.path), Path(writer.folder), step)
        if saved is None:
            marker.rewind(writer, step)  # It settles the rows on other clocks that the fork logs again.
        marker.checkpoint(writer, step, counters)
    finally:
        writer.end(step)


def _is_before(rows: Rows, step: int, checkpoint: Note | None) -> np.ndarray:
    if rows.key.clock == ENV_STEP:
        return rows.step <= step
    is_later = checkpoint is not None and to_seconds(rows.time) > checkpoint["time"]
    return (rows.reached <= step) & np.logical_not(is_later)


def _append(writer: Writer, table: str, rows: Rows) -> None:
    """On another clock a record has one env step, by which a later rewind or fork places it."""
    if not len(rows.step):
        return
    name, clock, seed_index = rows.key
    names, split = ((name,), None) if table == SCALARS else (tuple(rows.columns), name)
    layout = Layout(clock, names, (1,) * len(names), split, has_seeds=True, has_times=True)
    changes = [] if clock == ENV_STEP else (np.flatnonzero(np.diff(rows.reached)) + 1).tolist()
    for first, end in pairwise([0, *changes, len(rows.step)]):
        part = rows.take(slice(first, end))
        writer.append(
            layout,
            part.step,
            list(part.columns.values()),
            seed_indices=np.full(end - first, seed_index),
            times=to_seconds(part.time),
            reached=int(part.step.max() if clock == ENV_STEP else part.reached[0]),
        )


def _copy_model(counter: object, parent: Path, fork: Path, step: int) -> None:
    """A checkpoint may name its model by a path within the run. A folder named after the step goes whole."""
    if not isinstance(counter, str) or not os.path.exists(parent / counter):
        return
    relative = Path(counter).parent if Path(counter).parent.name == str(step) else Path(counter)
    if relative.is_absolute() or ".." in relative.parts or not relative.parts:
        return
    source = parent / relative
    for file in filter(Path.is_file, [source, *source.rglob("*")]):
        copy = fork / file.relative_to(parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        sync_file(str(shutil.copy2(file, copy)))
