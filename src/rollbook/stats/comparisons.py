"""Is one algorithm better than another, and how many seeds would it take to tell?"""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from rollbook.stats.estimators import STATISTICS, Choice, estimate, name_of
from rollbook.stats.improvements import Improvement, improvement_of, require_two
from rollbook.stats.resampling import ROUNDING, Estimate, Method, critical_value
from rollbook.stats.samples import Sample, Scores, checked, split, unknown_algo
from rollbook.text import some_of

# Advice never goes below the fewest seeds at which the intervals are known to hold.
FEWEST_SEEDS, MOST_SEEDS = 3, 1_000_000
MOST_COMPARED = 50
_IMPROVEMENT_REPS = 2_000


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    statistic: str
    difference: float  # a - b
    low: float
    high: float
    improvement: Improvement
    better: str | None  # the one that scores higher; None where the runs cannot tell
    level: float  # holds for all the `comparisons` together
    comparisons: int
    # Seeds per task for an 80% chance of detecting `detect`, or else this difference.
    # None without a spread, or with a task bootstrap.
    seeds_needed: int | None

    @property
    def sentence(self) -> str:
        """The result in plain words."""
        name = STATISTICS.get(self.statistic, self.statistic)
        difference, low, high = _worded(self.difference, self.low, self.high)
        gap = f"the difference in {name} ({self.a} − {self.b}) is {difference}"
        if math.isnan(self.low):
            return f"These runs cannot tell them apart: {gap}, but a single seed gives no interval."
        among = f", corrected for {self.comparisons} comparisons" if self.comparisons > 1 else ""
        gap += f" ({self.level * 100:g}% interval {low} to {high}{among})"
        if self.low == self.high:
            gap += ", with no spread between seeds to judge by"
        if self.better is None:
            return f"These runs cannot tell them apart: {gap}."
        worse = self.b if self.better == self.a else self.a
        return f"{self.better} scores higher than {worse}: {gap}."


def _worded(value: float, low: float, high: float) -> list[str]:
    """Three figures, or more to tell the ends apart or to spare a return of thousands its exponent."""
    texts = []
    for number in (value, low, high):
        figures = 3
        if 0 < abs(number) < 1e9:
            unit = min(1.0, (high - low) / 10) if high > low else 1.0
            figures = min(12, max(3, math.floor(math.log10(abs(number))) - math.floor(math.log10(unit)) + 1))
        texts.append(f"{number:.{figures}g}")
    return texts


def compare(
    scores: Scores,
    a: str,
    b: str,
    *,
    statistic: Choice = "iqm",
    detect: float | None = None,
    reps: int = 10_000,
    level: float = 0.95,
    interval: str = "calibrated",
    seed: int = 0,
    task_bootstrap: bool = False,
    target: float = 1.0,
) -> Comparison:
    """The difference a - b in an aggregate, the probability of improvement, and a verdict.

    The runs of `a` and `b` are taken as independent, also where their seeds have the same numbers.
    """
    require_two(a, b)
    method = Method(reps, level, interval, seed, task_bootstrap)
    samples = split(checked(scores, [a, b], over_tasks=task_bootstrap))
    return _compare(samples, [(a, b)], statistic, target, detect, method)[0]


def compare_all(
    scores: Scores,
    algos: Sequence[str] | None = None,
    *,
    baseline: str | None = None,
    statistic: Choice = "iqm",
    detect: float | None = None,
    reps: int = 10_000,
    level: float = 0.95,
    interval: str = "calibrated",
    seed: int = 0,
    task_bootstrap: bool = False,
    target: float = 1.0,
) -> list[Comparison]:
    """Every pair of `algos` (by default all), or each of them against a `baseline`.

    The intervals are widened by Bonferroni's rule, so that all the differences hold together at `level`.
    """
    method = Method(reps, level, interval, seed, task_bootstrap)
    if isinstance(algos, str):
        raise TypeError(f"algos is a list of names; got {algos!r}. For one against the rest, pass baseline=.")
    wanted = (
        None if algos is None else list(dict.fromkeys([*algos, *([] if baseline is None else [baseline])]))
    )
    samples = split(checked(scores, wanted, over_tasks=task_bootstrap))
    names = wanted or list(samples)
    if len(names) < 2:
        raise ValueError(f"A comparison needs two algorithms, and there is only {some_of(names)}.")
    if baseline is not None:
        if baseline not in names:
            raise unknown_algo(baseline, names)
        pairs = [(name, baseline) for name in names if name != baseline]
    elif len(names) > MOST_COMPARED:
        raise ValueError(
            f"At most {MOST_COMPARED} algorithms are compared in pairs; got {len(names)}. Name a baseline."
        )
    else:
        pairs = list(itertools.combinations(names, 2))
    return _compare(samples, pairs, statistic, target, detect, method)


