"""One number for each seed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from rollbook.core.findings import Finding, finding
from rollbook.core.model import RunInfo
from rollbook.core.text import some_of
from rollbook.query import groups
from rollbook.query.executor import Executor
from rollbook.query.export.pandas import whole_numbers
from rollbook.query.recall import Recall
from rollbook.query.reduce.score_kinds import ScoreRule
from rollbook.query.reduce.scoring import score_run
from rollbook.query.reduce.seeds import SHORT_SHARE, choose_seeds
from rollbook.query.run_view import RunView

_COSTS = {
    "cost",
    "costs",
    "err",
    "error",
    "errors",
    "loss",
    "losses",
    "mae",
    "mse",
    "perplexity",
    "regret",
    "rmse",
}


class ShortOfBudget(ValueError):
    """No run reaches the step at which it is to be scored."""


@dataclass(frozen=True)
class SeedScores:
    frame: pd.DataFrame  # The first of the rule's `hows` is the column `score`. The others have their names.
    short: frozenset[str]  # The runs that have no score, as they end before the budget.


def score_seeds(
    views: Sequence[RunView],
    infos: Sequence[RunInfo],
    executor: Executor,
    metric: str,
    rule: ScoreRule,
    by: Sequence[str],
    clock: str | None,
    found: list[Finding],
) -> SeedScores:
    hows, until, better = rule.hows, rule.until, rule.better
    work = partial(score_run, metric=metric, rule=rule)
    results = Recall(views, executor, found).map(f"Scoring {metric}", work)
    seeds, clock = choose_seeds(infos, [survey for survey, _ in results], metric, by, clock, until, found)
    if seeds and all(seed.is_short for seed in seeds):
        longest = max(seed.run.last_step for seed in seeds)
        raise ShortOfBudget(
            f"no run reaches step {until:,.0f}; the longest has {metric!r} up to step {longest:,}"
        )
    short = frozenset(part.run.info.id for seed in seeds if seed.is_short for part in seed.parts)
    seeds = [seed for seed in seeds if not seed.is_short]

    order = [*groups.label_keys(by), "env", "seed", "run"]
    seeds.sort(key=lambda seed: groups.sort_key(seed.run.group(order)))
    each = ([results[part.number][1][clock or "", part.seed_index] for part in seed.parts] for seed in seeds)
    values = np.array([own[0] if len(own) == 1 else np.mean(own, axis=0) for own in each]).reshape(
        -1, len(hows)
    )
    frame = pd.DataFrame(
        {
            "algo": [seed.label for seed in seeds],
            "env": [seed.run.value("env") for seed in seeds],
            "seed": whole_numbers([seed.run.seed for seed in seeds]),
            "score": values[:, 0],
            "run": [seed.run.info.id for seed in seeds],
            "last_step": np.array([seed.run.last_step for seed in seeds], np.int64),
            **dict(zip(hows[1:], values.T[1:], strict=True)),
        }
    )
    for key in by:
        if key not in ("run", "algo", "env", "seed"):
            frame[f"config.{key}" if key in frame else key] = [seed.run.value(key) for seed in seeds]
    budget = "" if until is None else f" up to step {until:,.0f}"
    definition = ", ".join([rule.describe(hows[0]) + budget, *transforms_of(views)])
    frame.attrs.update({} if better is None else {"better": better})
    frame.attrs.update(metric=metric, how=hows[0], definition=definition, clock=clock)
    return SeedScores(frame, short)


def names_a_cost(metric: str) -> bool:
    """Only the last part of a name counts, since "losses/explained_variance" is no loss."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", metric.rpartition("/")[2])}
    return bool(_COSTS & words) and not words & {"neg", "negative"}


def direction_findings(metric: str, better: str | None) -> list[Finding]:
    message = f"{metric!r} is ranked with higher as better. If lower is, say so: --better lower."
    return [finding("direction", message)] if better is None and names_a_cost(metric) else []


def transforms_of(views: Sequence[RunView]) -> list[str]:
    return list(dict.fromkeys(words for view in views for words in view.source.transforms))


def unequal_budgets(frame: pd.DataFrame) -> Iterator[Finding]:
    for env, own in frame.groupby("env", sort=False):
        reach = own.groupby("algo", sort=False)["last_step"].max()
        if len(short := reach[reach < SHORT_SHARE * reach.max()]):
            stops = some_of([f"{algo} is scored after {steps:,} steps" for algo, steps in short.items()])
            message = f"On {env}, {stops}, and {reach.idxmax()} after {reach.max():,}."
            message += f" --until {reach.min()} scores all at one budget."
            yield finding("unequal-budgets", message, own["run"][own["algo"].isin(short.index)])
