"""Stands in for `sys.monitoring` before Python 3.12, where no hook is told of a `SystemExit`."""

import builtins
import functools
import opcode
import sys
import threading
import traceback
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any

# These catch the errors of their jobs, and hand them to someone else.
_POOLS = ("concurrent.futures.", "multiprocessing.pool", "joblib.", "loky.", "optuna.")
_asked_exit: SystemExit | None = None  # The last one of the main thread.


def is_in_pool(frames: list[FrameType]) -> bool:
    return any(str(frame.f_globals.get("__name__")).startswith(_POOLS) for frame in frames)


def notice_errors(left_a_call: Callable[[FrameType, BaseException], None]) -> None:
    """The hooks only take note, and leave what happens as it was."""
    report = threading.excepthook

    def thread_failed(arguments: threading.ExceptHookArgs) -> None:
        if arguments.exc_traceback is not None and arguments.exc_value is not None:
            left_a_call(arguments.exc_traceback.tb_frame, arguments.exc_value)
        report(arguments)

    threading.excepthook = thread_failed
    notice_exits()


@functools.cache
def notice_exits() -> None:
    """`sys.exit(main())` looks `exit` up before `main` starts a run, so this is called on import."""
    sys.exit = _noticing(sys.exit)
    for name in "exit", "quit":
        if hasattr(builtins, name) and not hasattr(sys, "ps1"):
            setattr(builtins, name, _noticing(getattr(builtins, name)))


def _noticing(leave: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(leave)
    def noticed(*arguments: Any, **options: Any) -> Any:
        global _asked_exit
        try:
            return leave(*arguments, **options)
        except SystemExit as error:
            if threading.current_thread() is threading.main_thread():
                trace = None
                for frame, line in traceback.walk_stack(sys._getframe(1)):
                    if error.code or frame.f_code.co_name == "<module>":  # Frames hold their models.
                        trace = TracebackType(trace, frame, frame.f_lasti, line)
                _asked_exit = SystemExit(error.code).with_traceback(trace)
                _asked_exit.__context__ = error.__context__
            raise

    return noticed


def has_just_caught(frame: FrameType) -> bool:
    """Whether it is leaving an `except` block. An error's frames go then, or as its name is unbound."""
    code = frame.f_code.co_code
    return opcode.opmap["POP_EXCEPT"] in code[max(frame.f_lasti - 4, 0) : frame.f_lasti + 1 : 2]


def script_exit(script: FrameType) -> tuple[bool, SystemExit | None]:
    """Returns whether it is known how the script ended, and the exit that ended it, if one did."""
    last = opcode.opname[script.f_code.co_code[script.f_lasti]]
    still_runs = any(frame is script for frame, _ in traceback.walk_stack(sys._getframe(1)))
    if still_runs or last.startswith("RETURN"):
        return True, None
    trace = _asked_exit.__traceback__ if _asked_exit else None
    while trace is not None and trace.tb_frame is not script:
        trace = trace.tb_next
    # An exit that was caught left the script at another instruction. `finally` raises it again.
    if trace is not None and (trace.tb_lasti == script.f_lasti or last == "RERAISE"):
        return True, _asked_exit
    return False, None
