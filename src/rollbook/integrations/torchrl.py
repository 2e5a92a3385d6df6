"""A logger for TorchRL's trainers, recorders and scripts."""

# ruff: noqa: E402
from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rollbook.core.extras import require
from rollbook.integrations._common import single_seed, sort_values
from rollbook.record import Run
from rollbook.record.values import as_array

require("torchrl", "torchrl")

from torchrl.record.loggers import Logger

__all__ = ["RollbookLogger"]


class RollbookLogger(Logger):
    """TorchRL's `Logger`, recording into a run. Its steps are env steps, which TorchRL calls frames.

    A call without a step is put at the furthest step so far. `state_dict` marks a checkpoint, and
    `load_state_dict` supersedes what came after it. Closing the logger leaves the run open.

    Args:
        run: A run with one seed.
    """

    def __init__(self, run: Run) -> None:
        self.run = single_seed(run, type(self).__name__)
        super().__init__(exp_name=run.id, log_dir=str(run.path))

    def _create_experiment(self) -> None:
        return None

    def _step(self, step: Any) -> Any:
        return self.run.env_step if step is None else step

    def log_scalar(self, name: str, value: Any, step: int | None = None, **options: Any) -> None:
        self.log_metrics({name: value}, step)

    def log_metrics(self, metrics: Any, step: int | None = None, *, keys_sep: str = "/") -> dict[str, Any]:
        """Records a dict or a TensorDict. Texts are kept as texts, and arrays as histograms."""
        if hasattr(metrics, "flatten_keys"):
            metrics = dict(metrics.flatten_keys(keys_sep).items())
        named = {
            keys_sep.join(key) if isinstance(key, tuple) else key: value for key, value in metrics.items()
        }
        numbers, others = sort_values(named)
        step = self._step(step)
        self.run.log(numbers, step)
        for name, value in others.items():
            try:
                self.log_histogram(name, value, step=step)
            except (TypeError, ValueError):
                self.log_str(name, value, step)
        return numbers | others

    def log_episodes(self, batch: Any, step: int, *, split: str = "train") -> None:
        """Records the episodes that end in a collector's batch or a rollout.

        Args:
            batch: From an env with the transform `RewardSum`, and with `StepCounter` for the lengths.
            step: The env steps so far, this batch included.
            split: Such as "train" or "eval".

        Raises:
            ValueError: The batch has no "episode_reward".
        """
        after = batch["next"]
        if (returns := after.get("episode_reward", None)) is None:
            raise ValueError(
                'the batch has no ("next", "episode_reward"); add the transform RewardSum to the env'
            )
        done = after["done"]
        keys = {"lengths": "step_count", "terminated": "terminated", "truncated": "truncated"}
        ended: dict[str, Any] = {"lengths": None}
        ended |= {name: own[done] for name, key in keys.items() if (own := after.get(key, None)) is not None}
        self.run.log_episodes(returns[done], step=step, split=split, **ended)

    def log_video(self, name: str, video: Any, step: int | None = None, **options: Any) -> None:
        """Records frames of shape (time, channels, height, width). A batch of them plays in turn."""
        frames = as_array(video, name)
        frames = frames.reshape(-1, *frames.shape[-3:]).transpose(0, 2, 3, 1)
        self.run.attach(name, frames, self._step(step), kind="video", fps=options.get("fps") or 30)

    def log_histogram(self, name: str, data: Any, step: int | None = None, **options: Any) -> None:
        self.run.attach(name, as_array(data, name), self._step(step), kind="histogram")

    def log_str(self, name: str, value: Any, step: int | None = None) -> None:
        self.run.attach(name, str(value), self._step(step), kind="text")

    def log_hparams(self, cfg: Any) -> None:
        self.run.update_config(cfg)

    def _checkpoint_state(self) -> dict[str, Any]:
        self.run.checkpoint(self.run.env_step)
        return {"env_step": self.run.env_step}

    def _load_checkpoint_state(self, state_dict: Mapping[str, Any]) -> None:
        if "env_step" in state_dict:
            self.run.rewind(state_dict["env_step"])

    def __repr__(self) -> str:
        return f"RollbookLogger({self.run!r})"
