"""The one background thread of a process: it flushes its writers to disk and shows that they live."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from rollbook.store.liveness import HEARTBEAT_SECONDS
from rollbook.store.writer import Writer

SYNC_SECONDS = 3

# Each writer, with what its run wants done at a heartbeat.
_writers: dict[Writer, Callable[[], None]] = {}
_thread_claimed = threading.Lock()


def watch(writer: Writer, at_heartbeat: Callable[[], None]) -> None:
    _writers[writer] = at_heartbeat
    if _thread_claimed.acquire(blocking=False):
        # No thread can start while Python exits, and closing flushes in any case.
        with suppress(RuntimeError):
            threading.Thread(target=_keep_up, name="rollbook-upkeep", daemon=True).start()


def unwatch(writer: Writer) -> None:
    _writers.pop(writer, None)


def tend(*, heartbeat: bool) -> None:
    for writer, at_heartbeat in list(_writers.items()):
        try:
            writer.sync()
        except OSError as error:
            writer.sync_failure = error  # The next call on the run raises it.
        if loss := writer.loss():
            writer.sync_failure, writer.spent = loss, True
        elif heartbeat:
            with suppress(OSError):
                writer.show_life()
                at_heartbeat()


def _keep_up() -> None:
    rounds = 0
    while True:
        time.sleep(SYNC_SECONDS)
        rounds += 1
        tend(heartbeat=rounds % (HEARTBEAT_SECONDS // SYNC_SECONDS) == 0)


def _forget_parent() -> None:
    global _thread_claimed
    _thread_claimed = threading.Lock()
    while _writers:
        _writers.popitem()[0].release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
