"""Runs work in a child process, and kills it with SIGKILL."""

import itertools
import os
import signal
import sys
import threading
import time
import traceback

_DISK_CALLS = {"open", "write", "fsync", "replace", "rename", "unlink", "mkdir", "close", "utime", "truncate"}


def before_disk_call(number, action):
    """From now on, count the calls that can change the disk, and act just before the one of this number."""
    calls = itertools.count()

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in _DISK_CALLS and next(calls) == number:
            action()

    threading.setprofile(watch)
    sys.setprofile(watch)


def stop_watching():
    threading.setprofile(None)
    sys.setprofile(None)


def killed_during(work, rng, disk_calls, seconds):
    """`work(arm)` calls `arm()` where the danger begins. Returns whether the kill came in time.

    Half the kills come from a timer, and can land inside a system call. The others come just before a
    chosen call to the disk, and so reach states that last only microseconds.
    """
    timed, delay, number = rng.random() < 0.5, rng.uniform(0, seconds), rng.randrange(disk_calls)
    armed, say_armed = os.pipe()
    child = os.fork()
    if child == 0:

        def arm():
            os.write(say_armed, b".")
            if not timed:
                before_disk_call(number, lambda: os.kill(os.getpid(), signal.SIGKILL))

        try:
            work(arm)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    os.close(say_armed)
    if os.read(armed, 1) and timed:
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.close(armed)
    assert status in (0, -signal.SIGKILL), "the child failed by itself"
    return status != 0
