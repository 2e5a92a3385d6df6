"""The scales that benchmark suites define for their own scores."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from rollbook.core.metric_names import names_a_rate
from rollbook.stats import atari
from rollbook.stats.limits import NORMALIZED, UNIT, UNKNOWN, Limits

# The tasks of dm_control.suite but LQR. An episode has 1,000 steps, each with a reward from 0 to 1.
_CONTROL_TASK = re.compile(
    "(dmc|dmcontrol)?(acrobotswingup(sparse)?|(ballin)?cupcatch|cheetahrun|pendulumswingup|"
    "cartpole((balance|swingup)(sparse)?|(two|three)poles)|dog(stand|walk|trot|run|fetch)|"
    "finger(spin|turneasy|turnhard)|fish(upright|swim)|hopper(stand|hop)|humanoidrunpurestate|"
    "(humanoid(cmu)?|walker)(stand|walk|run)|manipulator(bring|insert)(ball|peg)|stackerstack[24]|"
    "(pointmass|reacher)(easy|hard)|quadruped(walk|run|escape|fetch)|swimmerswimmer(6|15))(?(1)(v0)?)"
)
# The easy and the hard mode's ranges, by Cobbe et al. (2020), as in openai/train-procgen.
_PROCGEN = {
    "bigfish": ((1, 40), (0, 40)),
    "bossfight": ((0.5, 13), (0.5, 13)),
    "caveflyer": ((3.5, 12), (2, 13.4)),
    "chaser": ((0.5, 13), (0.5, 14.2)),
    "climber": ((2, 12.6), (1, 12.6)),
    "coinrun": ((5, 10), (5, 10)),
    "dodgeball": ((1.5, 19), (1.5, 19)),
    "fruitbot": ((-1.5, 32.4), (-0.5, 27.2)),
    "heist": ((3.5, 10), (2, 10)),
    "jumper": ((1, 10), (1, 10)),
    "leaper": ((1.5, 10), (1.5, 10)),
    "maze": ((5, 10), (4, 10)),
    "miner": ((1.5, 13), (1.5, 20)),
    "ninja": ((3.5, 10), (2, 10)),
    "plunder": ((4.5, 30), (3, 30)),
    "starpilot": ((2.5, 64), (1.5, 35)),
}
_MODES = ("easy", "hard")
_PROCGEN_GAME = re.compile(f"(?:procgen)*({'|'.join(_PROCGEN)})(easy|hard)?(?:v0)?")


class Suite(NamedTuple):
    name: str
    ends: Callable[[str], tuple[float, float] | None]  # the scores of an env that become 0 and 1
    limits: Limits  # of the normalised scores
    adjective: str
    sentence: str


def _letters(env: object) -> str:
    return re.sub("[^a-z0-9]", "", str(env).lower())


def _procgen(mode: str) -> Suite:
    def ends(env: str) -> tuple[float, float] | None:
        game = _PROCGEN_GAME.fullmatch(_letters(env))
        return _PROCGEN[game[1]][_MODES.index(mode)] if game and game[2] in (None, mode) else None

    sentence = f"Scores are normalised by Procgen's own range for each game's {mode} mode."
    return Suite(f"Procgen {mode}-mode", ends, NORMALIZED, "normalised ", sentence)


SUITES = {
    "atari-human": Suite(
        "Atari human",
        lambda env: atari.RANDOM_AND_HUMAN.get(atari.game_of(env) or ""),
        NORMALIZED,
        "human-normalised ",
        "Scores are normalised so that random play is 0 and the human reference is 1.",
    ),
    "dmc": Suite(
        "DeepMind Control",
        lambda env: (0, 1000) if _CONTROL_TASK.fullmatch(_letters(env)) else None,
        UNIT,
        "normalised ",
        "Returns are divided by 1,000, the most that a DeepMind Control task gives.",
    ),
    **{f"procgen-{mode}": _procgen(mode) for mode in _MODES},
    "rate": Suite(
        "rate", lambda env: (0, 1), UNIT, "", "Scores are rates from 0 to 1, and are not rescaled."
    ),
}


def limits_of(metric: str | None, env: str | None = None, is_return: bool = False) -> Limits:
    """What the metric's raw values can be."""
    if names_a_rate(metric):
        return UNIT
    ends = SUITES["dmc"].ends(env) if is_return and env else None
    return Limits(*ends, normalized=False) if ends else UNKNOWN


def suite_scale(
    scores: pd.DataFrame, metric: str | None, is_return: bool, mode: str | None = None
) -> str | None:
    """The one scale that fits all the envs. Procgen has one only if `mode` or the envs' names say which."""
    envs, values = scores["env"].unique(), scores["score"].to_numpy(float)
    if names_a_rate(metric):
        return "rate" if UNIT.given(values) == UNIT else None
    names = [name for name in SUITES if name != "rate" and is_return and all(map(SUITES[name].ends, envs))]
    if len(names) > 1:
        names = [name for name in names if name == f"procgen-{mode}"]
    if names == ["dmc"] and UNIT.given(values / 1000) != UNIT:
        return None
    return names[0] if names else None
