"""The stage that puts the methods' scores on one scale, aggregates them over envs, and gives verdicts."""

from __future__ import annotations

import itertools
import os
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rollbook import stats
from rollbook.analysis.matching import placing
from rollbook.analysis.palette import natural_order
from rollbook.analysis.prompt_scores import prompt_offsets, with_prompts
from rollbook.analysis.scale import Scale, choose_scale
from rollbook.analysis.scores import Scores
from rollbook.analysis.study.settings import Settings
from rollbook.core.findings import Finding
from rollbook.core.text import some_of
from rollbook.stats.direction import lower_is_better
from rollbook.stats.env_differences import differences
from rollbook.stats.estimators import point_value
from rollbook.stats.moments import is_summary
from rollbook.stats.prompts import prompt_scores
from rollbook.stats.resampling import Method
from rollbook.stats.samples import select, split
from rollbook.stats.tuning.selection import Selection

# A band of many points needs fewer resamples than a headline interval.
BAND_REPS = 2_000


@dataclass(frozen=True, eq=False)
class Comparison:
    """Results over tasks use the `shared` envs, and are `None` if there are none."""

    study: Settings
    scores: Scores
    compared: pd.DataFrame  # The raw scores of the methods that the study compares.
    envs: list[str]
    shared: list[str]  # The envs on which all those methods have scores.
    scale: Scale
    findings: tuple[Finding, ...]

    @property
    def method(self) -> Method:
        study = self.study
        return Method(study.reps, study.level, study.interval, study.seed, study.task_bootstrap)

    def options(self, most_reps: int | None = None) -> dict[str, Any]:
        """Returns the study's arguments for a function of `stats`, whose findings `checks` has already."""
        method = replace(self.method, reps=min(self.study.reps, most_reps or self.study.reps))
        return asdict(method) | {"better": self.study.score_better, "found": []}

    @property
    def score_label(self) -> str:
        return f"{self.scale.adjective}score" if self.scale.adjective else self.scores.name

    @cached_property
    def selections(self) -> dict[str, Selection]:
        tuning = self.scores.dataset.correction
        return tuning.selections(self.shared) if tuning else {}

    @cached_property
    def normalized(self) -> pd.DataFrame:
        return self.on_scale(self.scores.counted)

    def on_scale(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Normalises the compared methods' rows on the shared envs."""
        rows = frame[frame["env"].isin(self.shared) & frame["algo"].isin(set(self.compared["algo"]))]
        return self.scale.applied(rows, self.study.score_better) if len(rows) else rows

    @cached_property
    def offsets(self) -> pd.DataFrame | None:
        """The prompts' parts in the scores, if the verdicts allow for prompts."""
        return None if self.study.task_bootstrap else prompt_offsets(self.scores, self.compared)

    def by_prompt(self, seeds: pd.DataFrame) -> pd.DataFrame:
        """Divides rows of raw scores among their prompts, if there are any."""
        return seeds if self.offsets is None else with_prompts(seeds, self.offsets)

    def on_each_env(self, seeds: pd.DataFrame) -> pd.DataFrame:
        """The compared methods' rows, as the tests of single envs take them."""
        rows = seeds[seeds["algo"].isin(set(self.compared["algo"]))]
        cells = prompt_scores(self.by_prompt(rows), [])
        return rows if cells is None else cells

    @property
    def interval_words(self) -> str:
        """The kind of the verdicts' intervals."""
        if self.offsets is not None:
            return "Student t over seeds and paired prompts"
        over = " over envs and seeds" if self.study.task_bootstrap else ""
        return "Welch's t" if self.scores.printed else f"{self.study.interval} stratified bootstrap{over}"

    @cached_property
    def lower_is_better(self) -> bool:
        """This speaks of the `normalized` scores. A scale turns a cost round, so that 1 is the best."""
        if not self.shared:
            return self.study.score_better == "lower"
        return lower_is_better(self.normalized, self.study.score_better)

    @cached_property
    def algos(self) -> list[str]:
        """The compared methods, the best IQM first."""
        iqm, sign = _iqm(self.normalized) if self.shared else {}, 1 if self.lower_is_better else -1
        return sorted(
            set(self.compared["algo"]), key=lambda algo: (sign * iqm.get(algo, 0), natural_order(algo))
        )

    @cached_property
    def aggregates(self) -> pd.DataFrame | None:
        if not self.shared:
            return None
        table = stats.aggregate(self.normalized, selections=self.selections, **self.options())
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
        return stats.profile(self.normalized, thresholds, **self.options(BAND_REPS))

    def compare(self, order: list[str] | None = None, **overrides: Any) -> list[stats.Comparison]:
        """Compares all pairs, or each method with the baseline. `order` says which of a pair comes first."""
        study = self.study
        if study.statistic == "optimality_gap" and self.scale.kind == "raw":
            raise ValueError("the optimality gap is the shortfall from a score of 1, so it needs --normalize")
        scores = self.normalized if self.shared else stats.common_tasks(self.compared)  # That one raises.
        if self.offsets is not None:
            scores = self.on_scale(self.by_prompt(self.scores.counted))
        choices: dict[str, Any] = {
            "baseline": study.baseline,
            "statistic": study.statistic,
            "detect": study.detect,
            "max_seeds": study.seeds,
            "selections": self.selections,
            "fixed": self._fixed,
        }
        return stats.compare_all(scores, order or study.algos or None, **choices | self.options() | overrides)

    @cached_property
    def per_env(self) -> pd.DataFrame:
        """Each pair's difference in raw scores on each of the `shared` envs, all corrected together."""
        study = self.study
        algos = list(study.algos or self.compared["algo"].unique())
        against = [(algo, study.baseline) for algo in algos if study.baseline and algo != study.baseline]
        pairs = against or list(itertools.combinations(algos, 2))
        counted = self.scores.counted
        rows = self.on_each_env(counted[counted["env"].isin(self.shared)])
        table = differences(rows, pairs, study.level, study.score_better == "lower")
        return table.sort_values("env", key=lambda envs: envs.map(self.envs.index), kind="stable")

    @property
    def _fixed(self) -> list[str]:
        """The methods that will get no more seeds: published scores, and the runs of further sources."""
        dataset = self.scores.dataset
        algos = set() if dataset.published is None else set(dataset.published["algo"])
        if dataset.runs and self.study.seeds and self.study.paths and self.study.sources:
            roots = tuple(os.path.abspath(source.path) for source in self.study.sources)
            theirs = self.compared["run"].isin(
                [v.id for v in dataset.runs.members if v.source.path.startswith(roots)]
            )
            algos |= set(self.compared["algo"]) - set(self.compared["algo"][~theirs])
        return sorted(algos & set(self.compared["algo"]))

    @cached_property
    def verdicts(self) -> list[stats.Comparison]:
        """The pairs, with the leaders first. It is empty where nothing can be compared."""
        return self.compare(self.algos) if self.shared and len(self.algos) > 1 else []

    @cached_property
    def rankings(self) -> dict[str, dict[str, float]]:
        """Each method's IQM under each kind of score, the study's own first."""
        dataset, frame = self.scores.dataset, self.scores.counted
        # Another kind of score would have chosen other settings of a tuned method.
        has_other_kinds = dataset.runs is not None and not dataset.tuning and not self.scores.rule.is_time
        if not (has_other_kinds and self.shared and len(self.algos) > 1):
            return {}
        own, *others = self.scores.rule.hows
        found = {own: _iqm(self.normalized)}
        for how in others:  # Published scores have no run, and no other kind.
            other = frame.assign(score=frame[how].where(frame["run"].notna(), frame["score"]))
            if len(finite := self.on_scale(other[np.isfinite(other["score"])])):
                found[how] = _iqm(finite)
        return {how: values for how, values in found.items() if len(values) == len(found[own])}


def comparison_of(scores: Scores, **options: Any) -> Comparison:
    """`options` are keys of the study that leave the scores as they are, such as `baseline`."""
    dataset, counted, found = scores.dataset, scores.counted, list(scores.findings)
    study = replace(dataset.study, **options) if options else dataset.study
    if counted.empty:
        raise ValueError(
            f"No seed has a score: every {dataset.name} is NaN or infinite, or its run is unfinished."
        )
    unscored = set(scores.all["algo"]) - set(counted["algo"])
    if lost := unscored & {*study.algos, study.baseline}:
        raise ValueError(f"{some_of(sorted(lost))} has no score yet, as all its runs are unfinished.")
    with placing(study, "algos" if study.algos else "baseline"):
        named = select(counted, [*study.algos, *filter(None, [study.baseline])])
    compared = named if study.algos else counted
    envs, algos = dataset.in_env_order(compared["env"]), compared.groupby("env")["algo"].nunique()
    shared = [env for env in envs if algos[env] == compared["algo"].nunique()]
    if dataset.correction:
        scale = dataset.correction.sweeps.scale
    else:
        # Methods that are not compared stay in, so that min–max has one scale whichever pair is named.
        on_scale = counted[counted["env"].isin(shared or envs)]
        scale = choose_scale(
            on_scale, study if shared else replace(study, normalize="none"), scores.measure, found
        )
    return Comparison(study, scores, compared, envs, shared, scale, (*found,))


def _iqm(scores: pd.DataFrame) -> dict[str, float]:
    # Rounding error must not turn a tie into a ranking.
    statistic = "mean" if is_summary(scores).any() else "iqm"  # An IQM takes the runs themselves.
    return {algo: float(f"{point_value(sample, statistic):.12g}") for algo, sample in split(scores).items()}
