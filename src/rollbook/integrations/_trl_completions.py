"""The completions that TRL's GRPO and RLOO trainers hold for their own logging."""

from __future__ import annotations

import math
from typing import Any

Columns = dict[str, list[Any]]


class Completions:
    """TRL keeps the last batch in queues, in which training and evaluation push each other's rows out."""

    def __init__(self) -> None:
        self._last_seen: object = None
        self._training: Columns = {}

    def note_training(self, trainer: Any) -> None:
        self._training = self._new_rows(trainer) or self._training

    def take_training(self) -> Columns:
        rows, self._training = self._training, {}
        return rows

    def take_evaluation(self, trainer: Any) -> Columns:
        return self._new_rows(trainer)

    def _new_rows(self, trainer: Any) -> Columns:
        logs = getattr(trainer, "_logs", None)
        if not isinstance(logs, dict) or not logs.get("advantages"):
            return {}
        # Each advantage is a float object of its own, so its identity marks a place in the queues.
        advantages = list(logs["advantages"])
        count = next(
            (n for n, one in enumerate(reversed(advantages)) if one is self._last_seen), len(advantages)
        )
        self._last_seen = advantages[-1]
        if not count:
            return {}

        def latest(queue: Any) -> list[Any]:
            return [*[None] * count, *queue][-count:]

        rewards = {name: latest(queue) for name, queue in logs["rewards"].items()}
        return {
            "prompt": list(map(_text, latest(logs["prompt"]))),
            "completion": list(map(_text, latest(logs["completion"]))),
            "reward": [
                _total(parts, trainer.reward_weights.tolist())
                for parts in zip(*rewards.values(), strict=True)
            ],
            **{f"rewards/{name}": values for name, values in rewards.items()},
            "advantage": latest(advantages),
            **{f"extra/{name}": latest(queue) for name, queue in logs.get("extra", {}).items()},
        }


def _total(rewards: tuple[float, ...], weights: list[float]) -> float:
    """As in TRL, a reward function that does not apply gives NaN and is left out."""
    terms = [
        reward * weight for reward, weight in zip(rewards, weights, strict=False) if not math.isnan(reward)
    ]
    return sum(terms) if terms else math.nan


def _text(turns: Any) -> Any:
    """One plain message is its text. A longer chat stays a list, which a table keeps as JSON."""
    if isinstance(turns, list) and len(turns) == 1 and isinstance(turn := turns[0], dict):
        return (
            turn["content"]
            if turn.keys() == {"role", "content"} and isinstance(turn["content"], str)
            else turns
        )
    return turns
