"""Each algorithm's performance over a set of tasks, with intervals from the stratified bootstrap."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from rollbook.stats.estimators import STATISTICS, Choice, Choices, estimate, named
from rollbook.stats.resampling import Estimate, Method, Resamples, resample
from rollbook.stats.samples import Sample, Scores, checked, split, warn
from rollbook.text import some_of

# A profile holds every resample at every threshold until it has taken their quantiles.
_MOST_PROFILE_VALUES = 50_000_000


def aggregate(
    scores: Scores,
    *,
    statistics: Choices = tuple(STATISTICS),
    reps: int = 10_000,
    level: float = 0.95,
    interval: str = "calibrated",
    seed: int = 0,
    task_bootstrap: bool = False,
    target: float = 1.0,
) -> pd.DataFrame:
    """Rows of algo, statistic, value, low, high, seeds (the fewest on any task), tasks and interval.

    Every task weighs the same, however many runs it has. The statistics are
    - mean, median: of the tasks' mean scores;
    - iqm: the mean of the middle half of all runs;
    - optimality_gap: the mean shortfall of a run from `target`.

    `statistics` chooses among these and functions of array[runs, tasks], as a list or by name in a dict.

    Runs are resampled within each task, and with `task_bootstrap` so are the tasks. `interval="percentile"`
    is rliable's, which is too narrow with few seeds.
    A NaN score or a missing task is an error; a single seed gives a NaN interval.
    """
    method = Method(reps, level, interval, seed, task_bootstrap)
    chosen = named(statistics)
    rows = []
    for algo, sample in split(checked(scores, over_tasks=task_bootstrap)).items():
        rows += [{"algo": algo, **row} for row in _summaries(sample, chosen, method, algo, target)]
    return pd.DataFrame(rows)


def sample_efficiency(
    scores: Scores,
    steps: Sequence[float] | None = None,
    *,
    statistic: Choice = "iqm",
    x: str = "step",
    reps: int = 2_000,
    level: float = 0.95,
    interval: str = "calibrated",
    seed: int = 0,
    task_bootstrap: bool = False,
    target: float = 1.0,
) -> pd.DataFrame:
    """An aggregate along training: the columns of `aggregate`, and `x`. The intervals are pointwise.

    `scores` has a row for each algo, env, seed and value of the column `x`, or is
    {algo: array[runs, tasks, points]} with `steps` naming the points. An algorithm gets a point
    only where it has every task, as an aggregate over fewer would jump.
    """
    method = Method(reps, level, interval, seed, task_bootstrap)
    frame = checked(scores, along=x, steps=steps, over_tasks=task_bootstrap)
    tasks = frame["env"].nunique()
    rows, partial = [], {}
    for algo, training in frame.groupby("algo", sort=False):
        for position, point in training.groupby(x):
            sample = split(point)[algo]
            if len(sample.sizes) < tasks:
                partial[algo] = True
                continue
            found = _summaries(sample, named(statistic), method, algo, target)
            rows += [{"algo": algo, x: position, **row} for row in found]
    if not rows:
        raise ValueError(
            f"No value of {x!r} has scores on all {tasks} tasks. Put the runs on common bins first."
        )
    if partial:
        warn(f"Some values of {x!r} lack a task for {some_of(list(partial))}, and are left out of the curve.")
    return pd.DataFrame(rows)


def _summaries(
    sample: Sample, chosen: dict[str, Choice], method: Method, algo: str, target: float
) -> Iterator[dict[str, object]]:
    for name, found in estimate(sample, chosen, method, algo, target).items():
        low, high = found.bounds(method)
        yield {
            "statistic": name,
            "value": found.value,
            "low": np.maximum(low, 0.0) if chosen.get(name) == "optimality_gap" else low,
            "high": high,
            "seeds": sample.seeds,
            "tasks": len(sample.sizes),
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
    task_bootstrap: bool = False,
) -> pd.DataFrame:
    """Performance profiles: rows of algo, threshold, value, low, high, seeds and interval.

    `value` is the share of runs that score above the threshold, with every task weighing the
    same; with `of="tasks"`, the share of tasks whose mean score does. The intervals are pointwise.
    """
    method = Method(reps, level, interval, seed, task_bootstrap)
    if of not in ("runs", "tasks"):
        raise ValueError(f"of must be 'runs' or 'tasks'; got {of!r}.")
    cuts = np.array(list(thresholds) if isinstance(thresholds, Iterable) else [thresholds], dtype=float)
    if cuts.ndim != 1 or not cuts.size or np.isnan(cuts).any():
        raise ValueError("The thresholds must be one or more numbers, such as numpy.linspace(0, 2, 81).")
    if len(cuts) * reps > _MOST_PROFILE_VALUES:
        raise ValueError(f"thresholds × reps may be at most {_MOST_PROFILE_VALUES:,}; use fewer of either.")
    rows = []
    for algo, sample in split(checked(scores, over_tasks=task_bootstrap)).items():
        trials = len(sample.sizes) * (1 if task_bootstrap else sample.seeds)
        for cut, found in zip(cuts, _profile(sample, cuts, of, method, algo), strict=True):
            low, high = found.over(sample, method).probability_bounds(method, trials)
            rows.append((algo, cut, found.value, low, high, sample.seeds, interval))
    return pd.DataFrame(rows, columns=["algo", "threshold", "value", "low", "high", "seeds", "interval"])


def _profile(sample: Sample, cuts: np.ndarray, of: str, method: Method, algo: str) -> list[Estimate]:
    descending = sample.order[::-1]
    runs_above = len(descending) - np.searchsorted(sample.values[sample.order], cuts, side="right")

    def share_above(block: Resamples) -> np.ndarray:
        if of == "tasks":
            return (block.task_means[:, None, :] > cuts[:, None]).mean(axis=2)
        weight = np.cumsum((block.counts * sample.weights).take(descending, axis=1), axis=1)
        return np.where(runs_above > 0, weight[:, runs_above - 1] / weight[:, -1:], 0.0)

    draws, done = np.empty((len(cuts), method.reps)), 0
    for shares in map(share_above, resample(sample, method, algo)):
        draws[:, done : done + len(shares)] = shares.T
        done += len(shares)
    return [
        Estimate(float(value), drawn, sample.variance_shares((sample.values > cut) * 1.0), sample.sizes)
        for cut, value, drawn in zip(cuts, share_above(Resamples.observed(sample))[0], draws, strict=True)
    ]
