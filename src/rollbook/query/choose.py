"""Which metric to show when none is named: the evaluation return, else the training return."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from rollbook.query.runs import Runs
from rollbook.text import some_of

# The best first. rollbook's own names lead, then those of SB3, Tianshou, CleanRL, RLlib and others.
_EVALUATION = (
    "eval/return",
    "eval/mean_reward",
    r"eval(uation)?/(mean_)?episod(e|ic)_(returns?|rewards?)(_mean)?",
    r"(ray/tune/)?evaluation/(env_runners/)?episode_(return|reward)_mean",
    "eval_episode/score",
    r"test/(rew|reward|returns_stat/mean)",
    "EposideReward/(eval|test)",
    "AverageTestEpRet",
    r"(eval|evaluate|evaluation|test)[_/ ]?(mean_|episode_)?(returns?|rewards?|score)(_mean)?",
    r"step_rewards?",
)
_TRAINING = (
    "train/return",
    "rollout/ep_rew_mean",
    "charts/episodic_return",
    r"train(ing)?/(rew|reward|returns_stat/mean|mean_episode_returns)",
    "EposideReward/train",
    "AverageEpRet",
    r"(ray/tune/)?(env_runners/)?episode_(return|reward)_mean",
    "episode/score",
    r"(.*/)?(mean_)?(episode|episodic|ep)[_ ]?(returns?|rewards?|rew)(_mean)?",
    "eprewmean",
    "cumulative_reward",
    r"(.*/)?(mean_)?(returns?|rewards?|score)(_mean)?",
)


class Choice(NamedTuple):
    runs: Runs  # With the runs' different names for the metric mapped onto `metric`.
    metric: str
    reason: str  # A sentence for the user.


def _without_env(name: str, env: str | None) -> str:
    """Only where it is a word of its own, and with one separator, so that the rest stays apart."""
    if not env:
        return name
    word = re.escape(env)
    return re.sub(rf"^{word}[_/ -]|[_/ -]{word}(?=$|[_/ -])", "", name)


def _best(names: Iterable[str], env: str | None, patterns: tuple[str, ...]) -> str | None:
    spellings = [(name, name) for name in sorted(names)]
    spellings += [(name, _without_env(name, env)) for name, _ in spellings]
    matches = (
        name for pattern in patterns for name, text in spellings if re.fullmatch(pattern, text, re.IGNORECASE)
    )
    return next(matches, None)


def default_metric(runs: Runs) -> Choice:
    """Takes the kind of return that more runs have, and the evaluation return if it is a tie."""
    held = [(info.env, {count.metric for count in counts}) for info, counts in runs.metrics_by_run()]
    options = []
    for kind, patterns in (("evaluation", _EVALUATION), ("training", _TRAINING)):
        options.append((kind, [name for env, names in held if (name := _best(names, env, patterns))]))
    # A run that died before its first evaluation must not decide for all the others.
    kind, found = options[0] if 2 * len(options[0][1]) > len(options[1][1]) else options[1]
    if not found:
        names = sorted({name for _, names in held for name in names})
        if not names:
            raise ValueError("the runs hold no metrics")
        if len(names) == 1:
            return Choice(runs, names[0], f"Using {names[0]}, the only metric.")
        raise ValueError(
            f"no metric has a usual name for a return; choose one with --metric: {some_of(names, 20)}"
        )

    names = sorted(set(found))
    if len(names) == 1:
        return Choice(runs, names[0], f"Using the {kind} return, {names[0]}.")
    metric = "eval/return" if kind == "evaluation" else "train/return"
    patterns = _EVALUATION if kind == "evaluation" else _TRAINING
    renames = [{best: metric} if (best := _best(own, env, patterns)) else {} for env, own in held]
    return Choice(runs.renamed(renames), metric, f"Using the {kind} return, from {some_of(names)}.")
