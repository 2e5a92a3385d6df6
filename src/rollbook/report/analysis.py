"""All the numbers of a report. Runs are reduced as they are read, so long ones take no more memory."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rollbook import stats
from rollbook.query.scores import HOWS, score_table
from rollbook.report import efficiency, palette
from rollbook.report.canvas import require_few
from rollbook.report.curves import labelled
from rollbook.report.inputs import Normalization, Results, choose_scale, collected_warnings, scored
from rollbook.stats.estimators import point_value
from rollbook.stats.resampling import Method
from rollbook.stats.samples import one_per_seed, select, split

# A band of many points needs fewer resamples than a headline interval.
BAND_REPS = 2_000


@dataclass(frozen=True)
class Settings:
    metric: str | None
    how: str
    share: float
    by: tuple[str, ...]
    normalize: Normalization
    baseline: str | None
    bins: int
    method: Method


class Analysis:
    """Results over tasks use the envs that all algorithms have, and are None if there are none."""

    def __init__(self, results: Results, settings: Settings) -> None:
        self.settings = settings
        self.scored = scored(results, settings.metric, settings.how, settings.share, settings.by)
        self.runs, self.metric = self.scored.runs, self.scored.metric or "score"
        self.seeds = one_per_seed(self.scored.frame)
        self.styles = palette.styles([*self.seeds["algo"], *self.scored.unusable["algo"]])
        require_few(len(self.styles))
        if settings.baseline is not None:
            select(self.seeds, [settings.baseline])
        algos = self.seeds.groupby("env")["algo"].nunique()
        self.envs = sorted(algos.index, key=palette.natural_order)
        self.shared = [env for env in self.envs if algos[env] == self.seeds["algo"].nunique()]
        on_scale = self.seeds[self.seeds["env"].isin(self.shared or self.envs)]
        self.scale = choose_scale(on_scale, settings.normalize if self.shared else "none")
        self.normalized = self._normalized(self.seeds)

    def _comparable(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[frame["env"].isin(self.shared) & frame["algo"].isin(self.seeds["algo"].unique())]

    def _normalized(self, frame: pd.DataFrame) -> pd.DataFrame:
        rows = self._comparable(frame)
        # Min–max is taken afresh: on the scale of close final scores, early training would dwarf the rest.
        reference = "minmax" if self.scale.kind == "minmax" else self.scale.reference
        return stats.normalize(rows, reference) if len(rows) else rows

    def _options(self, most_reps: int | None = None) -> dict[str, Any]:
        method = self.settings.method
        reps = min(method.reps, most_reps or method.reps)
        return asdict(replace(method, reps=reps))

    @property
    def score_label(self) -> str:
        return f"{self.scale.adjective}score" if self.scale.adjective else self.metric

    @cached_property
    def algos(self) -> list[str]:
        """The highest IQM first."""
        names = sorted(self.seeds["algo"].unique(), key=palette.natural_order)
        iqm = _iqm(self.normalized)
        return sorted(names, key=lambda algo: -iqm.get(algo, 0))

    @cached_property
    def curves(self) -> pd.DataFrame | None:
        if self.runs is None:
            return None
        settings = self.settings
        curves = self.runs.curves(
            self.metric, by=settings.by, bins=settings.bins, level=settings.method.level
        )
        return labelled(curves, self.runs, settings.by)

    @cached_property
    def per_env(self) -> pd.DataFrame:
        """algo, env, score, low, high, n"""
        return pd.DataFrame(score_table(self.seeds, self.settings.method.level))

    @cached_property
    def aggregates(self) -> pd.DataFrame | None:
        if not self.shared:
            return None
        table = stats.aggregate(self.normalized, **self._options())
        if self.scale.kind == "raw":  # The gap is measured from a score of 1, which means nothing here.
            table = table[table["statistic"] != "optimality_gap"]
        return table.sort_values("algo", key=lambda algos: algos.map(self.algos.index), kind="stable")

    @cached_property
    def profiles(self) -> pd.DataFrame | None:
        if not self.shared:
            return None
        # One outlier must not squeeze the rest of the profile into a corner.
        low = self.normalized["score"].quantile(0.01, interpolation="lower")
        high = self.normalized["score"].quantile(0.98, interpolation="higher")
        if self.scale.kind == "minmax":
            low, high = 0, 1
        margin = 0.02 * ((high - low) or abs(high) or 1)
        thresholds = np.linspace(low - margin, high + margin, 105)
        return stats.profile(self.normalized, thresholds, **self._options(BAND_REPS))

    @cached_property
    def comparisons(self) -> list[stats.Comparison]:
        if not self.shared or len(self.algos) < 2:
            return []
        return stats.compare_all(
            self.normalized, self.algos, baseline=self.settings.baseline, **self._options()
        )

    @cached_property
    def efficiency(self) -> pd.DataFrame | None:
        if self.runs is None or not self.shared:
            return None
        by = self.settings.by
        binned = labelled(self.runs.binned(self.metric, by=by, bins=self.settings.bins), self.runs, by)
        points = self._normalized(efficiency.on_common_steps(self._comparable(binned)))
        if points.empty:
            return None
        x = "step" if "step" in points else "progress"
        return stats.sample_efficiency(points, x=x, **self._options(BAND_REPS))

    @cached_property
    def rankings(self) -> dict[str, dict[str, float]]:
        """Each algorithm's IQM under each definition of the score."""
        if self.runs is None or not self.comparisons:
            return {}
        settings = self.settings
        found = {settings.how: _iqm(self.normalized)}
        for how in HOWS:
            if how != settings.how:
                with collected_warnings():  # They were all given for the report's own scores.
                    frame = scored(self.runs, self.metric, how, settings.share, settings.by).frame
                    found[how] = _iqm(self._normalized(one_per_seed(frame)))
        return {how: values for how, values in found.items() if len(values) == len(self.algos)}


def _iqm(scores: pd.DataFrame) -> dict[str, float]:
    # Rounding error must not turn a tie into a ranking.
    return {algo: float(f"{point_value(sample, 'iqm'):.12g}") for algo, sample in split(scores).items()}
