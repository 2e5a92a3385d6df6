"""`run.json`: who a run is, and how it ended."""

import json
import os
from collections.abc import Mapping
from typing import Any, Final, TypedDict, cast

import msgspec

from rollbook.store.format import json_text
from rollbook.store.format.metadata_log import Note, NoteBook
from rollbook.store.io.local import MANIFEST, Folder, replacing, writers_in

FORMAT_VERSION = 2
# A run stays at version 1, which the first release reads, until it has more finished writers than this.
_WHOLE_WRITERS_IN_VERSION_1 = 16
# A part of a resume's provenance that is longer than this, such as the packages, is not stored twice.
_REPEAT_UP_TO_CHARACTERS = 200
VERSION_KEY: Final = "format_version"


class Labels(TypedDict):
    algo: str | None
    env: str | None
    seed: int | None
    seeds: list[int] | None


class ImportedFacts(TypedDict, total=False):
    """What another tool's logs said beyond the labels, and a digest of where they lie."""

    origin: str
    variant: str | None
    variant_keys: list[str]
    eval_returns: list[str]
    train_returns: list[str]


class _OptionalFields(TypedDict, total=False):
    name: str | None
    shares_folder: bool
    error: str
    writers: list[str]
    plain_files: list[str]
    settled: Any
    copying: bool
    tracker: dict[str, str]
    lineage: list[dict[str, Any]]
    imported: ImportedFacts


class Manifest(Labels, _OptionalFields):
    """docs/reference/file-format.md says what each field means."""

    format_version: int
    uid: str
    status: str
    started: float
    updated: float
    last_step: int | None
    config: dict[str, Any]
    added_config: dict[str, Any]
    provenance: dict[str, Any]
    resumes: list[dict[str, Any]]


class NotARun(FileNotFoundError):
    """The folder holds no rollbook run."""


class NewerFormat(ValueError):
    """A later release wrote the run."""


def _is_sound(manifest: Any) -> bool:
    try:
        msgspec.convert(manifest, Manifest)
    except msgspec.ValidationError:
        return False
    return True


