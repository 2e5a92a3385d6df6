"""What a sweep shows beside its winner: each setting's place, their averages, and what tuning buys."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from rollbook.stats.resampling import Estimate, critical_value
from rollbook.stats.tuning.settings import Criterion, Standings, samples_by_setting
from rollbook.stats.tuning.winners import Noise, shared_variance

# A setting's variance is shrunk towards that of so many on either side, as it changes with the score.
_NEIGHBOURS = 5
_RANKING_REPS = 2_000


class Ranking:
    """One algorithm's settings, from its rows of `checked_settings`."""

    def __init__(self, rows: pd.DataFrame, criterion: Criterion) -> None:
        self._criterion = criterion
        self._standings = Standings.of(samples_by_setting(rows, criterion.lower_is_better, []), criterion)
        self._samples = dict(zip(self._standings.configs, self._standings.samples, strict=True))
        self._estimates: dict[object, Estimate] = {
            config: criterion.estimate(sample, _RANKING_REPS) for config, sample in self._samples.items()
        }
        self._noises = {
            config: Noise.of(each) for config, each in self._estimates.items() if each.sizes.min() > 1
        }

    @cached_property
    def _shared(self) -> float:
        return shared_variance([self._samples[config] for config in self._noises])

    def table(self) -> pd.DataFrame:
        """Rows of config, rank, value, low, high, seeds and tied, from the best.

        The intervals are each setting's own, so those at the top are flattering. `tied` marks the settings
        that cannot be told from the best, and is None for a single seed. The truly best one is among them
        as often as the level says (Gupta's subset selection, with Bonferroni's bound).
        """
        tied = self._tied()
        ranks = pd.Series(-self._standings.merits).rank(method="min").astype(int)
        rows = [
            (config, rank, found.value, *self._interval(config), self._samples[config].seeds)
            for rank, (config, found) in zip(ranks, self._estimates.items(), strict=True)
        ]
        table = pd.DataFrame(rows, columns=["config", "rank", "value", "low", "high", "seeds"])
        return table.assign(tied=pd.Series([tied.get(config) for config in self._estimates], dtype=object))

    def _interval(self, config: object) -> tuple[float, float]:
        return self._criterion.interval(self._estimates[config], self._samples[config])

    def _tied(self) -> dict[object, bool]:
        own = list(self._noises.values())
        shrunk = [
            noise.shrunk(own[max(0, place - _NEIGHBOURS) : place] + own[place + 1 : place + 1 + _NEIGHBOURS])
            for place, noise in enumerate(own)
        ]
        values = [self._estimates[config].value for config in self._noises]
        chance = 1 - (1 - self._criterion.method.level) / max(len(own) - 1, 1)
        tied = {}
        for config, value, noise in zip(self._noises, values, shrunk, strict=True):
            student = special.stdtrit(min(noise.freedom, shrunk[0].freedom), chance)
            tied[config] = bool(abs(values[0] - value) <= student * np.hypot(noise.error, shrunk[0].error))
        return tied

    def average(self, configs: Iterable[object]) -> tuple[float, float, float]:
        """The mean of some settings' scores, with its interval.

        The interval is about new seeds of these settings. Where one has a single seed, it comes from the
        spread between the settings instead, and is about others drawn like them.
        """
        configs, method = list(configs), self._criterion.method
        values = np.array([self._estimates[config].value for config in configs])
        if len(configs) == 1:
            return float(values[0]), *self._interval(configs[0])
        if all(config in self._noises for config in configs):
            errors = np.array([self._noises[config].error for config in configs])
            freedoms = np.array([self._noises[config].freedom for config in configs])
            parts = np.array([(1 - self._shared) * (errors**2).sum(), self._shared * errors.sum() ** 2])
            shares = parts / parts.sum() if parts.sum() else np.array([1.0, 0.0])
            freedom = 1 / (shares**2 / [freedoms.sum(), freedoms.min()]).sum()
            error = np.sqrt(parts.sum()) / len(configs)
        else:
            freedom, error = len(configs) - 1, values.std(ddof=1) / np.sqrt(len(configs))
        mean, arm = float(values.mean()), float(critical_value(freedom, method.level) * error)
        limits = self._standings.samples[0].limits
        runs = sum(len(self._samples[one].values) for one in configs)
        return mean, *limits.fitted(mean, mean - arm, mean + arm, runs, method.level)

    def expected_best(self) -> pd.DataFrame:
        """Rows of tried, naive and value, had only so many of these settings been tried, drawn at random.

        `naive` is the best score that one would have seen (Dodge et al., 2019), which rises even where all
        settings are equal. `value` is what the chosen one scores on a seed that had no part in the choice.
        It is NaN unless every setting has two seeds.
        """
        standings, count = self._standings, len(self._samples)
        tried, place = np.arange(1, count + 1)[:, None], np.arange(1, count)
        # The chance that the setting at a place is the best of those tried, from that of the place before.
        steps = np.maximum(count - place - tried + 1, 0) / (count - place)
        chances = np.cumprod(np.hstack([tried / count, steps]), axis=1)
        honest = np.full(count, np.nan)
        if len(self._noises) == count:
            seeds = np.array([sample.sizes.mean() for sample in standings.samples])[:, None]
            merits = standings.merits_by_fold(max(int(sample.sizes.max()) for sample in standings.samples))
            # These are the jackknife's pseudo-values, which for a mean are the held-out seed's scores.
            held_out = standings.merits[:, None] + (seeds - 1) * (merits.mean(axis=1, keepdims=True) - merits)
            honest = chances @ np.take_along_axis(held_out, standings.order_by_fold(merits), 0).mean(axis=1)
        sign = self._criterion.sign
        return pd.DataFrame(
            {"tried": tried.ravel(), "naive": sign * chances @ standings.merits, "value": sign * honest}
        )
