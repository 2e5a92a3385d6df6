"""Which metric to show when none is named: the evaluation return, else the training return."""

from __future__ import annotations

import fnmatch
import re
from functools import lru_cache
from typing import NamedTuple

from rollbook.core.model import Finding, RunInfo
from rollbook.core.text import some_of
from rollbook.query.runs import Runs

_SEPARATOR = r"[_/ .-]?"
_AVERAGE = r"(mean|avg|average|averaged|total|sum|cumulative|true|raw|undiscounted)"
# A return in any of the usual words, such as avg_return, "Mean Episode Reward" or return-average,
# perhaps over a window, as in mean_return_20.
_RETURN = (
    rf"(({_AVERAGE}|episod(e|ic|es)|ep){_SEPARATOR})*(returns?|rewards?|rews?|ret|scores?)"
    rf"({_SEPARATOR}({_AVERAGE}|(per{_SEPARATOR})?episodes?))?"
    rf"({_SEPARATOR}(last{_SEPARATOR})?[1-9]\d*0({_SEPARATOR}ep(isode)?s?)?)?"
)
_EVALUATES = r"(eval|evaluate|evaluation|evaluator|test|testing|val|validation)"
_GROUP = r"([^/]*/)*?"
_OF_EVALUATION = re.compile(rf"{_GROUP}{_EVALUATES}([_-][^/]*)?/", re.IGNORECASE)
# What a critic or a model estimates, or a part of the reward, is no return.
_NO_RETURN = re.compile(
    r"(.*[/_ ])?(values?|critics?|q|loss(es)?|pred(icted)?|model|imag\w*|target|intrinsic|"
    r"std|max|min|best)[/_ ].*",
    re.IGNORECASE,
)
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
    rf"{_GROUP}({_AVERAGE}{_SEPARATOR})?{_EVALUATES}{_SEPARATOR}{_GROUP}{_RETURN}",
    rf"{_GROUP}{_RETURN}[_/ .-]{_EVALUATES}",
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
    r"(.*/)?ep(isode)?_r",
    r"(.*/)?(mean_)?(returns?|rewards?|score)(_mean)?",
    rf"{_GROUP}(train(ing)?{_SEPARATOR})?{_RETURN}([_/ .-]train(ing)?)?",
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


@lru_cache(maxsize=256)  # The runs of a sweep mostly have the same names.
def _best(names: frozenset[str], env: str | None, patterns: tuple[str, ...]) -> str | None:
    spellings = [
        (name, name)
        for name in sorted(names, key=lambda name: (name.count("/"), name))
        if not _NO_RETURN.fullmatch(name)
    ]
    spellings += [(name, _without_env(name, env)) for name, _ in spellings]
    matches = (
        name for pattern in patterns for name, text in spellings if re.fullmatch(pattern, text, re.IGNORECASE)
    )
    return next(matches, None)


def _return_of(
    info: RunInfo, names: set[str], patterns: tuple[str, ...], stated: tuple[str, ...]
) -> str | None:
    """The usual names count only for a run that has none of the returns that its format names."""
    if not any(fnmatch.filter(names, glob) for glob in info.eval_returns + info.train_returns):
        # A group may have any name, but eval/reward is not the training's.
        fitting = [name for name in names if patterns is not _TRAINING or not _OF_EVALUATION.match(name)]
        return _best(frozenset(fitting), info.env, patterns)
    return next((name for glob in stated for name in sorted(fnmatch.filter(names, glob))), None)


def return_names(info: RunInfo, names: set[str]) -> list[str]:
    """Those of one run's metrics that are its evaluation and its training return, in that order."""
    chosen = (
        _return_of(info, names, _EVALUATION, info.eval_returns),
        _return_of(info, names, _TRAINING, info.train_returns),
    )
    return list(dict.fromkeys(filter(None, chosen)))


def default_metric(runs: Runs, found: list[Finding] | None = None) -> Choice:
    """The evaluation return, unless at least twice as many runs have a training return."""
    held = [(info, {count.metric for count in counts}) for info, counts in runs.metrics_by_run(found)]

    def matches(patterns: tuple[str, ...], stated: str = "") -> list[str | None]:
        return [_return_of(info, names, patterns, getattr(info, stated, ())) for info, names in held]

    def count(chosen: list[str | None]) -> int:
        return len(chosen) - chosen.count(None)

    evaluation, training = matches(_EVALUATION, "eval_returns"), matches(_TRAINING, "train_returns")
    # A run that died before its first evaluation must not decide for all the others.
    if 2 * count(evaluation) > count(training):
        chosen, kind, common = evaluation, "the evaluation return", "eval/return"
    elif count(training):
        chosen, kind, common = training, "the training return", "train/return"
    else:
        chosen, kind, common = (
            matches(_LIKE_A_RETURN),
            "the metric that is named most like a return",
            "return",
        )

    names = sorted(set(filter(None, chosen)))
    if not names:
        return _only_metric(runs, sorted({name for _, own in held for name in own}))
    if len(names) == 1:
        return Choice(runs, names[0], f"Using {kind}, {names[0]}.")
    bare = {_without_env(name, info.env) for name, (info, _) in zip(chosen, held, strict=True) if name}
    metric = bare.pop() if len(bare) == 1 else common
    renames = [{name: metric} if name else {} for name in chosen]
    return Choice(runs.renamed(renames), metric, f"Using {kind}, from {some_of(names)}.")


def _only_metric(runs: Runs, names: list[str]) -> Choice:
    if not names:
        reasons = [problem for view in runs.members for problem in view.source.problems]
        raise ValueError(": ".join(["the runs hold no metrics", *reasons[:1]]))
    if len(names) > 1:
        raise ValueError(
            f"no metric has a usual name for a return; choose one with --metric: {some_of(names, 20)}"
        )
    return Choice(runs, names[0], f"Using {names[0]}, the only metric.")
