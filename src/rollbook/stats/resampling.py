"""The stratified bootstrap, and the intervals that are made from it."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy import special

from rollbook.stats.samples import Sample

MOST_REPS = 1_000_000
# Resamples are made this many numbers at a time, which stays in the processor's cache.
_BLOCK = 32_768
# A few seeds have few distinct resamples, so quantiles further out than this level's say nothing more.
_SHAPE_LEVEL = 0.95


@dataclass(frozen=True)
class Method:
    """How intervals are to be made."""

    reps: int
    level: float
    interval: str
    seed: int

    def __post_init__(self) -> None:
        if not isinstance(self.reps, Integral) or not 2 <= self.reps <= MOST_REPS:
            raise ValueError(f"reps must be a whole number from 2 to {MOST_REPS:,}; got {self.reps!r}.")
        if not 0 < self.level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {self.level!r}.")
        if self.interval not in ("calibrated", "percentile"):
            raise ValueError(f"interval must be 'calibrated' or 'percentile'; got {self.interval!r}.")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise ValueError(f"seed must be a whole number, 0 or more; got {self.seed!r}.")

    def generator(self, algo: object) -> np.random.Generator:
        """A stream of the algorithm's own, so that the rest of the table does not change its result."""
        return np.random.default_rng([self.seed, zlib.crc32(ascii(str(algo)).encode())])


def resample(
    sample: Sample, reps: int, generator: np.random.Generator, width: int | None = None
) -> Iterator[np.ndarray]:
    """Blocks of [resamples, runs]: how often each run was drawn, with replacement, within its task.

    A statistic of counts needs no sort for each resample, and takes unequal tasks in its stride.
    Samples that are given the same `width` come in blocks of the same length.
    """
    runs = len(sample.values)
    rows = min(reps, max(1, _BLOCK // (width or runs)))
    choices = np.repeat(sample.sizes, sample.sizes).astype(float)
    offsets = np.repeat(sample.starts, sample.sizes) + runs * np.arange(rows)[:, None]
    for done in range(0, reps, rows):
        uniform = generator.random((min(rows, reps - done), runs))
        uniform *= choices
        drawn = uniform.astype(np.intp)
        drawn += offsets[: len(drawn)]
        yield np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)


def as_observed(sample: Sample) -> np.ndarray:
    """The counts of the sample itself."""
    return np.ones((1, len(sample.values)))


def critical_value(freedom: float, level: float) -> float:
    """Student's t, with α lowered by df/(df+1): skewed scores cost a t interval coverage of order 1/df."""
    return float(special.stdtrit(freedom, 1 - (1 - level) / 2 * freedom / (freedom + 1)))


@dataclass(frozen=True)
class Estimate:
    """A statistic, its resampled values, and where its variance comes from."""

    value: float
    draws: np.ndarray
    shares: np.ndarray  # each stratum's part of the variance, up to a common factor
    sizes: np.ndarray  # each stratum's runs

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(
            self.value - other.value,
            self.draws - other.draws,
            np.concatenate([self.variances(), other.variances()]),
            np.concatenate([self.sizes, other.sizes]),
        )

    def _fractions(self) -> np.ndarray:
        total = self.shares.sum()
        return self.shares / total if total > 0 else np.full(len(self.shares), 1 / len(self.shares))

    def shrinkage(self) -> float:
        """Resampling n runs gives (n-1)/n of the variance that new runs would have."""
        return float(self._fractions() @ (np.maximum(self.sizes - 1, 1) / self.sizes))

    def variances(self) -> np.ndarray:
        """Each stratum's part of the statistic's variance."""
        return self._fractions() * self.draws.var() / self.shrinkage()

    def degrees_of_freedom(self, sizes: np.ndarray | None = None) -> float:
        """Welch–Satterthwaite's."""
        return float(1 / np.sum(self._fractions() ** 2 / ((self.sizes if sizes is None else sizes) - 1)))

    def bounds(self, method: Method) -> tuple[float, float]:
        """The percentile interval; if calibrated, each arm is stretched by sqrt(n/(n-1)) · t/z."""
        if self.sizes.min() < 2:
            return np.nan, np.nan
        if method.interval == "percentile":
            low, high = np.quantile(self.draws, [(1 - method.level) / 2, (1 + method.level) / 2])
            return float(low), float(high)
        tail = (1 + min(method.level, _SHAPE_LEVEL)) / 2
        low, high = np.quantile(self.draws, [1 - tail, tail])
        student = critical_value(self.degrees_of_freedom(), method.level)
        stretch = student / special.ndtri(tail) / np.sqrt(self.shrinkage())
        return (
            float(self.value - stretch * max(self.value - low, 0)),
            float(self.value + stretch * max(high - self.value, 0)),
        )

    def probability_bounds(self, method: Method, trials: float) -> tuple[float, float]:
        """Bounds for a value in [0, 1] that rests on the equivalent of `trials` coin tosses.

        When every run falls on one side the resamples all agree, yet an outcome as likely as
        1 - (α/2)^(1/trials) could have gone unseen. A calibrated interval leaves room for it.
        """
        low, high = self.bounds(method)
        if method.interval == "calibrated" and not np.isnan(low):
            seen = ((1 - method.level) / 2) ** (1 / trials)
            low = max(0.0, min(low, self.value * seen))
            high = min(1.0, max(high, 1 - (1 - self.value) * seen))
        return low, high
