"""Names for run folders, and finding the run that a requeued job should continue."""

from __future__ import annotations

import hashlib
import json
import os
import re
import secrets
import time
import warnings
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from rollbook.configs import differing_keys
from rollbook.model import RollbookWarning
from rollbook.record import limits
from rollbook.store.folder import LocalFolder
from rollbook.store.manifest import NewerFormat
from rollbook.store.source import StoredRun

LABELS = ("algo", "env", "seed", "seeds")
# What some file system forbids in a name, what would hide it, and the escape character itself.
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|%]|^\.|[. ]$')
_GENERATED = re.compile(r"(.*)-(\d{8}-\d{6}-[0-9a-f]{8}|[0-9a-f]{16})")


def folder_for(name: str) -> str:
    folder = _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", limits.check_name(name, "the run's name"))
    if len(folder.encode()) > limits.FOLDER_NAME_BYTES:
        raise ValueError(
            f"the run's name {limits.shorten(name)} passes the limit of {limits.FOLDER_NAME_BYTES} bytes"
        )
    return folder


def _stem(labels: dict[str, Any]) -> str:
    seed = None if labels["seed"] is None else f"seed{labels['seed']}"
    parts = [
        re.sub(r"[^A-Za-z0-9_]+", "-", part)[:48].strip("-")
        for part in (labels["algo"], labels["env"], seed)
        if part
    ]
    return "-".join(filter(None, parts)) or "run"


def fresh_folder(labels: dict[str, Any]) -> str:
    return f"{_stem(labels)}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}"


def resumable_folder(root: Path, labels: dict[str, Any], config: dict[str, Any]) -> str:
    """The newest run with these labels and config. If there is none, a name that follows from them,
    so that jobs which start at the same moment meet in one run without a lock."""
    stem = _stem(labels)
    alike = []
    for name in os.listdir(root):
        # On a network disk, opening the runs of every other seed would be most of the work.
        if (generated := _GENERATED.fullmatch(name)) and generated[1] != stem and "-seed" in generated[1]:
            continue
        try:
            run = StoredRun(LocalFolder(root / name))
        except (OSError, NewerFormat):
            continue
        if all(run.summary[label] == labels[label] for label in LABELS):
            alike.append(run)
    alike.sort(key=lambda run: run.summary["started"], reverse=True)

    for run in alike:
        if run.summary["config"] == config:
            return run.id
    for run in alike:
        if run.summary["status"] != "finished":
            keys = ", ".join(differing_keys([run.summary["config"], config]))
            warnings.warn(
                f"starting a new run: the unfinished run {run.id} matches but for its config ({keys}). "
                f"To continue a run whatever its config, give it a name, as in name={unquote(run.id)!r}",
                RollbookWarning,
                stacklevel=3,
            )
            break
    identity = json.dumps([labels, config], sort_keys=True).encode()
    return f"{stem}-{hashlib.sha256(identity).hexdigest()[:16]}"
