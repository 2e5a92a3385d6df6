"""The stage that gives each seed one number, and each method its mean on each env."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rollbook.analysis.dataset import Dataset
from rollbook.analysis.matching import placing
from rollbook.analysis.rounding import Interval, shared_decimals
from rollbook.analysis.scale import Measure
from rollbook.core.findings import Finding, finding
from rollbook.core.text import some_of
from rollbook.query.reduce.score_kinds import SCORE_KINDS, ScoreRule
from rollbook.query.reduce.scores import SeedScores, budget_findings, outcome_findings, unequal_budgets
from rollbook.query.reduce.seeds import Seed
from rollbook.stats import means
from rollbook.stats.samples import one_per_seed


@dataclass(frozen=True, eq=False)
class Scores:
    dataset: Dataset
    rule: ScoreRule
    measure: Measure
    of_runs: SeedScores | None  # Without the published scores, and without a tuning's correction.
    all: pd.DataFrame  # A row for each seed, with `diverged` and `unfinished`. The score may be NaN.
    counted: pd.DataFrame  # Those that have a score, one for each seed.
    findings: tuple[Finding, ...]
    evident: frozenset[Finding]  # Those of the findings that `per_env` and `definition` show as well.

    @property
    def definition(self) -> str:
        """The score in words, such as "mean over the last 10% of steps". A score table may not say."""
        return str(self.all.attrs.get("definition", ""))

    @property
    def words(self) -> str:
        """The metric and the definition, for a caption."""
        return ", ".join(filter(None, [self.dataset.metric, self.definition or "as given in the table"]))

    @cached_property
    def at_worst(self) -> pd.DataFrame | None:
        """The `counted` scores, and each unfinished seed at its env's worst. It is None if there is none."""
        lost = self.all[self.all["unfinished"]]
        lost = lost.assign(score=lost["env"].map(self.measure.worst)).dropna(subset="score")
        if lost.empty:
            return None
        frame = pd.concat([self.counted, lost], ignore_index=True)
        frame.attrs = self.counted.attrs
        return frame

    @cached_property
    def values(self) -> dict[tuple[str, str], np.ndarray]:
        """The seeds' scores, by algo and env."""
        scores = self.counted["score"].to_numpy()
        return {key: scores[places] for key, places in self.counted.groupby(["algo", "env"]).indices.items()}

    @cached_property
    def per_env(self) -> pd.DataFrame:
        fates = self.all.groupby(["env", "algo"], sort=False)[["diverged", "unfinished"]].sum()
        rows = []
        for (env, algo), diverged, unfinished in fates.itertuples():
            score = low = high = np.nan
            if len(values := self.values.get((algo, env), np.empty(0))):
                score = np.clip(values.mean(), values.min(), values.max())  # Seeds that agree stay exact.
                low, high = means.mean_interval(values, self.dataset.study.level, self.measure.limits(env))
            rows.append((algo, env, score, low, high, len(values), diverged, unfinished))
        order = {env: place for place, env in enumerate(self.dataset.in_env_order(self.all["env"]))}
        columns = ["algo", "env", "score", "low", "high", "n", "diverged", "unfinished"]
        return pd.DataFrame(sorted(rows, key=lambda row: order[row[1]]), columns=columns)

    @cached_property
    def rounded(self) -> dict[tuple[str, str], Interval]:
        """The rows of `per_env` by algo and env, with the same decimals throughout an env."""
        found: dict[tuple[str, str], Interval] = {}
        for env, own in self.per_env.groupby("env", sort=False):
            cells = {
                (row.algo, env): Interval(
                    row.score, row.low, row.high, seeds=(*self.values[row.algo, env],) if row.n == 2 else ()
                )
                for row in own.itertuples()
            }
            decimals = shared_decimals(cells.values())
            found |= {key: cell._replace(decimals=decimals) for key, cell in cells.items()}
        return found

    @cached_property
    def seed_counts(self) -> dict[tuple[str, str], str]:
        """By algo and env, the seeds behind a score, as in "10", "4 of 10" and "10 (6 diverged)"."""
        return {
            (row.algo, row.env): (f"{row.n} of {row.n + row.unfinished}" if row.unfinished else str(row.n))
            + (f" ({row.diverged} diverged)" if row.diverged else "")
            for row in self.per_env.itertuples()
        }

    @cached_property
    def notes(self) -> list[str]:
        """The sentences that a table of `per_env` needs beneath it."""
        table = self.per_env
        has_interval, limits = table["low"].notna(), table["env"].map(self.measure.limits)
        sentences = {
            "A seed that diverged counts with its env's worst over all of training.": table["diverged"].any(),
            "Unfinished runs that are short of the budget have no score.": table["unfinished"].any(),
            "Two seeds are shown as their two values.": table["n"].eq(2).any(),
            "Seeds that all agree give no interval.": (table["n"].gt(2) & ~has_interval).any(),
            means.FEW_SEEDS_NOTE: not all(map(means.holds, table["n"][has_interval], limits[has_interval])),
        }
        return [sentence for sentence, applies in sentences.items() if applies]


