"""Closes the runs that are still open when a process ends, and disowns them in a forked child."""

from __future__ import annotations

import atexit
import os
import sys
import warnings
from typing import TYPE_CHECKING

from rollbook.model import RollbookWarning

if TYPE_CHECKING:
    from rollbook.record.run import Run

# Each open run, with the last uncaught exception from before it began.
_open: dict[Run, object] = {}
_hooked_in: int | None = None


def _last_uncaught() -> object:
    # At a prompt, an exception ends one line and not the program.
    return None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)


def track(run: Run) -> None:
    global _hooked_in
    _open[run] = _last_uncaught()
    if _hooked_in != os.getpid():
        _hooked_in = os.getpid()
        atexit.register(_close_all)
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing is not None and multiprocessing.parent_process() is not None:
            from multiprocessing.util import Finalize

            Finalize(None, _close_all, exitpriority=0)  # A forked worker skips atexit.


def untrack(run: Run) -> None:
    _open.pop(run, None)


def ends_badly(error: BaseException | None) -> bool:
    return error is not None and not (isinstance(error, SystemExit) and not error.code)


def _close_all() -> None:
    for run, earlier in list(_open.items()):
        try:
            run.close(failed=_last_uncaught() is not earlier or ends_badly(sys.exc_info()[1]))
        except OSError as error:
            warnings.warn(f"could not close {run.path}: {error}", RollbookWarning, stacklevel=1)


def _after_fork() -> None:
    for run in _open:
        run._become_guest()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
