"""Where a run came from. Environment variables are left out: they hold secrets."""

from __future__ import annotations

import os
import platform
import subprocess
import sys
from contextlib import suppress
from typing import Any

import rollbook


def _git(directory: str) -> dict[str, Any] | None:
    # Without optional locks, a hundred jobs can ask at once.
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    try:
        done = subprocess.run(
            command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, timeout=5, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    lines = done.stdout.decode(errors="replace").splitlines()
    headers = dict(line[2:].partition(" ")[::2] for line in lines if line.startswith("# "))
    commit = headers.get("branch.oid")
    return {
        "commit": None if commit == "(initial)" else commit,
        "branch": headers.get("branch.head"),
        "dirty": len(lines) > len(headers),
    }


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
    return dict(sorted((versions | {"rollbook": rollbook.__version__}).items()))


def gather() -> dict[str, Any]:
    script = os.path.abspath(sys.argv[0]) if sys.argv else ""
    return {
        "git": _git(".") or (_git(os.path.dirname(script)) if os.path.isfile(script) else None),
        "command": list(sys.argv),
        "directory": os.getcwd(),
        "python": platform.python_version(),
        "host": platform.node(),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "packages": _packages(),
    }
