"""`Run`: a recorder with an identity, checkpoints and an end."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any

from rollbook.model import ENV_STEP, RollbookWarning
from rollbook.record import events, exits, fanout, limits
from rollbook.record.config import plain_config
from rollbook.record.events import Checkpoint
from rollbook.record.recorder import Recorder
from rollbook.record.values import as_step
from rollbook.store import history, lifecycle
from rollbook.store.folder import LocalFolder
from rollbook.store.layouts import NO_STEP
from rollbook.store.notes import NoteBook
from rollbook.store.sealing import seal_run
from rollbook.store.writer import Writer

_guests: dict[Path, Run] = {}


class Run(Recorder):
    """An open run, from `rollbook.start`. When a call returns, its data survives the process.

    It can be used from threads, pickled, and inherited by a fork. A copy in another process is a
    guest: it writes its own journal, has no sinks, and cannot end the run.
    """

    def __init__(
        self,
        path: Path,
        labels: dict[str, Any],
        *,
        reached: int = NO_STEP,
        previous_status: str | None = None,
        writer: Writer | None = None,
    ) -> None:
        super().__init__(path, labels["seeds"] and len(labels["seeds"]), reached)
        self.algo: str | None = labels["algo"]
        self.env: str | None = labels["env"]
        self.seed: int | None = labels["seed"]
        self.seeds: tuple[int, ...] | None = labels["seeds"] and tuple(labels["seeds"])
        self.previous_status = previous_status
        # The env step after each restore and rewind, by which a wrapper notices one.
        self._went_back_to: list[int] = []
        self._become_guest()
        if writer is not None:
            self._is_owner = True
            self._adopt(writer)

    def _become_guest(self) -> None:
        self._start_afresh()
        self._is_owner = False
        self._before_close: list[Callable[[], None]] = []
        self._book = NoteBook(LocalFolder(self.path))

    def _adopt(self, writer: Writer) -> Writer:
        exits.track(self)
        return super()._adopt(writer)

    def attach(
        self,
        name: str,
        value: Any,
        step: Any,
        *,
        clock: str = ENV_STEP,
        kind: str | None = None,
        **options: Any,
    ) -> None:
        """Record a video, an image, a text or a histogram. `kind` settles a value that could be several."""
        from rollbook.record import media

        name, clock = (
            limits.check_name(name, "an attachment's name"),
            limits.check_name(clock, "the clock's name"),
        )
        media.attach(self, name, value, as_step(step), clock=clock, kind=kind, **options)

    def checkpoint(self, step: Any, **counters: Any) -> None:
        """Mark that a model was saved at this env step. It and all before it are on disk on return."""
        step = as_step(step)
        counters = plain_config(counters, "the counters", keep_nonfinite=True)
        with self._lock:
            history.checkpoint(self._book, self._current_writer(), step, counters)
            self._reached = max(self._reached, step)
            fanout.send(self._sinks, Checkpoint(step, counters))

    def restore(self) -> Checkpoint | None:
        """Go back to the last checkpoint and supersede all after it: everything, if there is none."""
        with self._lock:
            mark = history.restore(self._book, self._current_writer())
            self._reached = mark["step"] if mark else NO_STEP
            self._went_back_to.append(self.env_step)
            fanout.send(self._sinks, events.Rewound(mark["step"] if mark else None))
            return Checkpoint(mark["step"], history.counters_of(mark)) if mark else None

    def rewind(self, step: Any) -> None:
        """Supersede what lies after this env step, for those who keep track of their own checkpoints."""
        step = as_step(step)
        with self._lock:
            history.rewind(self._book, self._current_writer(), step)
            self._reached = step
            self._went_back_to.append(step)
            fanout.send(self._sinks, events.Rewound(step))

    def update_config(self, config: Any) -> None:
        """Add settings that are known only after `start`. Those given to `start` win, and they alone
        decide which run `resume=True` continues."""
        added = plain_config(config)
        with self._lock:
            lifecycle.add_config(self._book, self._current_writer(), added)

    def close(self, *, failed: bool = False) -> None:
        """End the run and seal its journals. Closing twice is harmless."""
        while self._before_close:
            self._before_close.pop()()
        with self._lock:
            if self._closed:
                return
            try:
                if self._is_owner:
                    status = "failed" if failed else "finished"
                    lifecycle.finish(self._book, self._current_writer(), status)
            finally:
                # Every unpickled copy in a process is one guest, so its close only ends its journal.
                self._closed = self._is_owner
                exits.untrack(self)
                self._end_writer()
        if self._is_owner:
            try:
                seal_run(self.path)
            except OSError as error:
                message = f"{self.path} is whole, but unsealed until `rollbook check --seal`: {error}"
                warnings.warn(message, RollbookWarning, stacklevel=2)

    def __enter__(self) -> Run:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            self.close(failed=exits.ends_badly(error))
        except OSError:
            if error is None:  # Otherwise it would hide what stopped the training.
                raise

    def __reduce__(self) -> tuple[Any, ...]:
        labels = {"algo": self.algo, "env": self.env, "seed": self.seed, "seeds": self.seeds}
        return _guest, (self.path, labels, self._reached, self.previous_status)

    def __repr__(self) -> str:
        return f"<rollbook.Run {self.id!r} at {str(self.path)!r}>"


def _guest(path: Path, labels: dict[str, Any], reached: int, previous_status: str | None) -> Run:
    """One for each run and process, or a pool would open a journal for every task."""
    if path not in _guests or _guests[path]._writer is None:
        _guests[path] = Run(path, labels, reached=reached, previous_status=previous_status)
    return _guests[path]
