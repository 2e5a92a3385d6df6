"""Metrics that follow from rollouts, with a point for each seed and step: `pass@K` and `no_advantage`."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import partial
from operator import attrgetter
from typing import TypeVar

import numpy as np

from rollbook.cache.memory import decoded
from rollbook.core.model import MetricCount, Series, Source
from rollbook.core.pass_chances import pass_chances
from rollbook.query.rollouts import Rollouts, read_rollouts
from rollbook.query.wrapped_source import WrappedSource

DERIVED = re.compile(r"(?P<split>.+)/(?:pass@(?P<k>[1-9]\d{0,8})|no_advantage)", re.DOTALL)
Item = TypeVar("Item")


class WithRolloutMetrics(WrappedSource):
    """A scalar that the run logged under such a name wins. `remarks` says what was left out so far."""

    def __init__(self, inner: Source, cache_key: Hashable) -> None:
        super().__init__(inner)
        self._cache_key = cache_key
        self.remarks: list[str] = []

    def change(self) -> object:
        return "rollout metrics"

    def _held(
        self, name: Hashable, make: Callable[[], list[Item]], size: Callable[[Item], int]
    ) -> list[Item]:
        key, version = (self._cache_key, name), self.inner.version()
        # Damage is reported by reading.
        if (held := decoded.get(key)) is None or held[0] != version or self.inner.problems:
            held = version, make()
            decoded.put(key, held, sum(map(size, held[1])))
        return held[1]

    def rollout_splits(self) -> list[str]:
        return self._held("splits", self.inner.rollout_splits, len)

    def rollouts(self, split: str) -> list[Rollouts]:
        return self._held(
            ("rollouts", split), partial(read_rollouts, self.inner, split), attrgetter("nbytes")
        )

    def metrics(self) -> list[MetricCount]:
        counts = self.inner.metrics()
        if not any(count.from_episodes for count in counts):
            return counts
        listed = self._listed({count.metric for count in counts})
        return counts + [MetricCount(series.metric, series.clock, len(series.step)) for series in listed]

    def scalars(self, metrics: Collection[str] | None = None) -> Iterator[Series]:
        logged = set()
        for series in self.inner.scalars(metrics):
            logged.add(series.metric)
            yield series
        if metrics is None:
            yield from self._listed(logged)
        for name in filter(None, map(DERIVED.fullmatch, sorted(set(metrics or ()) - logged))):
            for own in self.rollouts(name["split"]):
                yield _pass_at(own, [int(name["k"])], self.remarks)[0] if name["k"] else _no_advantage(own)

    def _listed(self, logged: set[str]) -> list[Series]:
        def every() -> list[Series]:
            rollouts = [own for split in self.rollout_splits() for own in self.rollouts(split)]
            return [one for own in rollouts for one in (*_pass_at(own, None, []), _no_advantage(own))]

        found = self._held("listed", every, lambda series: 24 * len(series.step))
        return [series for series in found if len(series.step) and series.metric not in logged]


def _mean_by_step(rollouts: Rollouts, name: str, members: np.ndarray, values: np.ndarray) -> Series:
    """`members` has a row of each of the `values`, in the order of the steps."""
    steps, firsts, places = np.unique(rollouts.step[members], return_index=True, return_inverse=True)
    means = np.bincount(places, values) / np.bincount(places)
    where = rollouts.clock, rollouts.seed_index, steps, rollouts.time[members[firsts]]
    return Series(f"{rollouts.split}/{name}", *where, means)


def _one_row_of_each(numbers: np.ndarray) -> np.ndarray:
    rows = np.zeros(numbers.max(initial=-1) + 2, np.int64)
    rows[numbers] = np.arange(len(numbers))
    return rows[:-1]  # The last is for those in no group.


def _no_advantage(rollouts: Rollouts) -> Series:
    """Among groups of two or more, the share in which all returns are equal, so that nothing is learnt."""
    returns = rollouts.columns["return"]
    groups = np.where(np.isnan(returns), -1, rollouts.groups())
    rows, known = _one_row_of_each(groups), groups >= 0
    differing = np.bincount(groups[known], returns[known] != returns[rows[groups[known]]])
    several = np.bincount(groups[known]) > 1
    return _mean_by_step(rollouts, "no_advantage", rows[several], differing[several] == 0)


def _pass_at(rollouts: Rollouts, ks: list[int] | None, remarks: list[str]) -> list[Series]:
    """Returns the mean over prompts of pass@k at each step.

    By default k runs over the powers of two, and the most that a step allows. A step at which a prompt has
    too few samples gets no point, since the other prompts may be the easier ones.
    """
    prompts, successes = rollouts.prompts(), rollouts.successes()
    if successes is None:
        remarks.append(f"the {rollouts.split} rewards are not just right or wrong; log success= for pass@k")
        prompts, successes = np.full(len(rollouts), -1), rollouts.step * np.nan
    rows, scored = _one_row_of_each(prompts), (prompts >= 0) & ~np.isnan(successes)
    samples, correct = (np.bincount(prompts[scored], of, len(rows)) for of in (None, successes[scored]))
    # A prompt that nothing could score, as one without a known answer, does not count.
    rows, samples, correct = (of[samples > 0] for of in (rows, samples, correct.astype(np.int64)))
    firsts = np.unique(rollouts.step[rows], return_index=True)[1]
    fewest = np.minimum.reduceat(samples, firsts)
    most = int(fewest.max(initial=0))
    found = []
    for k in ks or sorted({most, *(2**power for power in range(most.bit_length()))} - {0}):
        kept = np.repeat(fewest >= k, np.diff([*firsts, len(rows)]))
        chances = pass_chances(samples[kept], correct[kept], k)
        found.append(_mean_by_step(rollouts, f"pass@{k}", rows[kept], chances))
        if not kept.all():
            remarks.append(
                f"{found[-1].metric} has no point at steps where a prompt has fewer than {k} samples"
            )
    return found
