"""One number for each seed."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from rollbook.core import findings
from rollbook.core.model import RunInfo
from rollbook.core.text import some_of
from rollbook.query import groups
from rollbook.query.executor import Executor
from rollbook.query.export.pandas import whole_numbers
from rollbook.query.recall import Recall
from rollbook.query.reduce.scoring import score_run
from rollbook.query.reduce.seeds import SHORT_SHARE, Seed, choose_seeds
from rollbook.query.run_view import RunView

HOWS = ("final", "last", "best", "auc")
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


def describe(how: str, share: float = 0.1, better: str | None = None) -> str:
    """The definition in words, for a table's caption."""
    return {
        "final": f"mean over the last {share * 100:g}% of steps",
        "last": "mean at the last step",
        "best": f"{'lowest' if better == 'lower' else 'highest'} mean at any one step",
        "auc": "area under the curve, divided by its length in steps",
    }[how]


def scores_frame(
    views: Sequence[RunView],
    infos: Sequence[RunInfo],
    executor: Executor,
    metric: str,
    *,
    hows: Sequence[str],
    by: tuple[str, ...],
    share: float,
    clock: str | None,
    until: float | None = None,
    better: str | None = None,
) -> pd.DataFrame:
    """The first of `hows` is the column `score`, and each further one has a column of its name."""
    if hows[0] not in HOWS:
        raise ValueError(f"how must be one of {', '.join(HOWS)}, not {hows[0]!r}")
    if not 0 < share <= 1:
        raise ValueError(f"share must be above 0 and at most 1, as in 0.1, not {share!r}")
    if better not in (None, "higher", "lower"):
        raise ValueError(f"better must be 'higher' or 'lower', not {better!r}")
    if hows[0] == "best":
        check_direction(metric, better)
    work = partial(score_run, metric=metric, hows=tuple(hows), share=share, until=until, better=better)
    results = Recall(views, executor).map(f"Scoring {metric}", work)
    seeds, clock = choose_seeds(infos, [survey for survey, _ in results], metric, by, clock, until)
    if seeds and all(seed.is_short for seed in seeds):
        longest = max(seed.run.last_step for seed in seeds)
        raise ValueError(
            f"no run reaches step {until:,.0f}; the longest has {metric!r} up to step {longest:,}"
        )
    seeds = [seed for seed in seeds if not seed.is_short]
    _report_budgets(seeds)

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
    definition = ", ".join([describe(hows[0], share, better) + budget, *transforms_of(views)])
    frame.attrs.update({} if better is None else {"better": better})
    frame.attrs.update(metric=metric, how=hows[0], definition=definition, clock=clock)
    return frame


def names_a_cost(metric: str) -> bool:
    """Only the last part of a name counts, since "losses/explained_variance" is no loss."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", metric.rpartition("/")[2])}
    return bool(_COSTS & words) and not words & {"neg", "negative"}


def check_direction(metric: str, better: str | None) -> None:
    if better is None and names_a_cost(metric):
        message = f"{metric!r} is ranked with higher as better. If lower is, say so: --better lower."
        findings.add("direction", message)


def transforms_of(views: Sequence[RunView]) -> list[str]:
    return list(dict.fromkeys(words for view in views for words in view.source.transforms))


def _report_budgets(seeds: list[Seed]) -> None:
    by_env: dict[str, dict[str, list[Seed]]] = defaultdict(lambda: defaultdict(list))
    for seed in seeds:
        by_env[seed.run.value("env")][seed.label].append(seed)
    for env, algos in by_env.items():
        reach = {algo: max(seed.run.last_step for seed in own) for algo, own in algos.items()}
        longest = max(reach, key=reach.__getitem__)
        if short := [algo for algo, steps in reach.items() if steps < SHORT_SHARE * reach[longest]]:
            stops = some_of([f"{algo} is scored after {reach[algo]:,} steps" for algo in short])
            message = f"On {env}, {stops}, and {longest} after {reach[longest]:,}."
            message += f" --until {min(reach.values())} scores all at one budget."
            findings.add("unequal-budgets", message, [s.run.info.id for algo in short for s in algos[algo]])