def read(folder: Folder, problems: list[str] | None = None) -> Manifest:
    """Where the file is damaged or lost, the copy in the notes stands in, and `problems` says so."""
    try:
        manifest = json_text.parse(folder.read(MANIFEST))
    except (FileNotFoundError, ValueError, RecursionError):
        manifest = None
    if _is_sound(manifest) and manifest[VERSION_KEY] <= FORMAT_VERSION:
        return manifest

    entries = folder.entries()
    version = manifest.get(VERSION_KEY) if isinstance(manifest, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION and (writers_in(entries) or "uid" in manifest):
        raise NewerFormat(
            f"{folder.path} has format version {version}, and this rollbook reads up to version "
            f"{FORMAT_VERSION}; upgrade rollbook to open it"
        )
    if not writers_in(entries):
        raise NotARun(f"{folder.path} is not a rollbook run")
    if manifest is None and MANIFEST in entries:
        # The run may have begun since the first look.
        try:
            if _is_sound(manifest := json.loads(folder.read(MANIFEST))):
                return manifest
        except (ValueError, RecursionError):
            pass
    return _recover(folder, NoteBook(folder).refresh(entries), [] if problems is None else problems)


def _recover(folder: Folder, book: NoteBook, problems: list[str]) -> Manifest:
    lost = f"{folder.path}/{MANIFEST} is damaged or missing"
    starts = book.of_type("start")
    if not starts:
        problems.append(f"{lost}, and so is its copy; the run has no labels or config")
        return new(uid=folder.path, provenance={}, started=0.0)
    problems.append(f"{lost}; using the copy in the run's notes")
    return by_notes(starts[0]["manifest"], book)


def new(*, uid: str, provenance: dict[str, Any], started: float, **fields: Any) -> Manifest:
    """`fields` may give the labels, `config`, `name`, and `shares_folder`, which tells readers that other
    runs and other tools' files may lie inside this one."""
    blank: dict[str, Any] = {
        VERSION_KEY: 1,
        "uid": uid,
        **dict.fromkeys(["name", "algo", "env", "seed", "seeds"]),
        "status": "running",
        "started": started,
        "updated": started,
        "last_step": None,
        "shares_folder": False,
        "config": {},
        "added_config": {},
        "provenance": provenance,
        "resumes": [],
    }
    return changed(blank, **fields)


def changed(manifest: Mapping[str, Any], /, **fields: Any) -> Manifest:
    return cast(Manifest, {**manifest, **fields})


def needs_short_marks(book: NoteBook) -> bool:
    return len(book.whole_since) > _WHOLE_WRITERS_IN_VERSION_1


def closing_note(book: NoteBook) -> Note | None:
    """The note that ended the run, unless a job took it up again afterwards or at the same moment.

    One that joined a live copy of the run and has left does not count: it left the end to the original.
    """

    def member(note: Note) -> tuple[object, object]:
        first = book.writers[note["writer"]].find("writer") or {}
        return first.get("job"), first.get("rank")

    if not (closes := book.of_type("close")):
        return None
    later = [note for note in book.of_type("reopening") if note["order"] >= closes[-1]["order"]]
    gone = set(map(member, book.of_type("leave"))) if later else ()
    return closes[-1] if all(note.get("joins") and member(note) in gone for note in later) else None


def _last_step(book: NoteBook, close: Note) -> int | None:
    """A job that closed a copy of the run did not know how far the original went."""
    went_back = max((mark["order"] for mark in book.of_type("restore", "rewind")), default=-1)
    closes = [close, *(note for note in book.of_type("close") if note["order"] > went_back)]
    return max((note["last_step"] for note in closes if note["last_step"] is not None), default=None)


def by_notes(manifest: Mapping[str, Any], book: NoteBook) -> Manifest:
    """With all that came after the start taken from the notes, because two jobs can overwrite each
    other's `run.json`."""
    kept = ("time", "previous_status", "config", "provenance", "provenance_as_at")
    resumes = [{key: note[key] for key in kept if key in note} for note in book.of_type("resume")]  # type: ignore[literal-required]
    found = changed(
        manifest,
        **{label: value for note in book.of_type("labels") for label, value in note["labels"].items()},
        added_config=manifest["added_config"]
        | {key: value for note in book.of_type("config") for key, value in note["config"].items()},
        resumes=book.unread_resumes + resumes,
    )
    if needs_short_marks(book):
        found[VERSION_KEY] = FORMAT_VERSION
    if close := closing_note(book):
        last_step = _last_step(book, close)
        if (found["status"], found["last_step"]) != (close["status"], last_step):
            found["updated"] = close["time"]
        found.update({"status": close["status"], "last_step": last_step})
    elif book.count("reopening"):
        found["status"] = "running"
    found.pop("error", None)
    if close and (error := close.get("error")):
        found["error"] = error
    return found


def without_repeats(attempt: dict[str, Any], manifest: Manifest) -> dict[str, Any]:
    """Leaves out the long parts of a resume's provenance that an earlier attempt has, and names its time."""
    own, as_at = dict(attempt.get("provenance", {})), {}
    long = [key for key, value in own.items() if len(json.dumps(value)) > _REPEAT_UP_TO_CHARACTERS]
    for when, earlier in _provenances(manifest).items():
        for key in long:
            if key in own and earlier.get(key) == own[key]:
                as_at[key] = when
                del own[key]
    return attempt | {"provenance": own, "provenance_as_at": as_at} if as_at else attempt


def whole_resumes(manifest: Manifest) -> list[dict[str, Any]]:
    """The resumes, with what `without_repeats` left out."""
    stored, found = _provenances(manifest), [dict(resume) for resume in manifest["resumes"]]
    for resume in found:
        for key, when in resume.pop("provenance_as_at", {}).items():
            if key in stored.get(when, ()):
                resume["provenance"] = resume["provenance"] | {key: stored[when][key]}
    return found


def _provenances(manifest: Manifest) -> dict[float, dict[str, Any]]:
    later = {resume["time"]: resume.get("provenance", {}) for resume in manifest["resumes"]}
    return {manifest["started"]: manifest["provenance"]} | later


def seed_axis(manifest: Labels) -> tuple[int | None, ...]:
    return tuple(manifest["seeds"] or [manifest["seed"]])


def encode(manifest: Manifest) -> bytes:
    return json_text.indented(manifest).encode() + b"\n"


def write(directory: str | os.PathLike[str], manifest: Manifest) -> None:
    with replacing(os.path.join(directory, MANIFEST)) as draft, open(draft, "wb") as file:
        file.write(encode(manifest))
