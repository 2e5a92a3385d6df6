"""Finds the runs under an `s3://` path, from one listing and each run's `run.json`."""

from __future__ import annotations

import posixpath
import re
import shlex

from rollbook.core.threads import in_threads
from rollbook.query.executor import Progress
from rollbook.query.run_view import RunView
from rollbook.store.format.manifest import NewerFormat, NotARun
from rollbook.store.io.local import MANIFEST, writer_of
from rollbook.store.io.run_files import Unit, folders_above, units
from rollbook.store.io.s3 import RemoteFolder
from rollbook.store.reader import StoredRun

# A folder with this file in it, such as a report, holds no runs whatever it looks like.
IGNORE = ".rollbook-ignore"
_OTHER_LOG = re.compile(r"tfevents|\.(csv|tsv|jsonl|ndjson|npz|parquet)$|(^|/)(progress|result)\.(json|txt)$")


def is_foreign_event_file(name: str) -> bool:
    """Those that a run writes beside itself repeat what it has recorded."""
    name = posixpath.basename(name)
    return "tfevents" in name and ".rollbook" not in name


class FindInBucket:
    def __init__(self, url: str, progress: Progress | None) -> None:
        self.members: list[RunView] = []
        self.refusals: list[ValueError] = []
        self.messages: list[str] = []
        folder = RemoteFolder(url)
        above, _, name = folder.path.rpartition("/")
        if "/" in folder.key and (name == MANIFEST or writer_of(name)):
            folder = RemoteFolder(above)
        self.root = folder.path
        entries = folder.list(recursive=True)
        if not entries and not folder.exists():
            raise FileNotFoundError(f"{url} does not exist")

        # Hidden folders are passed over, as they are on a disk.
        found = [unit for unit in units(entries) if "/." not in f"/{unit.relative}"]
        found.sort(key=lambda unit: unit.relative.split("/"))
        closed = {unit.relative for unit in found if unit.relative and IGNORE in unit.entries}
        others = [self.root] if not entries and _OTHER_LOG.search(name) else []
        for done, (unit, run) in enumerate(zip(found, in_threads(self._open, found), strict=True), 1):
            if progress is not None:
                progress("Finding runs", done, len(found))
            if unit.relative in closed or not closed.isdisjoint(folders_above(unit.relative)):
                continue
            if isinstance(run, StoredRun):
                self.members.append(RunView(run, run.id))
                if run.shares_folder:
                    logs = filter(is_foreign_event_file, unit.entries)
                    others += [posixpath.join(self.root, unit.relative, name) for name in logs]
                else:
                    closed.add(unit.relative)
            elif run is not None:
                self.refusals.append(run)
            else:
                logs = filter(_OTHER_LOG.search, unit.entries)
                others += [posixpath.join(self.root, unit.relative, name) for name in logs]
        if others:
            source = self.root if entries else above
            self.refusals.append(
                ValueError(
                    f"other tools' logs, such as {others[0]}, are read from a folder only; copy them there "
                    f"first: rollbook sync {shlex.quote(source)} FOLDER"
                )
            )

    def _open(self, unit: Unit) -> StoredRun | NewerFormat | None:
        if not unit.is_run:
            return None
        folder = RemoteFolder(f"{self.root}/{unit.relative}", (n for n in unit.entries if "/" not in n))
        try:
            return StoredRun(folder, unit.relative or None)
        except NotARun:
            return None
        except NewerFormat as refusal:
            return refusal
