"""Where the tools of `signatures` keep a run's algo and env."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rollbook.core.configs import flatten_config
from rollbook.readers.facts import Facts, from_config
from rollbook.readers.plugin import Clues

_ROBOTS = "A robosuite env is named by its task; runs with different robots are variants of their algo."
_DATED = re.compile(r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d.*|\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d.*")
_ENVS = "rsl_rl names no env; each experiment's folder is taken for one."
# Isaac Gym's env_name is "rlgpu".
_RL_GAMES_KEYS = {
    "train.params.algo.name": "algo",
    "params.algo.name": "algo",
    "task.name": "env",
    "params.config.env_config.env_name": "env",
    "params.config.env_config.name": "env",
    "params.config.name": "env",
}


def robosuite(clues: Clues) -> Iterator[Facts]:
    settings = flatten_config(clues.config)
    task, robots = (settings.get(f"expl_environment_kwargs.{key}") for key in ("env_name", "robots"))
    if isinstance(task, str):
        variant = "+".join(map(str, robots)) if isinstance(robots, list) else robots and str(robots)
        yield Facts(
            env=task, variant=variant, assumptions=(_ROBOTS,), origin="the config's expl_environment_kwargs"
        )


def rl_games(clues: Clues) -> Iterator[Facts]:
    settings = flatten_config(clues.config)
    for key, role in _RL_GAMES_KEYS.items():
        # Isaac Gym's configs are saved with their ${...} references unresolved.
        if isinstance(value := settings.get(key), str) and "${" not in value:
            yield Facts.of({role: value}, f"the config's {key}")


def rsl_rl(clues: Clues) -> Iterator[Facts]:
    if isinstance(algo := flatten_config(clues.config).get("algorithm.class_name"), str):
        yield Facts(algo, origin="the config's algorithm.class_name")
    # The layout is logs/<experiment>/<time>_<run name>, or only logs/<experiment>.
    place = clues.run.place
    experiment = place.parent if _DATED.fullmatch(place.name) else place
    if not from_config(clues.config).env:
        yield Facts(env=experiment.name, assumptions=(_ENVS,), origin="the experiment's folder")
