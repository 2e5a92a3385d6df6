"""rlkit's progress.csv and variant.json. Exploration and evaluation each count their own steps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from rollbook.core.configs import flatten_config
from rollbook.readers.facts import Facts
from rollbook.readers.plugin import Clues, Format

_ROBOTS = "A robosuite env is named by its task; runs with different robots are variants of their algo."


class Rlkit(Format):
    name = "rlkit"

    def describe(self, clues: Clues) -> Iterator[Facts]:
        # Later versions shorten the prefixes, and the earliest have none.
        for train, evaluate in (("exploration", "evaluation"), ("expl", "eval")):
            if (step := f"{train}/num steps total") in clues.names:
                yield Facts(
                    step=step,
                    eval_returns=(f"{evaluate}/Average Returns", f"{evaluate}/Returns Mean"),
                    train_returns=(f"{train}/Average Returns", f"{train}/Returns Mean"),
                    origin="rlkit",
                )
                yield from _robosuite(flatten_config(clues.config))
        if (step := "Number of env steps total") in clues.names:
            yield Facts(
                step=step,
                eval_returns=("AverageReturn_all_test_tasks", "AverageReturn", "Test Returns Mean"),
                train_returns=("Exploration Returns Mean",),
                origin="rlkit",
            )


def _robosuite(settings: dict[str, Any]) -> Iterator[Facts]:
    task, robots = (settings.get(f"expl_environment_kwargs.{key}") for key in ("env_name", "robots"))
    if isinstance(task, str):
        variant = "+".join(map(str, robots)) if isinstance(robots, list) else robots and str(robots)
        yield Facts(
            env=task, variant=variant, assumptions=(_ROBOTS,), origin="the config's expl_environment_kwargs"
        )
