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
    r"(.*/)?(mean_)?(returns?|rewards?|score)(_mean)?",
)
# Where no name says which return it is, or that it is one.
_LIKE_A_RETURN = ("cumulative_reward", r"(.*[_/ ])?(returns?|rewards?|score)")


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
    """The evaluation return, unless at least twice as many runs have a training return."""
    held = [(info.env, {count.metric for count in counts}) for info, counts in runs.metrics_by_run()]

    def matches(patterns: tuple[str, ...]) -> list[str | None]:
        return [_best(names, env, patterns) for env, names in held]

    def count(found: list[str | None]) -> int:
        return len(found) - found.count(None)

    evaluation, training = matches(_EVALUATION), matches(_TRAINING)
    # A run that died before its first evaluation must not decide for all the others.
    if 2 * count(evaluation) > count(training):
        found, kind, common = evaluation, "the evaluation return", "eval/return"
    elif count(training):
        found, kind, common = training, "the training return", "train/return"
    else:
        found, kind, common = matches(_LIKE_A_RETURN), "the metric that is named most like a return", "return"

    names = sorted(set(filter(None, found)))
    if not names:
        return _only_metric(runs, sorted({name for _, own in held for name in own}))
    if len(names) == 1:
        return Choice(runs, names[0], f"Using {kind}, {names[0]}.")
    bare = {_without_env(name, env) for name, (env, _) in zip(found, held, strict=True) if name}
    metric = bare.pop() if len(bare) == 1 else common
    renames = [{name: metric} if name else {} for name in found]
    return Choice(runs.renamed(renames), metric, f"Using {kind}, from {some_of(names)}.")


def _only_metric(runs: Runs, names: list[str]) -> Choice:
    if not names:
        raise ValueError("the runs hold no metrics")
    if len(names) > 1:
        raise ValueError(
            f"no metric has a usual name for a return; choose one with --metric: {some_of(names, 20)}"
        )
    return Choice(runs, names[0], f"Using {names[0]}, the only metric.")
