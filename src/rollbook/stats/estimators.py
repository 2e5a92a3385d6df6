"""The four aggregates of Agarwal et al. (2021), with every task weighing the same.

Each takes a block of resamples, and gives one value a resample.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Protocol, TypeAlias

import numpy as np

from rollbook.core.choices import STATISTICS
from rollbook.stats.functions import Function, estimate_function
from rollbook.stats.limits import UNKNOWN, Limits
from rollbook.stats.means import FEWEST_SEEDS, mean_interval, rate_interval
from rollbook.stats.resampling import Estimate, Method, Resamples, resample
from rollbook.stats.samples import Sample

Choice: TypeAlias = "str | Function"
Choices: TypeAlias = "Choice | Iterable[Choice] | Mapping[str, Choice]"


class Statistic(Protocol):
    def __call__(self, block: Resamples) -> np.ndarray: ...

    def shares(self, block: Resamples) -> np.ndarray:
        """Each stratum's part of the variance, up to a common factor, given some resamples."""


class Mean:
    """The mean over tasks of the mean over runs of `per_run`."""

    def __init__(self, sample: Sample, per_run: np.ndarray) -> None:
        self.sample, self.per_run = sample, per_run
        self.weighted = per_run * sample.weights

    def __call__(self, block: Resamples) -> np.ndarray:
        return block.counts @ self.weighted / self.sample.total_weight

    def shares(self, block: Resamples) -> np.ndarray:
        return self.sample.variance_shares(self.per_run)


class Median:
    """The median over tasks of the mean over runs."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.middle = [(len(sample.sizes) - 1) // 2, len(sample.sizes) // 2]

    def __call__(self, block: Resamples) -> np.ndarray:
        means = np.sort(block.task_means, axis=1)
        return (means[:, self.middle[0]] + means[:, self.middle[1]]) / 2

    def shares(self, block: Resamples) -> np.ndarray:
        # A task moves the median only as often as it is in the middle.
        ranked = np.argsort(block.task_means, axis=1)
        in_middle = np.bincount(ranked[:, self.middle].ravel(), minlength=len(self.sample.sizes))
        return self.sample.variance_shares(self.sample.values * np.repeat(in_middle, self.sample.sizes))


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

    def __call__(self, block: Resamples) -> np.ndarray:
        return self._kept(block.counts) @ self.values / (self.top - self.cut)

    def shares(self, block: Resamples) -> np.ndarray:
        middle = self.values[self._kept(Resamples.observed(self.sample).counts)[0] > 0]
        return self.sample.variance_shares(np.clip(self.sample.values, middle[0], middle[-1]))


def statistic_of(name: str, sample: Sample, target: float) -> Statistic:
    match name:
        case "mean":
            return Mean(sample, sample.values)
        case "median":
            return Median(sample)
        case "iqm":
            return InterquartileMean(sample)
        case "optimality_gap":
            if not isinstance(target, Real) or not math.isfinite(target):
                raise ValueError(f"target must be a finite number; got {target!r}.")
            shortfall = sample.values - target if sample.lower_is_better else target - sample.values
            return Mean(sample, np.maximum(shortfall, 0))
    raise ValueError(f"The statistic must be one of {', '.join(STATISTICS)} or a function; got {name!r}.")


def point_value(sample: Sample, name: str, target: float = 1.0) -> float:
    return float(statistic_of(name, sample, target)(Resamples.observed(sample))[0])


def name_of(choice: Choice) -> str:
    if isinstance(choice, str):
        return choice
    name = getattr(choice, "__name__", "")
    return name if name.isidentifier() else "statistic"


def named(choices: Choices) -> dict[str, Choice]:
    if isinstance(choices, Mapping):
        pairs = list(choices.items())
    else:
        listed = [choices] if isinstance(choices, str) or not isinstance(choices, Iterable) else choices
        pairs = [(name_of(choice), choice) for choice in listed]
    if not pairs or len(dict(pairs)) < len(pairs):
        raise ValueError("Give one or more statistics with different names, as in {'best': numpy.max}.")
    return dict(pairs)


def estimate(
    sample: Sample, choices: Choices, method: Method, target: float = 1.0, stream: int = 0
) -> dict[str, Estimate]:
    """The chosen statistics by name, all from the same resamples."""
    chosen = named(choices)
    ours = {name: statistic_of(each, sample, target) for name, each in chosen.items() if not callable(each)}
    draws: dict[str, list[np.ndarray]] = {name: [] for name in ours}
    shares: dict[str, np.ndarray] = {}
    for block in resample(sample, method, stream) if ours else ():
        for name, statistic in ours.items():
            draws[name].append(statistic(block))
        shares = shares or {name: statistic.shares(block) for name, statistic in ours.items()}
    found: dict[str, Estimate] = {}
    for name, choice in chosen.items():
        if callable(choice):
            found |= estimate_function(sample, name, choice, method, stream)
        else:
            value = float(ours[name](Resamples.observed(sample))[0])
            found[name] = Estimate(value, np.concatenate(draws[name]), shares[name], sample.strata)
    return {name: each.over(sample, method) for name, each in found.items()}


def interval_of(
    found: Estimate, sample: Sample, choice: Choice | None, method: Method, target: float = 1.0
) -> tuple[float, float]:
    """The interval to report: that of the resamples, fitted to what the statistic can be."""
    limits, (low, high) = sample.limits, found.bounds(method)
    runs = len(sample.sizes) if method.task_bootstrap else int(sample.strata.sum())
    if method.interval == "percentile":
        return low, high
    if not isinstance(choice, str):
        limits = UNKNOWN
    elif choice == "optimality_gap":
        furthest = limits.high - target if sample.lower_is_better else target - limits.low
        limits = Limits(0.0, furthest, normalized=False)
    elif len(sample.sizes) == 1 and choice == "iqm" and np.isin(sample.values, (0, 1)).all():
        # The true IQM of successes at the rate p is 2p - 1/2, so p's exact interval carries over.
        least, most = 2 * np.array(rate_interval(int(sample.values.sum()), runs, method.level)) - 0.5
        low, high = min(low, max(least, 0.0)), max(high, min(most, 1.0))
    elif len(sample.sizes) == 1 and found.corrected_arms is None and (choice != "iqm" or runs < 4):
        # On one task these statistics are all the mean.
        return mean_interval(sample.values, method.level, limits)
    if len(sample.sizes) == 1 and runs < FEWEST_SEEDS:
        return math.nan, math.nan
    return limits.fitted(found.value, low, high, runs, method.level)
