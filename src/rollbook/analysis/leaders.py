"""The best method, and all that the runs cannot tell from it. Tables set these in bold."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from rollbook.analysis.results import Analysis
from rollbook.stats.means import FEWEST_SEEDS


def in_aggregate(analysis: Analysis, statistic: str) -> set[str]:
    """By the verdicts of `compare`. As the best is known only afterwards, all pairs are corrected for."""
    table, study = analysis.aggregates, analysis.study
    if table is None or len(analysis.comparison.algos) < 2:
        return set()
    values = table[table["statistic"] == statistic].set_index("algo")["value"]
    best = (
        values.idxmin()
        if analysis.comparison.lower_is_better or statistic == "optimality_gap"
        else values.idxmax()
    )
    if statistic == study.statistic and (study.baseline in (None, best) or len(values) == 2):
        verdicts = analysis.comparisons
    else:
        level = 1 - (1 - study.level) * 2 / len(values)
        verdicts = analysis.comparison.compare(
            analysis.comparison.algos, statistic=statistic, baseline=best, level=level
        )
    beaten = {algo for one in verdicts if one.better == best for algo in (one.a, one.b)} - {best}
    return set(values.index) - beaten


def per_env(analysis: Analysis) -> set[tuple[str, str]]:
    """Pairs of algo and env, by Welch's t test on the mean score, corrected for all pairs on that env."""
    scores = analysis.scores[analysis.scores["algo"].isin(analysis.comparison.algos)]
    summary = scores.groupby(["env", "algo"])["score"].agg(["mean", "var", "size"])
    sign, found = -1 if analysis.study.better == "lower" else 1, set()
    for env, own in summary.groupby("env"):
        if len(own) < 2:
            continue
        mean, variance, n = own.to_numpy().T
        best, shares = np.argmax(sign * mean), variance / n
        both, gap = shares + shares[best], sign * (mean[best] - mean)
        with np.errstate(all="ignore"):
            freedom = both**2 / (shares**2 / (n - 1) + shares[best] ** 2 / (n[best] - 1))
            chance = 2 * special.stdtr(freedom, -gap / np.sqrt(both))
        is_beaten = chance < (1 - analysis.study.level) / math.comb(len(own), 2)
        # Seeds that all agree leave no spread to test by.
        is_beaten |= (both == 0) & (gap > 0) & (np.minimum(n, n[best]) >= FEWEST_SEEDS)
        found |= {(algo, env) for _, algo in own.index[~is_beaten]}
    return found
