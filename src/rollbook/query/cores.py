"""Spreads long work over this machine's cores.

The caller works through the jobs itself, and starts helper processes only once the rest will take long
enough to repay them. They are new interpreters, which neither copy the caller nor run its script again.
A job that a helper fails at is done by the caller, so errors are raised as they would be without them.
"""

from __future__ import annotations

import atexit
import multiprocessing
import os
import pickle
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from rollbook.cache import disk as disk_cache
from rollbook.cache.memory import decoded

Job = TypeVar("Job")
Result = TypeVar("Result")

# There is a process for each so many seconds of the work that remains: about what one takes to start.
_SECONDS_PER_PROCESS = 0.4
_BATCH_SECONDS = 0.04
_IDLE_SECONDS = 10
# A helper seldom meets a run twice, so it keeps little.
_HELPER_CACHE_BYTES = 16 * 2**20


class _Pool(NamedTuple):
    executor: Any
    size: int
    environment: dict[str, str]


_current: _Pool | None = None


def most_processes() -> int:
    """With the caller. It respects the cores that a cluster's job or a container was given."""
    if named := os.environ.get("ROLLBOOK_WORKERS"):
        if not named.isdecimal() or not int(named):
            raise ValueError(f"ROLLBOOK_WORKERS must be a number of processes from 1 up, not {named!r}")
        return int(named)
    return int(import_module("loky").cpu_count())


def _end_with(caller: int) -> None:
    """A caller that is killed cannot stop its helpers, so each one watches for that."""
    while os.getppid() == caller:
        time.sleep(1)
    os._exit(1)


def _prepare_helper(caller: int) -> None:
    threading.Thread(target=_end_with, args=(caller,), daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to answer.
    for category in (RuntimeWarning, UserWarning):
        warnings.simplefilter("error", category)  # The caller then does the job, and shows the warning.
    decoded.budget = _HELPER_CACHE_BYTES
    import_module("rollbook.store.format.segments")


def _load(pickled: bytes, code: bytes) -> Callable[[], Any]:
    if code != disk_cache.CODE:
        raise ImportError("rollbook has changed since the caller imported it")
    return pickle.loads(pickled)


def _warm_up(pickled: bytes, code: bytes) -> None:
    _load(pickled, code)


def _run(pickled: bytes, code: bytes) -> Any:
    return _load(pickled, code)()


def _pool(size: int) -> Any:
    global _current
    environment = {name: value for name, value in os.environ.items() if name.startswith("ROLLBOOK_")}
    pool = _current
    if pool is None or pool.size < size or pool.environment != environment:
        stop()
        executor = import_module("loky").ProcessPoolExecutor(
            size,
            timeout=_IDLE_SECONDS,
            initializer=_prepare_helper,
            initargs=(os.getpid(),),
            env={"OPENBLAS_NUM_THREADS": "1"},
        )
        pool = _current = _Pool(executor, size, environment)
    return pool.executor


def stop() -> None:
    """Ends the helpers. The caller itself does whatever they had not finished."""
    global _current
    pool, _current = _current, None
    if pool is not None:
        pool.executor.shutdown(kill_workers=True)


atexit.register(stop)  # While loky's modules, which a pool needs for its end, are still there.
if hasattr(os, "register_at_fork"):
    # A forked child would take the helpers for its own, and fail at its exit to wait for them.
    os.register_at_fork(before=stop)


class _Helpers:
    """The helper processes of one piece of work. After any failure they take no more of it."""

    def __init__(self) -> None:
        self.count = 0
        self._has_failed = multiprocessing.current_process().daemon  # Such a one may have no children.
        self._is_decided = False
        self._warming: list[Future[None]] = []

    def consider(self, wanted: int, sample: Callable[[], object]) -> None:
        if self._is_decided or self._has_failed or wanted < 2:
            return
        self._is_decided, self.count = True, min(wanted, most_processes()) - 1
        self._warming = list(filter(None, (self.submit(sample, _warm_up) for _ in range(self.count))))

    def are_ready(self) -> bool:
        return not self._has_failed and any(one.done() for one in self._warming)

    def submit(self, task: Callable[[], object], how: Callable[..., Any] = _run) -> Future[Any] | None:
        if not self._has_failed:
            try:
                pickled = pickle.dumps(task, pickle.HIGHEST_PROTOCOL)
                return _pool(self.count).submit(how, pickled, disk_cache.CODE)
            except Exception as error:
                self._fail(error)
        return None

    def result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except Exception as error:
            self._fail(error)
            return None

    def _fail(self, error: Exception) -> None:
        self._has_failed = True
        if isinstance(error, RuntimeError | OSError):  # The pool itself may be broken.
            with suppress(Exception):
                stop()


def on_all_cores(
    task: Callable[[Sequence[Job]], Callable[[], list[Result]]],
    jobs: Sequence[Job],
    start_cost: float = 1,
) -> Iterator[Result]:
    """The jobs' results in order, never far ahead of their use. `task(batch)` gives what does a batch."""
    helpers = _Helpers()
    pending: deque[tuple[Sequence[Job], Future[Any] | list[Result]]] = deque()
    taken, size, timed, seconds = 0, 1, 0, 0.0
    try:
        while taken < len(jobs) or pending:
            out = sum(isinstance(one, Future) and not one.done() for _, one in pending)
            has_room = taken < len(jobs) and len(pending) < 8 * (helpers.count + 1)
            # Towards the end none waits in a queue while the caller is idle.
            depth = min(2 * helpers.count, (len(jobs) - taken) // size - 1)
            if has_room and out < depth and helpers.are_ready():
                batch = jobs[taken : taken + size]
                if future := helpers.submit(task(batch)):
                    pending.append((batch, future))
                    taken += len(batch)
            elif pending and (not has_room or not isinstance(first := pending[0][1], Future) or first.done()):
                batch, outcome = pending.popleft()
                results = helpers.result(outcome) if isinstance(outcome, Future) else outcome
                yield from task(batch)() if results is None else results
            else:
                batch, began = jobs[taken : taken + size], time.perf_counter()
                pending.append((batch, task(batch)()))
                if taken:  # The first job pays for the imports.
                    timed, seconds = timed + len(batch), seconds + time.perf_counter() - began
                    size = max(1, min(2 * size, int(_BATCH_SECONDS * timed / max(seconds, 1e-9))))
                taken += len(batch)
                if seconds > _BATCH_SECONDS:
                    seconds_left = seconds / timed * (len(jobs) - taken)
                    helpers.consider(int(seconds_left / (start_cost * _SECONDS_PER_PROCESS)), task(batch[:1]))
    finally:
        for _, outcome in pending:
            if isinstance(outcome, Future):
                outcome.cancel()
        if helpers.count and multiprocessing.parent_process():
            stop()  # Such a process waits for its children before it ends, and does not tell them to.