def scores_of(dataset: Dataset) -> Scores:
    study, found, parts = dataset.study, list(dataset.findings), []
    rule = ScoreRule((*dict.fromkeys([study.how, *SCORE_KINDS]),), study.share, study.until, study.better)
    of_runs, worst, evident = None, pd.Series(dtype=float), []
    if dataset.runs is not None:

        def side_of(seed: Seed) -> str | None:
            return seed.label if not study.algos or seed.label in (*study.algos, study.baseline) else None

        with placing(study, "metric"):
            of_runs = dataset.runs.score_seeds(dataset.name, rule, study.by, study.clock, found, side_of)
        parts, worst, evident = [of_runs.frame], of_runs.worst, list(budget_findings(of_runs))
        found += unequal_budgets(of_runs.frame)
    if dataset.published is not None:
        found += _published(dataset, dataset.published)
        rows = dataset.published
        lost = ~np.isfinite(rows["score"])
        each = [worst, rows["score"].mask(lost).set_axis(rows["env"])]
        worst = pd.concat(each).mul(rule.sign).groupby(level=0).min() * rule.sign
        scores = rows["score"].mask(lost, rows["env"].map(worst))
        parts.append(rows.assign(score=scores, diverged=lost | rows.get("diverged", False), unfinished=False))
    frame = pd.concat(parts, ignore_index=True).astype({"algo": str, "env": str})
    frame.attrs = parts[0].attrs | ({"better": study.better} if study.better else {})
    if dataset.correction:
        frame = dataset.correction.with_held_out(frame)
    if study.methods:
        places = {label: place for place, label in enumerate(dataset.styles)}
        frame = frame.sort_values(
            "algo", key=lambda algos: algos.map(places), kind="stable", ignore_index=True
        )
    counted = one_per_seed(frame[frame["score"].notna()], found=found)
    if len(hopeless := frame[frame["score"].isna() & frame["diverged"]]):
        message = f"No run has a finite {dataset.name} on {some_of(list(hopeless['env'].unique()))}."
        found.append(finding("nonfinite-score", message, hopeless.get("run", pd.Series()).dropna()))
    evident += outcome_findings(frame, study.until)
    evident += [finding("transformed", f"Curves and scores are taken {how}.") for how in dataset.transforms]
    measure = Measure.of(study, dataset.metric, dataset.runs, worst if of_runs else worst.iloc[:0])
    return Scores(dataset, rule, measure, of_runs, frame, counted, (*found, *evident), frozenset(evident))


def _published(dataset: Dataset, rows: pd.DataFrame) -> Iterator[Finding]:
    study = dataset.study
    if dataset.opened.runs:
        message = "the scores are as given in a table, whatever the budget and definition of the others."
        yield finding("published-scores", f"{some_of(list(rows['algo'].unique()))}: {message}")
    elif study.how != "final" or study.until or study.smooth or set(study.by) - {"algo", "env"}:
        raise ValueError(
            "A score table has one score a run and no config, so 'how', 'until' and 'by' do not apply."
        )
