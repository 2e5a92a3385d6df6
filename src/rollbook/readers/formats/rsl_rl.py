"""The event files of rsl_rl, as in legged_gym, Isaac Lab and Genesis. Their steps count iterations."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from rollbook.core.configs import flatten_config
from rollbook.readers.facts import Facts, from_config
from rollbook.readers.plugin import Clues, Format

_DATED = re.compile(r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d.*|\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d.*")
_ENVS = "rsl_rl names no env; each experiment's folder is taken for one."


class RslRl(Format):
    name = "rsl_rl"

    def describe(self, clues: Clues) -> Iterator[Facts]:
        if not _is_its(clues.names):
            return
        yield Facts(train_returns=("Train/mean_reward",), origin="rsl_rl")
        if isinstance(algo := flatten_config(clues.config).get("algorithm.class_name"), str):
            yield Facts(algo, origin="the config's algorithm.class_name")
        # The layout is logs/<experiment>/<time>_<run name>, or only logs/<experiment>.
        place = clues.run.place
        experiment = place.parent if _DATED.fullmatch(place.name) else place
        if not from_config(clues.config).env:
            yield Facts(env=experiment.name, assumptions=(_ENVS,), origin="the experiment's folder")

    def clocks(self, metrics: Collection[str]) -> dict[str, str]:
        if not _is_its(metrics):
            return {}
        return {name: "second" if name.endswith("/time") else "iteration" for name in metrics}


def _is_its(tags: Collection[str]) -> bool:
    return "Perf/total_fps" in tags and "Perf/learning_time" in tags
