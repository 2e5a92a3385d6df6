"""The sweeps among a study's runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from rollbook import stats
from rollbook.analysis.scale import Scale, choose_scale
from rollbook.analysis.study.settings import MethodSettings, Settings
from rollbook.analysis.sweeps.sweep import Sweep
from rollbook.analysis.sweeps.sweep_scores import Space, setting_scores, spaces_of
from rollbook.core import findings
from rollbook.core.text import some_of
from rollbook.query import Runs
from rollbook.stats.direction import lower_is_better
from rollbook.stats.resampling import Method
from rollbook.stats.tuning.settings import Criterion, checked_settings

SWEEP_FINDINGS = ("diverged", "tuned-per-env", "unranked-settings", "uncorrected")


class Sweeps:
    """The settings of all its algorithms, on one scale that does not depend on which are chosen."""

    def __init__(self, study: Settings, runs: Runs, metric: str, published: pd.DataFrame | None) -> None:
        self.study, self.runs, self.metric, self._published = study, runs, metric, published
        self.tuned = {method.label: method for method in study.methods if method.tune}
        self._made: dict[tuple[str, bool], list[Sweep]] = {}

    @cached_property
    def spaces(self) -> dict[str, Space]:
        return spaces_of(self.study, self.runs.infos())

    @property
    def swept(self) -> list[str]:
        """The algorithms that have several settings. Finding them reads no points."""
        return [algo for algo, space in self.spaces.items() if len(space.settings) > 1]

    @cached_property
    def _raw(self) -> pd.DataFrame:
        raw = setting_scores(self.runs, self.spaces, self.study, self.metric)
        raw = raw.assign(diverged=~np.isfinite(raw["score"]))
        raw = raw[raw["algo"].isin([*self.swept, *self.tuned]) | ~raw["diverged"]]
        return checked_settings(raw, self.study.better == "lower", pooled=False)

    @cached_property
    def _with_published(self) -> pd.DataFrame:
        parts = [self._raw, *([] if self._published is None else [self._published])]
        return pd.concat([part[["algo", "env", "score"]] for part in parts], ignore_index=True)

    @cached_property
    def shared(self) -> list[str]:
        """The envs that all the compared methods have."""
        rows, named = self._with_published, [*self.study.algos, self.study.baseline]
        rows = rows[rows["algo"].isin(named)] if self.study.algos else rows
        algos = rows.groupby("env")["algo"].nunique()
        return list(algos.index[algos == rows["algo"].nunique()])

    @cached_property
    def scale(self) -> Scale:
        return choose_scale(self._with_published, self.study.normalize, self.study.better)

    @cached_property
    def scores(self) -> pd.DataFrame:
        return stats.normalize(self._raw, self.scale.reference, better=self.study.better)

    @cached_property
    def criterion(self) -> Criterion:
        study = self.study
        method = Method(study.reps, study.level, "calibrated", study.seed)
        return Criterion(study.statistic, method, lower_is_better(self.scores, study.better))

    @property
    def score_label(self) -> str:
        return f"{self.scale.adjective}score" if self.scale.adjective else self.metric

    def all(self, per_env: bool = False) -> list[Sweep]:
        """Raises ValueError if no algorithm has several settings."""
        if not (sweeps := [sweep for algo in self.swept for sweep in self.of(algo, per_env)]):
            raise ValueError(
                f"No config key varies among the runs of {some_of(list(self.spaces))} on one env, so there "
                "is no sweep. If one was taken for a path or a name, give it with --by."
            )
        return sweeps

    def of(self, algo: str, per_env: bool = False) -> list[Sweep]:
        """One sweep over the algorithm's envs, or one for each, also where no setting ran on them all."""
        method = self.tuned.get(algo, MethodSettings(algo))
        key = algo, per_env or method.tune_per_env
        if key not in self._made:
            self._made[key] = self._sweeps(*key, method.fresh_seeds)
        return self._made[key]

    def _sweeps(self, algo: str, per_env: bool, fresh_seeds: Sequence[int]) -> list[Sweep]:
        rows = self.scores[(self.scores["algo"] == algo) & ~self.scores["seed"].isin(fresh_seeds)]
        if rows.empty:
            return []
        # The correction is for the envs that the aggregates cover.
        compared = rows[rows["env"].isin(self.shared)] if algo in self.tuned else rows
        sweeps = [Sweep(algo, self.spaces[algo], compared if len(compared) else rows, self.criterion)]
        if not per_env and sweeps[0].ranked.empty:
            findings.add(
                "tuned-per-env", f"No setting of {algo} ran on all its envs, so each is ranked apart."
            )
            per_env = True
        if per_env:
            sweeps = [replace(sweeps[0], scores=own, env=env) for env, own in rows.groupby("env")]
        for sweep in sweeps:
            _report_unranked(sweep)
        return sweeps


def _report_unranked(sweep: Sweep) -> None:
    for reason, words in (
        ("stopped early", "whose runs all stopped early (if not by pruning, choose a budget with --until)"),
        ("lacks envs", "that did not run on every env"),
    ):
        if configs := [config for config, own in sweep.unranked.items() if own == reason]:
            message = (
                f"{sweep.name}: settings {words} count as tried, but are not ranked: {some_of(configs, 3)}."
            )
            findings.add(
                "unranked-settings", message, sweep.scores["run"][sweep.scores["config"].isin(configs)]
            )
    if sweep.unranked and sweep.ranked["config"].nunique() == 1:
        findings.add(
            "uncorrected",
            f"{sweep.name}: only one setting ran in full, so its score is not corrected. If it was kept for "
            "doing best on these seeds, the score is flattering, and only fresh seeds mend that.",
        )
