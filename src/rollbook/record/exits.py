"""Closes the runs that are still open when a process ends, and finds the error that ended a run."""

from __future__ import annotations

import atexit
import builtins
import functools
import opcode
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any, Protocol

from rollbook.core.masking import mask_text
from rollbook.core.model import RollbookWarning

_ERROR_CHARACTERS = 2_000


class OpenRun(Protocol):
    path: Path

    def close(self) -> None: ...


open_runs: dict[OpenRun, None] = {}
_hooked_in: int | None = None
# The last exit that the main thread asked for, and the program's outermost frame.
_asked_exit: tuple[SystemExit, FrameType] | None = None
_THREAD_ERROR = "_rollbook_error"
_ENDS_A_LOOP = StopIteration, StopAsyncIteration, GeneratorExit


def _errors() -> list[BaseException | None]:
    """The exception being handled, and those that ended the program."""
    # At a prompt, an exception ends one line and not the program.
    uncaught = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
    handled = sys.exc_info()[1]
    return [None if isinstance(handled, _ENDS_A_LOOP) else handled, uncaught, _uncaught_exit()]


def _uncaught_exit() -> SystemExit | None:
    """Python tells no hook of a `SystemExit`. If it was caught, the program went on to return."""
    if _asked_exit is None:
        return None
    error, outermost = _asked_exit
    still_runs = any(frame is outermost for frame, _ in traceback.walk_stack(sys._getframe()))
    last = opcode.opname[outermost.f_code.co_code[outermost.f_lasti]]
    is_main = threading.current_thread() is threading.main_thread()
    return error if is_main and not still_runs and not last.startswith("RETURN") else None


class ErrorWatch:
    """Made as a run begins. The errors that were there already are not the run's."""

    def __init__(self) -> None:
        self._earlier, self._thread = _errors(), threading.current_thread()
        handled = sys.exc_info()[1]
        while handled is not None and (handled := handled.__context__) not in self._earlier:
            self._earlier.append(handled)  # One `except` block may lie inside another.

    def error(self) -> BaseException | None:
        found = [*_errors(), getattr(self._thread, _THREAD_ERROR, None)]
        new = (error for error in found if not any(error is old for old in self._earlier))
        return next(filter(ends_badly, new), None)


def ends_badly(error: BaseException | None) -> bool:
    return error is not None and not (isinstance(error, SystemExit) and not error.code)


def describe(error: BaseException | str) -> str:
    """The exception's type and text, without secrets, and cut to a length that a page can show."""
    lines = [error] if isinstance(error, str) else traceback.format_exception_only(error)
    if isinstance(error, SystemExit) and isinstance(error.__context__, Exception):
        # Hydra, for one, catches what went wrong and exits with 1.
        lines = [*traceback.format_exception_only(error.__context__), *lines]
    text = mask_text("".join(lines).strip())
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= _ERROR_CHARACTERS else text[: _ERROR_CHARACTERS - 3] + "..."


def track(run: OpenRun) -> None:
    global _hooked_in
    open_runs[run] = None
    if _hooked_in is None:
        _notice_errors()
    if _hooked_in != os.getpid():
        _hooked_in = os.getpid()
        atexit.register(_close_all)
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing is not None and multiprocessing.parent_process() is not None:
            from multiprocessing.util import Finalize

            Finalize(None, _close_all, exitpriority=0)  # A forked worker skips atexit.


def untrack(run: OpenRun) -> None:
    open_runs.pop(run, None)


def _notice_errors() -> None:
    """Both hooks only take note, and leave what happens as it was."""
    report = threading.excepthook

    def thread_failed(arguments: threading.ExceptHookArgs) -> None:
        if arguments.thread is not None and open_runs:
            setattr(arguments.thread, _THREAD_ERROR, arguments.exc_value)
        report(arguments)

    threading.excepthook = thread_failed
    if not hasattr(sys, "ps1"):
        for module, name in (sys, "exit"), (builtins, "exit"), (builtins, "quit"):
            if hasattr(module, name):
                setattr(module, name, _noticing(getattr(module, name)))


def _noticing(leave: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(leave)
    def noticed(*arguments: Any, **options: Any) -> Any:
        global _asked_exit
        try:
            return leave(*arguments, **options)
        except SystemExit as error:
            if threading.current_thread() is threading.main_thread():
                *_, (outermost, _) = traceback.walk_stack(sys._getframe())
                _asked_exit = SystemExit(error.code), outermost
                _asked_exit[0].__context__ = error.__context__ if error.code else None
            raise

    return noticed


def _close_all() -> None:
    for run in list(open_runs):
        try:
            run.close()
        except OSError as error:
            warnings.warn(f"could not close {run.path}: {error}", RollbookWarning, stacklevel=1)
