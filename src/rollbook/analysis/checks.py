"""What a reviewer would ask. A check is a function in `OF_SCORES` or `OF_COMPARISON`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from rollbook.analysis.comparison import Comparison
from rollbook.analysis.diagnosis import Objective, diagnose
from rollbook.analysis.scores import Scores
from rollbook.core.findings import Finding, finding
from rollbook.core.text import some_of
from rollbook.stats import samples

# A seed is examined if it lost this share of its curve's rise, and of those only the worst so many.
_FALL, _MOST_EXAMINED = 0.25, 200
_COMMIT_CHANCE = 0.01
_MOST_RANKED = 20


def check_scores(scores: Scores) -> list[Finding]:
    return [found for check in OF_SCORES for found in check(scores)]


def check_comparison(comparison: Comparison) -> list[Finding]:
    return [found for check in OF_COMPARISON for found in check(comparison)]


def _collapses(scores: Scores) -> Iterator[Finding]:
    dataset, of_runs = scores.dataset, scores.of_runs
    if dataset.runs is None or of_runs is None or scores.rule.sign < 0:
        return
    rows = of_runs.frame
    ends = rows["score" if scores.rule.hows[0] == "last" else "last"].mask(rows["diverged"])
    fall = (of_runs.peaks - ends) / (of_runs.peaks - rows["env"].map(of_runs.worst))
    rows = rows.loc[fall[fall > _FALL].nlargest(_MOST_EXAMINED).index.sort_values()]
    ids = set(rows["run"])
    runs = dataset.runs.of([view for view in dataset.runs.whole if view.id in ids])
    faults = diagnose(runs, objective=Objective.of(dataset.study)).faults if runs else ()
    until = dataset.study.until_step or np.inf
    collapsed = {(one.run, one.seed) for one in faults if one.kind == "collapse" and (one.step or 0) <= until}
    named = {
        f"{row.algo} on {row.env} " + (row.run if pd.isna(row.seed) else f"seed {row.seed}"): row.run
        for row in rows.itertuples()
        if (row.run, None if pd.isna(row.seed) else row.seed) in collapsed
    }
    if named:
        message = f"Seeds that collapsed count as they are: {some_of(list(named))}. See `rollbook diagnose`."
        yield finding("collapsed", message, named.values())


def _commits(scores: Scores) -> Iterator[Finding]:
    """An analysis of variance says whether a method's seeds differ by commit, within envs."""
    if scores.of_runs is None or scores.of_runs.commits.nunique() < 2:
        return
    rows = scores.of_runs.frame.assign(commit=scores.of_runs.commits).dropna(subset=["score", "commit"])
    rows = rows[rows.groupby(["algo", "env"])["commit"].transform("nunique") > 1]
    for algo, own in rows.groupby("algo"):
        by_env = own.groupby("env")["score"]
        # Each env's scores are put on one spread, so that the largest does not decide.
        score = ((own["score"] - by_env.transform("mean")) / by_env.transform("std")).fillna(0)
        cells = score.groupby([own["env"], own["commit"]])
        between, within = (cells.transform("mean") ** 2).sum(), ((score - cells.transform("mean")) ** 2).sum()
        freedom = cells.ngroups - by_env.ngroups, len(own) - cells.ngroups
        if freedom[1] and between > 0:
            ratio = between / freedom[0] / max(within / freedom[1], 1e-300)
            if special.fdtrc(*freedom, ratio) < _COMMIT_CHANCE:
                commits = some_of([commit[:8] for commit in own["commit"].unique()])
                message = f"{algo} pools seeds from {commits}, whose scores differ. --by commit parts them."
                yield finding("commits", message, own["run"])


def _zero_sum(scores: Scores) -> Iterator[Finding]:
    dataset, of_runs = scores.dataset, scores.of_runs
    if dataset.runs and of_runs and of_runs.peaks.abs().max() < 1e-9 > of_runs.worst.abs().max():
        names = {count.metric for count in dataset.runs.members[0].metrics()}
        if players := sorted(name for name in names if name.startswith(f"{dataset.name}_")):
            message = f"{dataset.name} is always 0, as in a zero-sum game. Choose one of {some_of(players)}."
            yield finding("constant-score", message)


def _missing_envs(comparison: Comparison) -> Iterator[Finding]:
    present = comparison.compared.groupby("algo")["env"].agg(set)
    absent = {algo: [env for env in comparison.envs if env not in own] for algo, own in present.items()}
    if comparison.shared and (
        gaps := [f"{algo} on {some_of(own, 3)}" for algo, own in absent.items() if own]
    ):
        message = f"Aggregates cover {len(comparison.shared)} of {len(comparison.envs)} envs. No score: "
        yield finding("missing-env", f"{message}{'; '.join(gaps[:3])}{'; and more' if gaps[3:] else ''}.")
    if not comparison.shared:
        message = "No environment has every algorithm, so there are no aggregates. Choose some with --where."
        yield finding("missing-env", message)


def _unfit_for_statistics(comparison: Comparison) -> Iterator[Finding]:
    found: list[Finding] = []
    if comparison.shared and not comparison.study.task_bootstrap:
        samples.checked(comparison.normalized, found, over_prompts=comparison.offsets is not None)
    yield from found


def _reversals(comparison: Comparison) -> Iterator[Finding]:
    """Methods that cannot be told apart swap places by chance, so only pairs with a verdict matter."""
    if not comparison.rankings or len(comparison.algos) > _MOST_RANKED:
        return
    (used, values), *others = comparison.rankings.items()
    table = comparison.scores.dataset.published
    published = set() if table is None else set(table["algo"])
    for how, other in others:
        # A published score is of one kind only.
        pairs = itertools.permutations([algo for algo in values if algo not in published], 2)
        swapped = {(a, b) for a, b in pairs if (values[a] - values[b]) * (other[a] - other[b]) < 0}
        verdicts = [one for one in comparison.verdicts if (one.a, one.b) in swapped] if swapped else []
        if lost := [
            f"{one.better} over {one.b if one.better == one.a else one.a}" for one in verdicts if one.better
        ]:
            message = f"With '{how}' in place of '{used}', these verdicts do not hold: {some_of(lost)}."
            yield finding("ranking", message)


OF_SCORES = (_collapses, _commits, _zero_sum)
OF_COMPARISON = (_missing_envs, _unfit_for_statistics, _reversals)