def _compare(
    samples: dict[str, Sample],
    pairs: list[tuple[str, str]],
    statistic: Choice,
    target: float,
    detect: float | None,
    method: Method,
) -> list[Comparison]:
    if detect is not None and not 0 < abs(detect) < math.inf:
        raise ValueError(f"The difference to detect must be finite and not 0; got {detect!r}.")
    if detect is not None and method.task_bootstrap:
        raise ValueError("Seeds are estimated for these tasks only, so not with a task bootstrap.")
    name = name_of(statistic)
    each = replace(method, level=1 - (1 - method.level) / len(pairs))
    estimates = _estimates(samples, statistic, target, method)
    results = []
    for a, b in pairs:
        found = _difference(estimates[a], estimates[b]).over(samples[a], method)
        low, high = found.bounds(each)
        chance = improvement_of(samples, a, b, replace(each, reps=min(method.reps, _IMPROVEMENT_REPS)))
        a_wins, b_wins = (high < 0, low > 0) if statistic == "optimality_gap" else (low > 0, high < 0)
        if low == high:
            # Seeds that all agree, as 0/1 successes can, make the interval a point. Their ranks still count.
            a_wins, b_wins = a_wins and chance.low > 0.5, b_wins and chance.high < 0.5
        better = a if a_wins else b if b_wins else None
        size = found.value if detect is None else detect
        seeds = None if method.task_bootstrap else _seeds_for(found, size, each.level, power=0.8)
        results.append(
            Comparison(a, b, name, found.value, low, high, chance, better, method.level, len(pairs), seeds)
        )
    return results


def _estimates(
    samples: dict[str, Sample], statistic: Choice, target: float, method: Method
) -> dict[str, Estimate]:
    estimates = {}
    for algo, sample in samples.items():
        estimates[algo], *others = estimate(sample, [statistic], method, algo, target).values()
        if others:
            raise ValueError(f"A comparison needs one number, and the statistic gives {len(others) + 1}.")
    return estimates


def _difference(first: Estimate, second: Estimate) -> Estimate:
    found = first - second
    noise = ROUNDING * max(abs(first.value), abs(second.value))
    value = found.value if abs(found.value) > noise else 0.0
    draws = found.draws if np.ptp(found.draws) > noise else np.full_like(found.draws, value)
    return replace(found, value=value, draws=draws)


def seeds_needed(
    scores: Scores,
    a: str,
    b: str,
    difference: float | None = None,
    *,
    statistic: Choice = "iqm",
    power: float = 0.8,
    reps: int = 10_000,
    level: float = 0.95,
    seed: int = 0,
    target: float = 1.0,
) -> int:
    """Seeds for each algorithm and task with which `compare` detects `difference` with probability `power`.

    `difference` is in the units of the scores, and by default the observed one. The spread is that of
    the runs so far, so an estimate from three seeds is rough.
    """
    require_two(a, b)
    if not 0 < power < 1:
        raise ValueError(f"power must lie between 0 and 1, such as 0.8; got {power!r}.")
    method = Method(reps, level, "calibrated", seed)
    estimates = _estimates(split(checked(scores, [a, b])), statistic, target, method)
    found = _difference(estimates[a], estimates[b])
    if found.sizes.min() < 2 or not np.ptp(found.draws):
        raise ValueError(
            "The estimate needs the spread between runs: at least two seeds on every task, which differ."
        )
    difference = found.value if difference is None else difference
    seeds = _seeds_for(found, difference, level, power)
    if seeds is None:
        raise ValueError(f"Not even {MOST_SEEDS:,} seeds would detect a difference of {difference:g}.")
    return seeds


def _seeds_for(found: Estimate, difference: float, level: float, power: float) -> int | None:
    if found.sizes.min() < 2 or not np.ptp(found.draws) or not math.isfinite(difference):
        return None
    planned = replace(found, shares=found.variances() * found.sizes)
    variance_of_one = planned.shares.sum()

    def enough(seeds: int) -> bool:
        freedom = planned.degrees_of_freedom(np.full(len(found.sizes), seeds))
        # The usual approximation to the power of a t test: the two central quantiles add up.
        margin = critical_value(freedom, level) + special.stdtrit(freedom, power)
        return abs(difference) >= margin * math.sqrt(variance_of_one / seeds)

    seeds = bisect.bisect_left(range(MOST_SEEDS + 1), True, lo=FEWEST_SEEDS, key=enough)
    return seeds if seeds <= MOST_SEEDS else None
