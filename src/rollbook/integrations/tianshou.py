"""Tianshou 2: a logger that keeps every episode and every update, and that a trainer can resume from."""

# ruff: noqa: E402
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rollbook.core.extras import require
from rollbook.core.model import ENV_STEP, RollbookWarning
from rollbook.integrations._common import Columns, shared_return, single_seed, sort_values
from rollbook.record import Checkpoint, Run
from rollbook.record.values import flatten
from rollbook.store.reader import StoredRun

require("tianshou", "tianshou", (2,))

from tianshou.data import Collector
from tianshou.utils import BaseLogger

from rollbook.integrations._tianshou_trainer import EpisodeWatcher, calling_trainer, hyperparameters

__all__ = ["RollbookLogger"]


class RollbookLogger(BaseLogger):
    """A trainer's `logger`. Nothing is throttled or buffered, so nothing depends on `finalize`.

    Episodes, `training/...` and `test/...` are on the clock `env_step`, and `info/...` on `epoch`.
    `update/...` is on `update_step`, which Tianshou advances once per collection; all gradient steps in it
    are kept. The settings of the trainer, the algorithm and the policy join the config.

    - A checkpoint's counters hold `epoch`, `update_step`, and what `save_checkpoint_fn` returned as `path`.
      With no such function there is no checkpoint, so `resume_from_log` starts over and supersedes what the
      run holds.
    - Training episodes are counted by a step hook on the collector, after any hook of yours. Tianshou's own
      `lens_stat` is too low in on-policy training, since it leaves out the steps from before an update.
    - Test episodes, those of an `AsyncCollector` and those of a loop without a trainer are as Tianshou
      reports them: at the collection's last step, with no `terminated` or `truncated`. A warm-up before the
      trainer runs is not recorded.
    - With several agents and no `multi_agent_return_reduction`, the return is their mean, and each one's is
      an extra: `return_0`, `return_1`.

    Args:
        run: A run with one seed.
        save_interval: The epochs between calls of `save_checkpoint_fn`.

    Raises:
        ValueError: The run has a seed axis.
    """

    def __init__(self, run: Run, *, save_interval: int = 1) -> None:
        if not isinstance(save_interval, int) or save_interval < 1:
            raise ValueError(f"save_interval must be a number of epochs, at least 1, not {save_interval!r}")
        super().__init__(0, 0, 0, 0, save_interval)
        self.run = single_seed(run, "RollbookLogger")
        self._trainer: Any = None
        self._watcher: EpisodeWatcher | None = None
        self._just_saved: Checkpoint | None = None
        self._tested_at: int | None = None

    def __bool__(self) -> bool:
        """A new trainer's `logger or LazyLogger()` may be its only call before the first collection."""
        self._meet_trainer()
        return True

    def _meet_trainer(self) -> None:
        trainer = calling_trainer()
        if trainer is None or trainer is self._trainer:
            return
        self._trainer = trainer
        collector = getattr(trainer.params, "training_collector", None)
        self._watcher = EpisodeWatcher(collector) if isinstance(collector, Collector) else None
        if self.run.env_step == 0:  # Later on, schedules have moved some of them.
            self.run.update_config(hyperparameters(trainer))
        elif not trainer.params.resume_from_log:
            warnings.warn(
                f"run {self.run.id} has reached step {self.run.env_step:,} and this trainer starts from 0, "
                "so its curves will double back; give the trainer resume_from_log=True",
                RollbookWarning,
                stacklevel=2,
            )

    def prepare_dict_for_logging(self, log_data: dict[str, Any]) -> dict[str, Any]:
        # An array of returns is no scalar, even when it holds one episode.
        single = {
            name: value
            for name, value in flatten(log_data).items()
            if not isinstance(value, list | tuple) and getattr(value, "ndim", 0) == 0
        }
        return sort_values(single)[0]

    def write(self, step_type: str, step: int, data: dict[str, Any]) -> None:
        """`step_type` is a prefix for the names and a clock, as in "update/update_step"."""
        self._meet_trainer()
        scope, _, clock = step_type.rpartition("/")
        numbers = self.prepare_dict_for_logging({scope: data} if scope else data)
        self.run.log(numbers, step, clock=clock)

    def log_training_data(self, log_data: dict[str, Any], step: int) -> None:
        self.write(f"training/{ENV_STEP}", step, log_data)
        self._log_episodes(
            "train", log_data, step, self._watcher.take(log_data, step) if self._watcher else {}
        )

    def log_test_data(self, log_data: dict[str, Any], step: int) -> None:
        tested_at, self._tested_at = self._tested_at, None
        if step != tested_at:  # A resumed trainer begins by testing the restored model again.
            self.write(f"test/{ENV_STEP}", step, log_data)
            self._log_episodes("eval", log_data, step, {})

    def _log_episodes(self, split: str, stats: dict[str, Any], step: int, watched: Columns) -> None:
        returns = np.atleast_1d(stats.get("returns", ()))
        if len(returns):
            told = shared_return(dict(enumerate(returns.T))) if returns.ndim == 2 else {"returns": returns}
            lengths = stats["lens"] if np.size(stats.get("lens", ())) else None
            self.run.log_episodes(**{"step": step, "lengths": lengths, **told, **watched}, split=split)

    def log_update_data(self, log_data: dict[str, Any], step: int) -> None:
        self.write("update/update_step", step, log_data)

    def log_info_data(self, log_data: dict[str, Any], step: int) -> None:
        self.write("info/epoch", step, log_data)
        saved, self._just_saved = self._just_saved, None
        if saved is not None and saved.counters["epoch"] == step:
            # The epoch's test and summary came after the model was saved, and belong with it.
            self.run.checkpoint(saved.step, **saved.counters, tested=True)

    def save_data(
        self,
        epoch: int,
        env_step: int,
        update_step: int,
        save_checkpoint_fn: Callable[[int, int, int], str] | None = None,
    ) -> None:
        if save_checkpoint_fn is not None and epoch % self.save_interval == 0:
            path = save_checkpoint_fn(epoch, env_step, update_step)
            self._just_saved = Checkpoint(
                env_step, {"epoch": epoch, "update_step": update_step, "path": path}
            )
            self.run.checkpoint(env_step, **self._just_saved.counters)

    def restore_data(self) -> tuple[int, int, int]:
        saved = self.run.restore() or Checkpoint(0, {})
        if saved.step and "epoch" not in saved.counters:
            warnings.warn(
                f"the checkpoint of {self.run.id} at step {saved.step:,} names no epoch, so the trainer "
                "counts epochs from 0; give your own run.checkpoint calls epoch= and update_step=",
                RollbookWarning,
                stacklevel=2,
            )
        self._meet_trainer()
        self._tested_at = saved.step if saved.counters.get("tested") else None
        return saved.counters.get("epoch", 0), saved.step, saved.counters.get("update_step", 0)

    def finalize(self) -> None:
        """Nothing is buffered, and the run is its owner's to close."""

    @staticmethod
    def restore_logged_data(log_path: str) -> dict[str, Any]:
        """A run's scalars as Tianshou's own loggers give them: arrays in dicts, nested by name."""
        restored: dict[str, Any] = {}
        for (metric, clock), rows in StoredRun.at(log_path).curves().items():
            steps, values = rows.step, rows.columns["value"]
            order = np.argsort(steps, kind="stable")
            *scopes, name = metric.split("/")
            level = restored
            for depth, scope in enumerate(scopes):
                level = level.setdefault(scope, {})
                if depth == 0 and len(steps) > len(level.get(clock, ())):
                    level[clock] = steps[order]
            level[name] = values[order]
        return restored
