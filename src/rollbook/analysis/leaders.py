"""The best method and all that the runs cannot tell from it, where some other is beaten. They are bold."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from scipy import special

from rollbook.analysis.results import Analysis
from rollbook.analysis.study.settings import Settings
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
    return set(values.index) - beaten if beaten else set()


def per_env(analysis: Analysis) -> set[tuple[str, str]]:
    """Returns pairs of algo and env. A defeat must also stand with the unfinished runs at the worst."""
    scores, algos = analysis.scored, analysis.comparison.algos
    frames = [scores.counted] if scores.at_worst is None else [scores.counted, scores.at_worst]
    beaten = set.intersection(
        *(_beaten(frame[frame["algo"].isin(algos)], analysis.study) for frame in frames)
    )
    envs = {env for _, env in beaten}
    return {(algo, env) for algo, env in scores.values if algo in algos and env in envs} - beaten


def _beaten(scores: pd.DataFrame, study: Settings) -> set[tuple[str, str]]:
    """It goes by Welch's t test on the mean score, corrected for all the pairs on each env."""
    summary = scores.groupby(["env", "algo"])["score"].agg(["mean", "var", "size"])
    sign, found = -1 if study.better == "lower" else 1, set()
    for env, own in summary.groupby("env"):
        if len(own) < 2:
            continue
        mean, variance, n = own.to_numpy().T
        best, shares = np.argmax(sign * mean), variance / n
        both, gap = shares + shares[best], sign * (mean[best] - mean)
        with np.errstate(all="ignore"):
            freedom = both**2 / (shares**2 / (n - 1) + shares[best] ** 2 / (n[best] - 1))
            chance = 2 * special.stdtr(freedom, -gap / np.sqrt(both))
        is_beaten = chance < (1 - study.level) / math.comb(len(own), 2)
        # Seeds that all agree leave no spread to test by.
        is_beaten |= (both == 0) & (gap > 0) & (np.minimum(n, n[best]) >= FEWEST_SEEDS)
        found |= {(algo, env) for _, algo in own.index[is_beaten]}
    return found
