"""`load`: finds the runs under some paths, whichever tool wrote them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rollbook.model import RunInfo, Source
from rollbook.query.buckets import IGNORE, FindInBucket, is_foreign_event_file
from rollbook.query.labelling import fill_labels
from rollbook.query.member import Member, Renaming
from rollbook.query.runs import Runs
from rollbook.query.spread import Progress, Spread, warn
from rollbook.store.folder import ATTACHMENTS, MANIFEST, LocalFolder, writer_of
from rollbook.store.manifest import NewerFormat, NotARun
from rollbook.store.places import leads_back
from rollbook.store.remote import is_remote
from rollbook.store.source import StoredRun
from rollbook.store.tree import own_name

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
# A folder with no more than this is searched with no progress shown.
_QUICK_ENTRIES = 100


def load(
    paths: Paths,
    *,
    pattern: str | None = None,
    step: str | None = None,
    rename: Mapping[str, str] | None = None,
    client: Any = None,
    progress: Progress | None = None,
) -> Runs:
    """Open a store, a run, another tool's folder or file, or a list of any of these. No data is read yet.

    A store or a run may lie at an `s3://` path.
    `pattern`, such as "{algo}/{env}/seed{seed}", labels other tools' runs from their relative path.
    `step` names a table's step column. `rename` maps metric names onto others; a `*` in an old name
    stands for any text. With a Dask `client`, its workers do the reading. `progress(label, done,
    total)` is called as runs are read.
    """
    listed = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    renaming = Renaming(rename)
    finds: list[_Find | FindInBucket] = [
        FindInBucket(path, progress) if is_remote(path) else _Find(path, pattern, step, progress)
        for path in listed
    ]
    found = [(find.root, member) for find in finds for member in find.members]
    for root, member in found:
        fill_labels(member, root, pattern)
    members = _distinct(found)
    refusals = [refusal for find in finds for refusal in find.refusals]
    if refusals and not members:
        raise refusals[0]
    for message in [*map(str, refusals), *(message for find in finds for message in find.messages)]:
        warn(message)
    for member in members:
        member.rename = renaming
    return Runs(members, Spread(client, progress))


class _Find:
    """The runs under one path."""

    def __init__(self, path: str, pattern: str | None, step: str | None, progress: Progress | None) -> None:
        self.members: list[Member] = []
        self.refusals: list[ValueError] = []
        self.messages: list[str] = []
        self.root = os.path.abspath(os.path.expanduser(path))
        self._progress = progress
        self._files: list[Path] = []
        self._visited = {os.path.realpath(self.root)}
        if not os.path.exists(self.root):
            raise FileNotFoundError(f"{path} does not exist")
        folder, name = os.path.split(self.root)
        if os.path.isdir(self.root):
            self._walk(self.root, "")
        elif not ((name == MANIFEST or writer_of(name)) and self._open(folder, "")):
            self._files.append(Path(self.root))
        if self._files:
            self._find_foreign(pattern, step)

    def _open(self, folder: str, relative: str) -> bool:
        try:
            run = StoredRun(LocalFolder(folder), relative or None)
        except NotARun:
            return False
        except NewerFormat as refusal:
            self.refusals.append(refusal)
            return True
        self.members.append(Member(run, run.id))
        if run.summary.get("shares_folder"):
            self._walk_entries(folder, relative, self._list(folder), inside_run=True)
        return True

    def _list(self, folder: str) -> list[os.DirEntry[str]]:
        with os.scandir(folder) as listing:
            return sorted((entry for entry in listing if entry.name[0] != "."), key=lambda entry: entry.name)

    def _walk(self, folder: str, relative: str, *, inside_run: bool = False) -> None:
        try:
            if os.access(f"{folder}/{MANIFEST}", os.F_OK) and self._open(folder, relative):
                return
            if relative and os.access(f"{folder}/{IGNORE}", os.F_OK):
                return
            entries = self._list(folder)
            if not (any(writer_of(entry.name) for entry in entries) and self._open(folder, relative)):
                self._walk_entries(folder, relative, entries, inside_run=inside_run)
        except OSError as error:
            if not relative:
                raise
            self.messages.append(f"{folder} cannot be read and is left out: {error.strerror}")

    def _walk_entries(
        self, folder: str, relative: str, entries: list[os.DirEntry[str]], *, inside_run: bool
    ) -> None:
        # Links come last, so that a run with a link such as `latest` keeps its own name.
        for done, entry in enumerate(sorted(entries, key=os.DirEntry.is_symlink), 1):
            if self._progress is not None and not relative and len(entries) > _QUICK_ENTRIES:
                self._progress("Finding runs", done, len(entries))
            if entry.is_dir():
                if not (inside_run and entry.name == ATTACHMENTS) and not leads_back(entry, self._visited):
                    below = f"{relative}/{entry.name}" if relative else entry.name
                    self._walk(entry.path, below, inside_run=inside_run)
            elif entry.is_file() and (not inside_run or is_foreign_event_file(entry.name)):
                self._files.append(Path(entry.path))

    def _find_foreign(self, pattern: str | None, step: str | None) -> None:
        from rollbook.readers import find_runs

        try:
            sources, messages = find_runs(Path(self.root), self._files, pattern=pattern, step=step)
        except ValueError as refusal:
            self.refusals.append(refusal)
            return
        stored = {member.id for member in self.members}
        exports = dict.fromkeys(source.info.path for source in sources if _repeats(source.info, stored))
        self.members += [
            Member(source, source.info.id) for source in sources if not _repeats(source.info, stored)
        ]
        self.messages += [
            f"{path} repeats runs that lie beside it; their rows count once" for path in exports
        ]
        self.messages += messages


def _repeats(info: RunInfo, stored: set[str]) -> bool:
    """Whether these are rows of an export, whose `run` column names one of the stored runs."""
    _, in_table, labels = f"/{info.id}".partition(f"/{Path(info.path).stem}/")
    return bool(in_table) and labels.partition(",")[0] in stored and os.path.isfile(info.path)


def _identity(source: Source) -> tuple[str, ...]:
    if isinstance(source, StoredRun):
        uid = source.summary["uid"]
        return uid, own_name(source.id.rpartition("/")[2], uid)
    return source.info.path, source.info.format, source.info.id.rpartition("/")[2]


def _distinct(found: list[tuple[str, Member]]) -> list[Member]:
    """A run counts once, however often it is named or was copied, and no two runs share an id."""
    kept: dict[tuple[str, ...], tuple[str, Member]] = {}
    for root, member in found:
        first = kept.setdefault(_identity(member.source), (root, member))[1]
        if first is not member and (used := first.info.path) != (copy := member.info.path):
            warn(f"{copy} is a copy of {used} and is left out; `rollbook sync` joins copies")

    uses = Counter(member.id for _, member in kept.values())
    roots = sorted({root for root, _ in kept.values()})
    common = "/".join(os.path.commonprefix([root.split("/")[:-1] for root in roots]))  # noqa: RUF071
    taken: Counter[str] = Counter()
    for root, member in kept.values():
        if uses[member.id] > 1 and len(roots) > 1:
            prefix = root.removeprefix(common).strip("/")
            member.id = prefix if member.info.path == root else f"{prefix}/{member.id}"
        taken[member.id] += 1
        if taken[member.id] > 1:
            member.id += f" ({taken[member.id]})"
    return [member for _, member in kept.values()]
