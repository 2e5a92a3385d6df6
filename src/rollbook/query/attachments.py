"""The videos, images, texts and histograms of a run."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from rollbook.query.member import Member
from rollbook.store import attachments as stored
from rollbook.store.folder import Folder, LocalFolder
from rollbook.store.source import StoredRun


@dataclass(frozen=True)
class Histogram:
    """Equally wide bins from `low` to `high`."""

    counts: list[int]
    low: float
    high: float
    nonfinite: int


@dataclass(frozen=True)
class AttachedFile:
    folder: Folder
    place: str

    @property
    def name(self) -> str:
        return os.path.basename(self.place)

    @property
    def media_type(self) -> str:
        return stored.MEDIA_TYPES[os.path.splitext(self.place)[1]]

    def size(self) -> int:
        self._refuse_a_way_out()
        return self.folder.size(self.place)

    def read(self, offset: int = 0, size: int = -1) -> bytes:
        self._refuse_a_way_out()
        return self.folder.read(self.place, offset, size)

    def _refuse_a_way_out(self) -> None:
        """A run from someone else could hold a link to any file of its reader's."""
        if isinstance(self.folder, LocalFolder):
            path = os.path.join(os.path.realpath(self.folder.path), *self.place.split("/"))
            if os.path.realpath(path) != path:
                raise PermissionError(f"{self.folder.path}/{self.place} is a link, and is not followed")
            if not os.path.isfile(path):
                raise FileNotFoundError(f"{self.folder.path}/{self.place} is missing")


@dataclass(frozen=True)
class Attachment:
    name: str
    kind: str
    step: int
    clock: str
    time: float
    seed_index: int | None  # None where it belongs to all the run's seeds.
    superseded: bool
    content: AttachedFile | Histogram


def attachments(member: Member) -> list[Attachment]:
    """In the order in which each process recorded them. Other tools' runs have none."""
    if not isinstance(member.source, StoredRun):
        return []
    found = []
    for note in member.source.placed_notes(stored.NOTE):
        if content := _content(member.source.folder, note):
            labels = (
                note[key] for key in ("name", "kind", "step", "clock", "time", "seed_index", "superseded")
            )
            found.append(Attachment(*labels, content))  # type: ignore[call-arg]
        else:
            member.source._report(
                f"{member.source.folder.path}: an attachment of an unknown form is left out"
            )
    return found


def attached_file(member: Member, name: str) -> AttachedFile:
    place = stored.place_of(name)
    if place is None or not isinstance(member.source, StoredRun):
        raise KeyError(f"run {member.id!r} has no attached file {name!r}")
    return AttachedFile(member.source.folder, place)


def _content(folder: Folder, note: dict[str, Any]) -> AttachedFile | Histogram | None:
    if note.get("kind") == "histogram":
        return Histogram(note["counts"], note["low"], note["high"], note["nonfinite"])
    place = stored.place_of(note.get("file"))
    return AttachedFile(folder, place) if place and note.get("kind") in stored.KINDS else None
