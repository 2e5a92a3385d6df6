"""Turns the journals of writers that are gone into Parquet.

A segment appears whole, by a rename, and holds all of its journal's rows for one table. Readers take
a table from the segment where there is one and from the journal otherwise, so each row is seen
once at every stage. The journal goes last.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from rollbook.store import manifest, notes
from rollbook.store.folder import (
    COPIED,
    JOURNAL,
    NOTES,
    UNFINISHED,
    LocalFolder,
    replacing,
    segment_name,
    writers_in,
)
from rollbook.store.journal import Journal, last_record
from rollbook.store.layouts import NOTE, SCALARS
from rollbook.store.liveness import Life, life_of
from rollbook.store.notes import NoteBook, WriterNotes


def seal_run(path: str | os.PathLike[str], *, assume_dead: bool = False) -> list[str]:
    """Returns the writers sealed. `assume_dead` includes those that are only known to be silent."""
    folder = LocalFolder(path)
    seeds = manifest.seed_axis(manifest.read(folder))
    entries = folder.entries()
    book = NoteBook(folder).refresh(entries, distrust_sizes=True)
    now = _file_system_time(folder) if assume_dead else 0.0
    sealed = []
    for writer in writers_in(name for name in entries if name.endswith(JOURNAL)):
        known = book.writers.get(writer) or WriterNotes()
        end = known.find("end")
        if writer + COPIED in entries and not (end and entries[writer + JOURNAL].size >= end["size"]):
            continue  # The original may hold more, which a segment made here would hide.
        seen = max(entries[name].modified for name in (writer + JOURNAL, writer + NOTES) if name in entries)
        if life_of(known, now - seen) is not Life.ALIVE:
            # The journal, or a draft, vanishes if another process finishes sealing it first.
            with suppress(FileNotFoundError):
                _seal(folder, writer, seeds, has_ended=end is not None)
                sealed.append(writer)
    return sealed


def _file_system_time(folder: LocalFolder) -> float:
    """By the clock that stamps the heartbeats, which over NFS is the server's and not this node's."""
    probe = os.path.join(folder.path, f".clock.{os.urandom(4).hex()}{UNFINISHED}")
    with open(probe, "xb"):
        pass
    try:
        return os.stat(probe).st_mtime
    finally:
        os.unlink(probe)


def _seal(folder: LocalFolder, writer: str, seeds: Sequence[int | None], *, has_ended: bool) -> None:
    journal = Journal(folder, writer, len(seeds))
    columns: dict[str, dict[str, None]] = {}
    problems = []
    for chunk in journal.chunks():
        problems += [problem.removeprefix(folder.path + "/") for problem in chunk.problems]
        for layout in chunk.defined.values():
            names = ["value"] if layout.table == SCALARS else layout.names
            columns.setdefault(layout.table, {}).update(dict.fromkeys(names))

    for table, wanted in columns.items():
        from rollbook.store import segments

        stream = (
            rows for chunk in journal.chunks() for rows in chunk.rows(table, lambda *_: True, len(seeds))
        )
        with replacing(os.path.join(folder.path, segment_name(writer, table))) as draft:
            segments.write(draft, table, stream, list(wanted), seeds, list(dict.fromkeys(problems)))

    if not has_ended:
        # A resumed job needs the step that this writer reached, and must not load Parquet for it.
        size, reached = last_record(partial(folder.read, writer + JOURNAL), folder.size(writer + JOURNAL))
        with open(os.path.join(folder.path, writer + NOTES), "ab") as file:
            end = {"type": "end", "size": size, "reached": reached, "tables": sorted(columns)}
            file.write(notes.encode(NOTE, end) * 2)
            file.flush()
            os.fsync(file.fileno())

    source = os.path.join(folder.path, writer + JOURNAL)
    if problems:
        os.replace(source, source + ".damaged")  # Its bytes may yet be worth something to someone.
    else:
        os.unlink(source)
    for name in os.listdir(folder.path):
        if name.startswith(f".{writer}") and name.endswith(UNFINISHED):
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(folder.path, name))
