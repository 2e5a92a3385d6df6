"""The commits between two runs' code, from whichever repository at hand has both."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

# A run's record may name any folder, whose repository must not make git fetch anything.
_LIST = ("git", "-c", "protocol.allow=never", "rev-list", "--left-right", "--format=%m %h %as %s")


class Commit(NamedTuple):
    side: str  # "A" or "B": the one whose history has it.
    id: str
    day: str
    subject: str


def commits_between(first: str, second: str, folders: Iterable[str]) -> list[Commit] | None:
    """Lists them with the newest first, or returns `None` if no folder's repository has both."""
    if not all(re.fullmatch("[0-9a-f]{4,64}", str(one)) for one in (first, second)):
        return None
    for folder in dict.fromkeys(folders):
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            printed = subprocess.run(
                [*_LIST, f"{first}...{second}", "--"],
                cwd=folder,
                env=os.environ | {"GIT_NO_LAZY_FETCH": "1"},
                capture_output=True,
                timeout=20,
                check=True,
            ).stdout.decode(errors="replace")
            found = re.findall(r"(?m)^([<>]) (\w+) (\S+) ?(.*)", printed)
            return [Commit("A" if mark == "<" else "B", *rest) for mark, *rest in found]
    return None
