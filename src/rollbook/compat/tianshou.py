"""The loggers of Tianshou 0.4.2. For Tianshou 2, see `rollbook.integrations.tianshou`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from rollbook.compat._saves import NO_SAVE, SAVE_TAGS, Save, event_folder, flush, last_save, wait_until_saved
from rollbook.compat._values import number, numbers
from rollbook.store.reader import StoredRun

if TYPE_CHECKING:
    from rollbook.record import Run

__all__ = ["BaseLogger", "BasicLogger", "LazyLogger"]

SaveFunction = Callable[[int, int, int], None]


class BaseLogger(ABC):
    """What Tianshou's trainers call. Each method but `write` does nothing until it is overridden."""

    def __init__(self, writer: Any, *, run: Run | None = None) -> None:
        self.writer = writer
        self._run = run

    @abstractmethod
    def write(self, key: str, x: int, y: Any, **kwargs: Any) -> None: ...

    def log_train_data(self, collect_result: dict[str, Any], step: int) -> None:
        return None

    def log_update_data(self, update_result: dict[str, Any], step: int) -> None:
        return None

    def log_test_data(self, collect_result: dict[str, Any], step: int) -> None:
        return None

    def save_data(
        self, epoch: int, env_step: int, gradient_step: int, save_checkpoint_fn: SaveFunction | None = None
    ) -> None:
        return None

    def restore_data(self) -> Save | None:
        return None


