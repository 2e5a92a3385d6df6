"""`run.json`: who a run is, and how it ended."""

from __future__ import annotations

import json
import os
from typing import Any

from rollbook.store.folder import MANIFEST, Folder, replacing, writers_in
from rollbook.store.notes import NoteBook

FORMAT_VERSION = 1
VERSION_KEY = "format_version"

Manifest = dict[str, Any]

_TEXT = (str, type(None))
_TYPES: dict[str, Any] = {
    VERSION_KEY: int,
    "uid": str,
    "algo": _TEXT,
    "env": _TEXT,
    "seed": (int, type(None)),
    "seeds": (list, type(None)),
    "config": dict,
    "added_config": dict,
    "provenance": dict,
    "resumes": list,
    "status": str,
    "started": (int, float),
    "updated": (int, float),
    "last_step": (int, type(None)),
}


class NotARun(FileNotFoundError):
    """The folder holds no rollbook run."""


class NewerFormat(ValueError):
    """A later release wrote the run."""


def is_sound(manifest: Any) -> bool:
    return (
        isinstance(manifest, dict)
        and all(isinstance(manifest.get(key, ...), kind) for key, kind in _TYPES.items())
        and (manifest["seeds"] is None or all(isinstance(seed, int) for seed in manifest["seeds"]))
    )


def read(folder: Folder, problems: list[str] | None = None) -> Manifest:
    """Where the file is damaged or lost, the copy in the notes stands in, and `problems` says so."""
    try:
        manifest = json.loads(folder.read(MANIFEST))
    except (FileNotFoundError, ValueError, RecursionError):
        manifest = None
    if is_sound(manifest) and manifest[VERSION_KEY] <= FORMAT_VERSION:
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
            if is_sound(manifest := json.loads(folder.read(MANIFEST))):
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
    manifest = starts[0]["manifest"] | additions(book)
    last = book.of_type("start", "resume", "close")[-1]
    if last["type"] == "close":
        manifest.update(status=last["status"], last_step=last["last_step"], updated=last["time"])
    return manifest


def new(
    *,
    uid: str,
    provenance: dict[str, Any],
    started: float,
    algo: str | None = None,
    env: str | None = None,
    seed: int | None = None,
    seeds: list[int] | None = None,
    config: dict[str, Any] | None = None,
    name: str | None = None,
    shares_folder: bool = False,
) -> Manifest:
    """`shares_folder` tells readers that other runs and other tools' files may lie inside this one."""
    return {
        VERSION_KEY: FORMAT_VERSION,
        "uid": uid,
        "name": name,
        "algo": algo,
        "env": env,
        "seed": seed,
        "seeds": seeds,
        "status": "running",
        "started": started,
        "updated": started,
        "last_step": None,
        "shares_folder": shares_folder,
        "config": config or {},
        "added_config": {},
        "provenance": provenance,
        "resumes": [],
    }


def additions(book: NoteBook) -> Manifest:
    """What came after the start. It is taken from the notes, because two jobs that resume at once can
    overwrite each other's `run.json`."""
    kept = ("time", "previous_status", "config", "provenance")
    return {
        "added_config": {
            key: value for note in book.of_type("config") for key, value in note["config"].items()
        },
        "resumes": [{key: note[key] for key in kept if key in note} for note in book.of_type("resume")],
    }


def seed_axis(manifest: Manifest) -> tuple[int | None, ...]:
    return tuple(manifest["seeds"] or [manifest["seed"]])


def write(directory: str | os.PathLike[str], manifest: Manifest) -> None:
    with replacing(os.path.join(directory, MANIFEST)) as draft, open(draft, "w") as file:
        file.write(json.dumps(manifest, indent=1, allow_nan=False) + "\n")
