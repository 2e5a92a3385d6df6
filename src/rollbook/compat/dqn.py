"""The logger of minoring/DQN."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rollbook.compat._folders import new_timed_folder
from rollbook.compat._values import number, printable
from rollbook.compat.summary_writer import SummaryWriter
from rollbook.diagnostics import probe_q_values
from rollbook.sinks._table import append_rows

if TYPE_CHECKING:
    from rollbook.record import Run

__all__ = ["Logger"]


class Logger:
    """Writes TensorBoard events at once, and the episodes' rewards to a CSV file at each `save`.

    Unlike the original, `save` adds only the new rows, and a header only to an empty file. `log_q` takes any
    minibatch size, and uses `rollbook.probe_q_values`, which leaves no trace in the agent. Of two loggers in
    one second, the later takes the next free second as its folder's name.

    Args:
        env_name: The environment's name.
        log_csv_path: The file of rewards.
        log_dir: The folder for events. It holds a run as well, like any `SummaryWriter`'s folder, so keep it
            outside the store that `run` is in.
        split: Ends the scalars' tags, as in `Epsilon/train`.
        run: Gets each reward as an episode on the clock `episode`, with no length and no env step, since the
            logger knows neither. Scalars keep their tags, and their steps count as env steps.
    """

    def __init__(
        self,
        env_name: str,
        log_csv_path: str | os.PathLike[str],
        log_dir: str | os.PathLike[str],
        split: str = "train",
        *,
        run: Run | None = None,
    ) -> None:
        self.env_name = env_name
        self.log_csv_path = log_csv_path
        self.log_dir = new_timed_folder(os.path.join(log_dir, f"{env_name}_"), "%d-%m-%Y_%H-%M-%S")
        self.split = split
        self.ep = 0
        self.ep_rewards: list[Any] = []
        self.losses: list[Any] = []
        self.writer = SummaryWriter(self.log_dir, algo="dqn", env=env_name)
        self._run = run
        self._unsaved: list[tuple[Any, ...]] = []

    def log_ep_reward(self, reward: Any) -> None:
        tag = f"EposideReward/{self.split}"
        value = number(tag, reward)
        self.writer.add_scalar(tag, value, self.ep + 1)
        self.ep += 1
        self.ep_rewards.append(reward)
        # In its own type, so that an int has no ".0" and a float32 no spurious digits.
        cell = str(np.reshape(printable(reward), ()))
        self._unsaved.append((self.ep - 1, self.split, self.env_name, self.ep, cell))
        if self._run:
            self._run.log_episodes(value, None, self.ep, split=self.split, clock="episode")

    def log_scalar(self, name: str, scalar: Any, step: int) -> None:
        tag = f"{name}/{self.split}"
        value = number(tag, scalar)
        self.writer.add_scalar(tag, value, step)
        if self._run:
            self._run.log({tag: value}, int(step))

    def log_q(self, agent: Callable[[Any], Any], heldout_states: Any, minibatch_size: int, step: int) -> None:
        import torch

        weight = next(iter(agent.parameters()), None) if hasattr(agent, "parameters") else None
        device = getattr(agent if weight is None else weight, "device", "cpu")

        def scaled(states: np.ndarray) -> Any:
            return agent(torch.as_tensor(states, device=device).to(torch.float32) / 255)

        means = probe_q_values(scaled, heldout_states, batch_size=minibatch_size, prefix="")
        self.log_scalar("AverageMaxQ", means["mean_max"], step)
        self.log_scalar("AverageMinQ", means["mean_min"], step)

    def save(self) -> None:
        append_rows(Path(self.log_csv_path), ["", 0, 1, 2, 3], self._unsaved)
        self._unsaved.clear()
        self.writer.flush()
        print(f"Log saved at {self.log_csv_path}")
