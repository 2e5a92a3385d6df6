"""`Analysis`: the front on a study's stages. It makes each once, when it is first used."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from rollbook import stats
from rollbook.analysis.checks import check_comparison, check_scores
from rollbook.analysis.comparison import Comparison, comparison_of
from rollbook.analysis.curves import Curves, curves_of
from rollbook.analysis.dataset import Dataset, dataset_of, varied
from rollbook.analysis.efficiency import sample_efficiency
from rollbook.analysis.loading import Results, opened_of
from rollbook.analysis.scores import Scores, scores_of
from rollbook.analysis.study.settings import Settings
from rollbook.analysis.sweeps.sweeps import Sweeps, sweeps_of
from rollbook.core import notebook
from rollbook.core.findings import Finding, warn
from rollbook.stats.comparisons import Comparisons

_Stage = TypeVar("_Stage", Scores, Curves, Comparison, Sweeps)


class Analysis:
    """A study's answer, from `Study.analyze`.

    Results over tasks use the envs that all compared methods share, and are `None` if there are none.
    """

    def __init__(self, dataset: Dataset, *, warns: bool = False, log_x: bool = False) -> None:
        self.dataset, self.study, self.runs = dataset, dataset.study, dataset.runs
        self.metric, self.name = dataset.metric, dataset.name
        self._warns, self.log_x = warns, log_x
        self.noted: list[Finding] = []  # The findings of all that has been used so far.
        self.note(dataset.findings)

    def note(self, found: Iterable[Finding]) -> None:
        known = set(self.noted)
        fresh = [one for one in dict.fromkeys(found) if one not in known]
        self.noted += fresh
        if self._warns:
            warn(fresh)

    def forget(self, shown: Collection[Finding]) -> None:
        """Takes out of `noted` what a command's own output shows, and so needs no warning."""
        self.noted = [one for one in self.noted if one not in shown]

    def _noting(self, stage: _Stage) -> _Stage:
        self.note(stage.findings)
        return stage

    @cached_property
    def scored(self) -> Scores:
        return self._noting(scores_of(self.dataset))

    @cached_property
    def binned(self) -> Curves:
        return self._noting(curves_of(self.dataset, log=self.log_x))

    @cached_property
    def comparison(self) -> Comparison:
        return self._noting(comparison_of(self.scored))

    @cached_property
    def sweeps(self) -> Sweeps:
        dataset = self.dataset
        if dataset.searched is None:
            raise ValueError("A score table has no configs to tell settings apart. Use rollbook.stats.tuned.")
        if dataset.correction and self.study.methods:
            return dataset.correction.sweeps
        return self._noting(sweeps_of(self.study, dataset.searched, self.name, dataset.published))

    def of_metric(self, metric: str | None, **options: Any) -> Analysis:
        """Returns the analysis of the same runs under another metric or other keys of the study."""
        return Analysis(varied(self.dataset, metric, **options), warns=self._warns)

    @cached_property
    def others(self) -> list[Analysis]:
        """There is one for each of the study's further `metrics`."""
        others = [
            Analysis(varied(self.dataset, one.name, better=one.better, how=one.how or self.study.how))
            for one in self.study.metrics
        ]
        self.note(one for other in others for one in other.scored.findings)
        return others

    @cached_property
    def _checked(self) -> list[Finding]:
        return check_scores(self.scored) + (check_comparison(self.comparison) if len(self.scores) else [])

    @property
    def findings(self) -> list[Finding]:
        """All that is known against the scores, and whatever the results used so far have added."""
        self.note(self._checked)
        return list(self.noted)

    @property
    def all_scores(self) -> pd.DataFrame:
        """A row for each seed, with its raw score, `diverged` and `unfinished`. The latter score NaN."""
        return self.scored.all

    @property
    def scores(self) -> pd.DataFrame:
        """The scores that count, one for each seed. One that diverged has its env's worst."""
        return self.scored.counted

    @property
    def per_env(self) -> pd.DataFrame:
        """Rows of algo, env, score (the mean over seeds), low, high, n, diverged and unfinished.

        `n` counts the seeds that diverged, and not those that are unfinished.
        """
        return self.scored.per_env

    @property
    def normalized(self) -> pd.DataFrame:
        """The `scores` of the shared envs, on the study's scale."""
        return self.comparison.normalized

    @property
    def aggregates(self) -> pd.DataFrame | None:
        """`stats.aggregate` of the `normalized` scores, the best method first."""
        return self.comparison.aggregates

    @property
    def profiles(self) -> pd.DataFrame | None:
        """`stats.profile` of the `normalized` scores."""
        return self.comparison.profiles

    @property
    def comparisons(self) -> list[stats.Comparison]:
        """All pairs, or each method against the baseline, with the leaders first. It may be empty."""
        self.note(one for verdict in self.comparison.verdicts for one in verdict.findings)
        return self.comparison.verdicts

    @property
    def curves(self) -> pd.DataFrame:
        """The rows of `Runs.curves`, with each method's label as its `algo`."""
        return self.binned.frame

    @cached_property
    def efficiency(self) -> pd.DataFrame | None:
        """`stats.sample_efficiency` of the normalised curves."""
        if (
            self.runs is None
            or not self.comparison.shared
            or self.study.x != "step"
            or self.scored.rule.is_time
        ):
            return None
        return sample_efficiency(self.binned, self.comparison, self.log_x)

    def _repr_html_(self) -> str:
        if self._warns:  # The findings have a table of their own.
            return Analysis(self.dataset)._repr_html_()
        rounded, seeds = self.scored.rounded, self.scored.seed_counts
        rows = [
            (row.env, row.algo, rounded[row.algo, row.env], seeds[row.algo, row.env])
            for row in self.per_env.itertuples()
        ]
        header = ["env", "algo", f"mean [{self.study.level * 100:g}% interval]", "seeds"]
        tables = [notebook.table(self.scored.words, header, rows)]
        if len(self.scores) and self.comparisons:
            tables.append(Comparisons(self.comparisons)._repr_html_(f" of the {self.comparison.score_label}"))
        if found := [(one.code, one.message) for one in self.findings]:
            tables.append(notebook.table("Findings", ["code", "message"], found))
        return "".join(tables)


def analysis_of(study: Settings, results: Results | None = None, **loading: Any) -> Analysis:
    """Does what `Study.analyze` does, but the analysis gives no warnings."""
    return Analysis(dataset_of(study, opened_of(study, results, **loading)))
