"""Where a run came from. Environment variables are left out: they hold secrets."""

from __future__ import annotations

import os
import platform
import sys
from contextlib import suppress
from typing import Any

from rollbook.core.masking import mask
from rollbook.core.version import VERSION
from rollbook.record import git, known_secrets
from rollbook.store import attachments


def _packages() -> dict[str, str]:
    # Folder names carry the versions. importlib.metadata would open a file for each package, which
    # takes seconds on a network disk.
    versions: dict[str, str] = {}
    for directory in sys.path:
        with suppress(OSError):
            for entry in os.listdir(directory or "."):
                if entry.endswith(".dist-info"):
                    name, _, version = entry.removesuffix(".dist-info").partition("-")
                    versions.setdefault(name.lower().replace("_", "-"), version)
    return dict(sorted((versions | {"rollbook": VERSION}).items()))


def _directories() -> list[str]:
    """Where to look for a repository: where the job was started, and else beside its script."""
    script = os.path.abspath(sys.argv[0]) if sys.argv else ""
    return [".", *([os.path.dirname(script)] if os.path.isfile(script) else [])]


def with_diff(provenance: dict[str, Any], folder: str | os.PathLike[str]) -> dict[str, Any]:
    """Writes any uncommitted changes to a file in the run's folder, and names it under `diff`."""
    if os.environ.get("ROLLBOOK_GIT_DIFF") == "0" or not (provenance.get("git") or {}).get("dirty"):
        return provenance
    diff = next(filter(None, map(git.uncommitted, _directories())), None)
    if diff is None:
        return provenance
    patch = known_secrets.hide(diff.patch.decode(errors="surrogateescape"))
    file = attachments.save_diff(folder, patch.encode(errors="surrogateescape")) if patch else None
    return provenance | {"diff": {"file": file, "left_out": diff.left_out}}


def gather() -> dict[str, Any]:
    return {
        "git": next(filter(None, map(git.status, _directories())), None),
        "command": [known_secrets.hide(word) for word in mask(list(sys.argv))],
        "directory": os.getcwd(),
        "python": platform.python_version(),
        "host": platform.node(),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "packages": _packages(),
    }
