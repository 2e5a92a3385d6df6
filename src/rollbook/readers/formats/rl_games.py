"""The event files of rl_games, which logs each return three times: by step, iteration and second."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from rollbook.core.configs import flatten_config
from rollbook.readers.facts import Facts
from rollbook.readers.plugin import Clues, Format

_CLOCKS = {"iter": "iteration", "time": "second"}


class RlGames(Format):
    name = "rl_games"

    def describe(self, clues: Clues) -> Iterator[Facts]:
        if not (_is_its(clues.names) or "info/last_lr" in clues.names):
            return
        yield Facts(train_returns=("rewards/step", "rewards/frame", "rewards0/frame"), origin="rl_games")
        settings = flatten_config(clues.config)
        # Isaac Gym's configs are saved with their ${...} references unresolved. Its env_name is "rlgpu".
        for role, keys in (
            ("algo", ("train.params.algo.name", "params.algo.name")),
            (
                "env",
                (
                    "task.name",
                    "params.config.env_config.env_name",
                    "params.config.env_config.name",
                    "params.config.name",
                ),
            ),
        ):
            for key in keys:
                if isinstance(value := settings.get(key), str) and "${" not in value:
                    yield Facts.of({role: value}, f"the config's {key}")

    def clocks(self, metrics: Collection[str]) -> dict[str, str]:
        endings = {name: name.rpartition("/")[2] for name in metrics} if _is_its(metrics) else {}
        return {name: _CLOCKS[ending] for name, ending in endings.items() if ending in _CLOCKS}


def _is_its(tags: Collection[str]) -> bool:
    return "episode_lengths/iter" in tags or "rewards/iter" in tags or "performance/step_fps" in tags