class BasicLogger(BaseLogger):
    """Writes to a SummaryWriter at intervals, and everything to `run`.

    There, every episode is kept, in the split `train` or `eval` and with several agents' rewards averaged.
    Updates are on the clock `gradient_step`. `save_data` is a checkpoint with the counters `epoch` and
    `gradient_step`, and `restore_data` supersedes what came after it, or with no save everything.

    Unlike the original, `save_data` flushes, and `restore_data` passes over a half-written save and uses
    rollbook's faster reader of event files.

    Args:
        writer: A `SummaryWriter`.
        train_interval: The env steps between writes of training data.
        test_interval: The same for test data.
        update_interval: The gradient steps between writes of updates.
        save_interval: The epochs between saves.
        run: A run with one seed.
    """

    def __init__(
        self,
        writer: Any,
        train_interval: int = 1000,
        test_interval: int = 1,
        update_interval: int = 1000,
        save_interval: int = 1,
        *,
        run: Run | None = None,
    ) -> None:
        super().__init__(writer, run=run)
        self.train_interval = train_interval
        self.test_interval = test_interval
        self.update_interval = update_interval
        self.save_interval = save_interval
        self.last_log_train_step = -1
        self.last_log_test_step = -1
        self.last_log_update_step = -1
        self.last_save_step = -1

    def write(self, key: str, x: int, y: Any, **kwargs: Any) -> None:
        self.writer.add_scalar(key, y, global_step=x)

    def log_train_data(self, collect_result: dict[str, Any], step: int) -> None:
        if not collect_result["n/ep"]:
            return
        rewards, lengths = self._episodes(collect_result, step, "train")
        collect_result.update(rew=rewards.mean(), len=lengths.mean())
        if step - self.last_log_train_step >= self.train_interval:
            self._write_all({f"train/{key}": collect_result[key] for key in ("n/ep", "rew", "len")}, step)
            self.last_log_train_step = step

    def log_test_data(self, collect_result: dict[str, Any], step: int) -> None:
        if not collect_result["n/ep"] > 0:
            raise _NoEpisodes(f"a test needs episodes, and 'n/ep' is {collect_result['n/ep']}")
        rewards, lengths = self._episodes(collect_result, step, "eval")
        summary = {
            "rew": rewards.mean(),
            "rew_std": rewards.std(),
            "len": lengths.mean(),
            "len_std": lengths.std(),
        }
        collect_result.update(summary)
        if step - self.last_log_test_step >= self.test_interval:
            self._write_all({f"test/{key}": value for key, value in summary.items()}, step)
            self.last_log_test_step = step

    def log_update_data(self, update_result: dict[str, Any], step: int) -> None:
        due = step - self.last_log_update_step >= self.update_interval
        if self._run:
            if due:
                self._check(update_result)
            self._run.log(update_result, step, clock="gradient_step")
        if due:
            self._write_all(update_result, step)
            self.last_log_update_step = step

    def save_data(
        self, epoch: int, env_step: int, gradient_step: int, save_checkpoint_fn: SaveFunction | None = None
    ) -> None:
        if save_checkpoint_fn is None or epoch - self.last_save_step < self.save_interval:
            return
        save_checkpoint_fn(epoch, env_step, gradient_step)
        self.last_save_step = epoch
        if self._run:
            self._run.checkpoint(env_step, epoch=epoch, gradient_step=gradient_step)
        save = epoch, env_step, gradient_step
        for tag, counter in zip(SAVE_TAGS, save, strict=True):
            self.write(tag, counter, counter)
        flush(self.writer)
        if self._writes_events():
            wait_until_saved(self.writer, save)

    def restore_data(self) -> Save:
        """The counters of the last save. In `run`, what came after it is superseded."""
        save = last_save(self.writer)
        if self._run:
            if not self._writes_events() or not event_folder(self.writer):
                save = max(save, _last_checkpoint(self._run))
            _go_back(self._run, save)
        epoch, env_step, gradient_step = save
        # With nothing saved the markers stay at -1, so that the test before training is still due.
        if save != NO_SAVE:
            self.last_save_step = self.last_log_test_step = epoch
            self.last_log_update_step = gradient_step
            self.last_log_train_step = env_step
        return save

    def _episodes(self, result: dict[str, Any], step: int, split: str) -> tuple[np.ndarray, np.ndarray]:
        rewards, lengths = numbers("rews", result["rews"]), numbers("lens", result["lens"])
        if self._run:
            # Several agents give a column each, and "rew" is the mean of them all.
            returns = rewards.reshape(len(rewards), -1).mean(axis=1) if rewards.ndim > 1 else rewards
            self._run.log_episodes(returns, lengths, step, split=split)
        return rewards, lengths

    def _check(self, values: dict[str, Any]) -> None:
        if self._writes_events():
            for key, value in values.items():
                number(key, value)

    def _write_all(self, values: dict[str, Any], step: int) -> None:
        self._check(values)
        for key, value in values.items():
            self.write(key, step, value)

    def _writes_events(self) -> bool:
        """A subclass that redirects `write` may take other values, and leave the event files alone."""
        return getattr(self.write, "__func__", None) is BasicLogger.write


class LazyLogger(BasicLogger):
    """Writes nothing, except to `run`. It still fills in the results and calls the checkpoint function.

    Args:
        run: As for `BasicLogger`. `restore_data` returns its last save, or zeros.
    """

    def __init__(self, *, run: Run | None = None) -> None:
        super().__init__(None, run=run)

    def write(self, key: str, x: int, y: Any, **kwargs: Any) -> None:
        return None


class _NoEpisodes(ValueError, AssertionError):
    """Also an AssertionError, which is what code written for Tianshou catches."""


def _last_checkpoint(run: Run) -> Save:
    saves = [
        (mark["counters"]["epoch"], mark["step"], mark["counters"]["gradient_step"])
        for mark in StoredRun.at(run.path).checkpoints()[-1:]
        if {"epoch", "gradient_step"} <= mark["counters"].keys()
    ]
    return saves[0] if saves else NO_SAVE


def _go_back(run: Run, save: Save) -> None:
    """A checkpoint is exact on every clock. The env step serves for a save that the run lacks."""
    if save == NO_SAVE or save != _last_checkpoint(run):
        run.rewind(save[1])
    if save in (NO_SAVE, _last_checkpoint(run)):
        run.restore()
