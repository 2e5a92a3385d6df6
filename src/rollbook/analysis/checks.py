"""What a reviewer would ask about a comparison. A check is a function in `CHECKS`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from rollbook.analysis.comparison import Comparison
from rollbook.core.findings import Finding, finding
from rollbook.core.text import some_of
from rollbook.stats import samples


def check(comparison: Comparison) -> list[Finding]:
    return [found for one in CHECKS for found in one(comparison)]


def _missing_envs(comparison: Comparison) -> Iterator[Finding]:
    for algo, present in comparison.compared.groupby("algo")["env"].agg(set).items():
        if absent := [env for env in comparison.envs if env not in present]:
            them = "it" if len(absent) == 1 else "them"
            message = f"{algo} has no score on {some_of(absent, 8)}, so no aggregate includes {them}."
            yield finding("missing-env", message)
    if not comparison.shared:
        message = "No environment has every algorithm, so there are no aggregates. Choose some with --where."
        yield finding("missing-env", message)


def _unfit_for_statistics(comparison: Comparison) -> Iterator[Finding]:
    found: list[Finding] = []
    if comparison.shared and not comparison.study.task_bootstrap:
        samples.checked(comparison.normalized, found)
    yield from found


def _few_seeds(comparison: Comparison) -> Iterator[Finding]:
    counts = comparison.scores.counted.groupby(["algo", "env"]).size()
    usual = counts.mode().max()
    for (algo, count), own in counts.groupby([counts.index.get_level_values("algo"), counts]):
        if count not in (1, usual):
            envs = some_of(list(own.index.get_level_values("env")))
            yield finding("few-seeds", f"{algo} has {count} seeds on {envs}, where most groups have {usual}.")
    if usual == 2:
        message = "Most groups have 2 seeds, too few for intervals to be trusted. Run at least 3."
        yield finding("few-seeds", message)


def _reversals(comparison: Comparison) -> Iterator[Finding]:
    if not comparison.rankings:
        return
    (used, values), *others = comparison.rankings.items()
    ranked = sorted(values, key=lambda algo: -values[algo])
    for how, other in others:
        if swaps := [
            f"{a} passes {b}" if comparison.lower_is_better else f"{b} passes {a}"
            for a, b in itertools.combinations(ranked, 2)
            if values[a] > values[b] and other[a] < other[b]
        ]:
            message = f"The ranking by IQM changes with '{how}' in place of '{used}': {some_of(swaps)}."
            yield finding("ranking", message)


CHECKS = (_missing_envs, _unfit_for_statistics, _few_seeds, _reversals)
