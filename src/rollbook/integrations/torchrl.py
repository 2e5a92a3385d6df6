"""A logger for TorchRL's trainers, recorders and scripts."""

# ruff: noqa: E402
from collections.abc import Mapping
from typing import Any

import numpy as np

from rollbook.core.extras import require
from rollbook.integrations._common import single_seed, sort_values
from rollbook.record import Run
from rollbook.record.values import as_array

require("torchrl", "torchrl")

from torchrl.record.loggers import Logger

__all__ = ["RollbookLogger"]

# A column of episodes, TorchRL's key for it, and how the agents' values make the episode's.
_ENDINGS: list[tuple[str, str, Any]] = [
    ("lengths", "step_count", np.max),
    ("terminated", "terminated", np.all),
    ("truncated", "truncated", np.any),
]


def _by_group(after: Any, name: str) -> dict[str, np.ndarray]:
    """The env's own entry, or else each group's, with a row for each step and a column for each agent."""
    nested = [key for key in after.keys(True, True) if isinstance(key, tuple) and key[-1] == name]
    keys = [(name,)] if after.get(name, None) is not None else nested
    return {"_".join(key[:-1]): as_array(after[key], name).reshape(after.numel(), -1) for key in keys}


def _side_by_side(groups: dict[str, np.ndarray]) -> np.ndarray:
    return np.concatenate(list(groups.values()), axis=1)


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

    def log_episodes(self, batch: Any, step: int, *, split: str = "train", team: str = "sum") -> None:
        """Records the episodes that end in a collector's batch or a rollout.

        With groups of agents, an episode ends when the whole env is done. Its `return` is the team's, and
        with several groups `return_<group>` is that of each.

        Args:
            batch: From an env with the transform `RewardSum`, and with `StepCounter` for the lengths.
            step: The env steps so far, this batch included.
            split: Such as "train" or "eval".
            team: Whether a team's return is the "sum" or the "mean" of its agents', as for PettingZoo.

        Raises:
            ValueError: The batch has no "episode_reward".
        """
        if team not in ("sum", "mean"):
            raise ValueError(f"team must be 'sum' or 'mean', not {team!r}")
        after = batch["next"]
        if not (sums := _by_group(after, "episode_reward")):
            raise ValueError(
                'the batch has no ("next", "episode_reward"); add the transform RewardSum to the env'
            )
        done = _side_by_side(_by_group(after, "done")).all(axis=1)
        ended: dict[str, Any] = {"lengths": None}
        for name, key, reduce in _ENDINGS:
            if found := _by_group(after, key):
                ended[name] = reduce(_side_by_side(found)[done], axis=1)
        of_team = np.sum if team == "sum" else np.mean
        if len(sums) > 1:
            ended |= {f"return_{group}": of_team(own[done], axis=1) for group, own in sums.items()}
        self.run.log_episodes(of_team(_side_by_side(sums)[done], axis=1), step=step, split=split, **ended)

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
