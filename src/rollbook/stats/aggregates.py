"""Each algorithm's performance over a set of tasks, with intervals from the stratified bootstrap."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from rollbook.stats.estimators import STATISTICS, estimate
from rollbook.stats.resampling import Estimate, Method, as_observed, resample
from rollbook.stats.samples import Sample, Scores, checked, split, warn
from rollbook.text import some_of

# A profile holds every resample at every threshold until it has taken their quantiles.
_MOST_PROFILE_VALUES = 50_000_000


def aggregate(
    scores: Scores,
    *,
    reps: int = 10_000,
    level: float = 0.95,
    interval: str = "calibrated",
    seed: int = 0,
    target: float = 1.0,
) -> pd.DataFrame:
    """Rows of algo, statistic, value, low, high, seeds (the fewest on any task), tasks and interval.

    Every task weighs the same, however many runs it has. The statistics are
    - mean, median: of the tasks' mean scores;
    - iqm: the mean of the middle half of all runs;
    - optimality_gap: the mean shortfall of a run from `target`.

    Runs are resampled within each task. `interval="percentile"` is rliable's, which is too narrow
    with few seeds. A NaN score or a missing task is an error; a single seed gives a NaN interval.
    """
    method = Method(reps, level, interval, seed)
    rows = []
    for algo, sample in split(checked(scores)).items():
        for name, found in estimate(sample, list(STATISTICS), reps, method.generator(algo), target).items():
            rows.append({"algo": algo, "statistic": name, **_summary(name, found, method)})
    return pd.DataFrame(rows)


def sample_efficiency(
    scores: Scores,
    steps: Sequence[float] | None = None,
    *,
    statistic: str = "iqm",
    x: str = "step",
    reps: int = 2_000,
    level: float = 0.95,
    interval: str = "calibrated",
    seed: int = 0,
    target: float = 1.0,
) -> pd.DataFrame:
    """An aggregate along training: the columns of `aggregate`, and `x`. The intervals are pointwise.

    `scores` has a row for each algo, env, seed and value of the column `x`, or is
    {algo: array[runs, tasks, points]} with `steps` naming the points. An algorithm gets a point
    only where it has every task, as an aggregate over fewer would jump.
    """
    method = Method(reps, level, interval, seed)
    frame = checked(scores, along=x, steps=steps)
    tasks = frame["env"].nunique()
    rows, partial = [], {}
    for algo, training in frame.groupby("algo", sort=False):
        for position, point in training.groupby(x):
            sample = split(point)[algo]
            if len(sample.sizes) < tasks:
                partial[algo] = True
                continue
            found = estimate(sample, [statistic], reps, method.generator(algo), target)[statistic]
            rows.append(
                {"algo": algo, x: position, "statistic": statistic, **_summary(statistic, found, method)}
            )
    if not rows:
        raise ValueError(
            f"No value of {x!r} has scores on all {tasks} tasks. Put the runs on common bins first."
        )
    if partial:
        warn(f"Some values of {x!r} lack a task for {some_of(list(partial))}, and are left out of the curve.")
    return pd.DataFrame(rows)


def _summary(statistic: str, found: Estimate, method: Method) -> dict[str, object]:
    low, high = found.bounds(method)
    return {
        "value": found.value,
        "low": np.maximum(low, 0.0) if statistic == "optimality_gap" else low,
        "high": high,
        "seeds": found.sizes.min(),
        "tasks": len(found.sizes),
        "interval": method.interval,
    }


def profile(
    scores: Scores,
    thresholds: Iterable[float] | float,
    *,
    of: str = "runs",
    reps: int = 2_000,
    level: float = 0.95,
    interval: str = "calibrated",
    seed: int = 0,
) -> pd.DataFrame:
    """Performance profiles: rows of algo, threshold, value, low, high, seeds and interval.

    `value` is the share of runs that score above the threshold, with every task weighing the
    same; with `of="tasks"`, the share of tasks whose mean score does. The intervals are pointwise.
    """
    method = Method(reps, level, interval, seed)
    if of not in ("runs", "tasks"):
        raise ValueError(f"of must be 'runs' or 'tasks'; got {of!r}.")
    cuts = np.array(list(thresholds) if isinstance(thresholds, Iterable) else [thresholds], dtype=float)
    if cuts.ndim != 1 or not cuts.size or np.isnan(cuts).any():
        raise ValueError("The thresholds must be one or more numbers, such as numpy.linspace(0, 2, 81).")
    if len(cuts) * reps > _MOST_PROFILE_VALUES:
        raise ValueError(f"thresholds × reps may be at most {_MOST_PROFILE_VALUES:,}; use fewer of either.")
    rows = []
    for algo, sample in split(checked(scores)).items():
        estimates = _profile(sample, cuts, of, reps, method.generator(algo))
        for cut, found in zip(cuts, estimates, strict=True):
            low, high = found.probability_bounds(method, trials=len(sample.sizes) * sample.seeds)
            rows.append((algo, cut, found.value, low, high, sample.seeds, interval))
    return pd.DataFrame(rows, columns=["algo", "threshold", "value", "low", "high", "seeds", "interval"])


def _profile(
    sample: Sample, cuts: np.ndarray, of: str, reps: int, generator: np.random.Generator
) -> list[Estimate]:
    descending = sample.order[::-1]
    runs_above = len(descending) - np.searchsorted(sample.values[sample.order], cuts, side="right")

    def tasks_above(counts: np.ndarray) -> np.ndarray:
        return sample.task_means(counts * sample.values)[:, None, :] > cuts[:, None]

    def share_above(counts: np.ndarray) -> np.ndarray:
        if of == "tasks":
            return tasks_above(counts).mean(axis=2)
        weight = np.cumsum((counts * sample.weights).take(descending, axis=1), axis=1)
        return np.where(runs_above > 0, weight[:, runs_above - 1] / weight[:, -1:], 0.0)

    draws, done = np.empty((len(cuts), reps)), 0
    for counts in resample(sample, reps, generator):
        draws[:, done : done + len(counts)] = share_above(counts).T
        done += len(counts)
    return [
        Estimate(float(value), drawn, sample.variance_shares((sample.values > cut) * 1.0), sample.sizes)
        for cut, value, drawn in zip(cuts, share_above(as_observed(sample))[0], draws, strict=True)
    ]
