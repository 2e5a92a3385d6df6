"""The four aggregates of Agarwal et al. (2021), with every task weighing the same.

Each takes counts of [resamples, runs], as `resample` yields them, and gives one value a resample.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from rollbook.stats.resampling import Estimate, as_observed, resample
from rollbook.stats.samples import Sample

STATISTICS = {"mean": "mean", "median": "median", "iqm": "IQM", "optimality_gap": "optimality gap"}


class Statistic(Protocol):
    def __call__(self, counts: np.ndarray) -> np.ndarray: ...

    def shares(self, counts: np.ndarray) -> np.ndarray:
        """Each task's part of the variance, up to a common factor, given some resamples."""


class Mean:
    """The mean over tasks of the mean over runs of `per_run`."""

    def __init__(self, sample: Sample, per_run: np.ndarray) -> None:
        self.sample, self.per_run = sample, per_run
        self.weighted = per_run * sample.weights

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        return counts @ self.weighted / self.sample.total_weight

    def shares(self, counts: np.ndarray) -> np.ndarray:
        return self.sample.variance_shares(self.per_run)


class Median:
    """The median over tasks of the mean over runs."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.middle = [(len(sample.sizes) - 1) // 2, len(sample.sizes) // 2]

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        means = np.sort(self.sample.task_means(counts * self.sample.values), axis=1)
        return (means[:, self.middle[0]] + means[:, self.middle[1]]) / 2

    def shares(self, counts: np.ndarray) -> np.ndarray:
        # A task moves the median only as often as it is in the middle.
        ranked = np.argsort(self.sample.task_means(counts * self.sample.values), axis=1)
        in_middle = np.bincount(ranked[:, self.middle].ravel(), minlength=len(self.sample.sizes))
        return in_middle**2 * self.sample.variance_shares(self.sample.values)


class InterquartileMean:
    """The mean of the middle half of all runs."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.values, self.weights = sample.values[sample.order], sample.weights[sample.order]
        total = sample.total_weight
        # Equal tasks lose whole runs, as in scipy.stats.trim_mean; unequal ones a quarter of the weight.
        self.cut = total // 4 if len(sample.values) == total else total / 4
        self.top = total - self.cut

    def _kept(self, counts: np.ndarray) -> np.ndarray:
        """How much of each run's weight, in order of score, lies between the cuts."""
        below = counts.take(self.sample.order, axis=1)
        below *= self.weights
        np.cumsum(below, axis=1, out=below)
        np.clip(below, self.cut, self.top, out=below)
        # One subtraction along the whole block is faster than np.diff along its rows.
        kept = np.empty_like(below)
        np.subtract(below.ravel()[1:], below.ravel()[:-1], out=kept.ravel()[1:])
        kept[:, 0] = below[:, 0] - self.cut
        return kept

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        return self._kept(counts) @ self.values / (self.top - self.cut)

    def shares(self, counts: np.ndarray) -> np.ndarray:
        middle = self.values[self._kept(as_observed(self.sample))[0] > 0]
        return self.sample.variance_shares(np.clip(self.sample.values, middle[0], middle[-1]))


def _statistic(name: str, sample: Sample, target: float) -> Statistic:
    match name:
        case "mean":
            return Mean(sample, sample.values)
        case "median":
            return Median(sample)
        case "iqm":
            return InterquartileMean(sample)
        case "optimality_gap":
            return Mean(sample, np.maximum(target - sample.values, 0))
    raise ValueError(f"The statistic must be one of {', '.join(STATISTICS)}; got {name!r}.")


def point_value(sample: Sample, name: str, target: float = 1.0) -> float:
    return float(_statistic(name, sample, target)(as_observed(sample))[0])


def estimate(
    sample: Sample, names: Sequence[str], reps: int, generator: np.random.Generator, target: float = 1.0
) -> dict[str, Estimate]:
    """The named statistics, all from the same resamples."""
    statistics = [_statistic(name, sample, target) for name in names]
    blocks = []
    shares: list[np.ndarray] = []
    for counts in resample(sample, reps, generator):
        blocks.append([statistic(counts) for statistic in statistics])
        shares = shares or [statistic.shares(counts) for statistic in statistics]
    draws = np.concatenate(blocks, axis=1)
    return {
        name: Estimate(float(statistic(as_observed(sample))[0]), draws[row], shares[row], sample.sizes)
        for row, (name, statistic) in enumerate(zip(names, statistics, strict=True))
    }
