"""From the scores of whichever runs were picked to aggregates, and each group's chance against a baseline."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rollbook import stats
from rollbook.query.spread import warn
from rollbook.text import some_of


@dataclass
class Standing:
    envs: list[str]
    reference: str
    baseline: str
    aggregates: pd.DataFrame
    improvements: list[stats.Improvement]


def standing(scores: pd.DataFrame, *, reference: str | None = None, baseline: str | None = None) -> Standing:
    """Scores that `stats` would refuse are left out with a warning, as a sweep in progress always has some.

    By default, several envs are put on one scale by min–max, and the first group is the baseline.
    """
    if not (finite := np.isfinite(scores["score"])).all():
        lost = some_of(list(dict.fromkeys(scores["run"][~finite])))
        warn(f"Seeds whose score is NaN or infinite are left out, which flatters their group: {lost}")
    if not finite.any():
        raise ValueError("no run has a finite score")
    shared = stats.common_tasks(scores[finite])
    envs = sorted(set(shared["env"]))
    if others := sorted(set(scores["env"]) - set(envs)):
        warn(f"Envs that some groups lack are left out: {some_of(others)}")
    reference = reference or ("minmax" if len(envs) > 1 else "none")
    scaled = stats.normalize(shared, reference)
    algos = list(dict.fromkeys(scaled["algo"]))
    against = baseline if baseline is not None and baseline in algos else algos[0]
    improvements = [stats.improvement(scaled, algo, against) for algo in algos if algo != against]
    return Standing(envs, reference, against, stats.aggregate(scaled), improvements)
