"""Finds the files that a run has lost, wherever the rest of it shows that they existed."""

from collections.abc import Collection, Iterator

from rollbook.store.format.layouts import TABLES
from rollbook.store.format.manifest import Manifest
from rollbook.store.format.metadata_log import NoteBook
from rollbook.store.io.local import JOURNAL, NOTES, segment_name, writers_in

_RISK = "points that it superseded may be back in view"


def missing_files(manifest: Manifest, names: Collection[str], book: NoteBook) -> list[str]:
    """A message for each loss. The manifest must have been read before the folder was listed."""
    if manifest.get("copying") or book.unread:
        return []
    path, present = book.folder.path, writers_in(names)
    found = [f"{path}/{loss}" for writer in present for loss in _losses_of(writer, names, book)]
    named = {*manifest.get("writers", ()), *book.named_writers}
    gone = sorted(named.difference(present))
    # Each writer takes the number after the highest that it finds.
    numbers = {int(writer[:6]) for writer in [*present, *gone]}
    gone += [f"{number - 1:06d}-*" for number in sorted(numbers) if number > 1 and number - 1 not in numbers]
    found += [
        f"{path}: all files of the writer {name} are missing, with its points; {_RISK}" for name in gone
    ]
    lacks_notes = len(manifest["resumes"]) > book.count("resume")
    if not found and (lacks_notes or (not present and manifest["status"] != "running")):
        found.append(f"{path}: run.json tells of a job whose files are missing, with its points; {_RISK}")
    return found


def _losses_of(writer: str, names: Collection[str], book: NoteBook) -> Iterator[str]:
    known = book.writers.get(writer)
    if known is None or writer + NOTES not in names:
        yield f"{writer}{NOTES} is missing, with the writer's checkpoints and attachments; {_RISK}"
    elif writer + JOURNAL not in names:
        if end := known.find("end"):
            needed = (segment_name(writer, table) for table in end.get("tables", ()))
            yield from (f"{name} is missing" for name in needed if name not in names)
        elif known.has_layouts and not any(segment_name(writer, table) in names for table in TABLES):
            yield f"{writer}{JOURNAL} is missing"
