"""The progress files of OpenAI Baselines, whose algorithms each name the return in their own way."""

from __future__ import annotations

from collections.abc import Iterator

from rollbook.readers.facts import Facts
from rollbook.readers.plugin import Clues, Format

# For each algorithm: the step column, the training return and the evaluation return.
_COLUMNS = (
    ("misc/total_timesteps", "eprewmean", "eval_eprewmean"),  # PPO2
    ("total_timesteps", "eprewmean", "eval_eprewmean"),  # A2C, ACKTR and the earlier PPO2
    ("total_timesteps", "mean_episode_reward", None),  # ACER
    ("TimestepsSoFar", "EpRewMean", None),  # TRPO and PPO1
    ("steps", "mean 100 episode reward", None),  # DQN
    ("total/steps", "rollout/return", "eval/return"),  # DDPG
)


class Baselines(Format):
    name = "baselines"

    def describe(self, clues: Clues) -> Iterator[Facts]:
        for step, train, evaluate in _COLUMNS:
            if step in clues.names and train in clues.names:
                # Where a run has a table for each split, as in Procgen, the names get its prefix.
                yield Facts(
                    step=step,
                    eval_returns=(*filter(None, [evaluate]), f"test/{train}", f"eval/{train}"),
                    train_returns=(train, f"train/{train}"),
                    origin="OpenAI Baselines",
                )
