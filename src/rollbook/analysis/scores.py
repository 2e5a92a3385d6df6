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
from rollbook.core.findings import Finding, finding
from rollbook.core.text import some_of
from rollbook.query.reduce.axes import UNFINISHED
from rollbook.query.reduce.bands import summarise
from rollbook.query.reduce.score_kinds import SCORE_KINDS, ScoreRule
from rollbook.query.reduce.scores import direction_findings, unequal_budgets
from rollbook.stats.samples import one_per_seed


@dataclass(frozen=True, eq=False)
class Scores:
    dataset: Dataset
    rule: ScoreRule
    all: pd.DataFrame  # A row for each seed, with its raw score, which may be NaN.
    counted: pd.DataFrame  # The finite ones, one for each seed.
    findings: tuple[Finding, ...]

    @property
    def definition(self) -> str:
        """The score in words, such as "mean over the last 10% of steps". A score table may not say."""
        return str(self.all.attrs.get("definition", ""))

    @property
    def words(self) -> str:
        """The metric and the definition, for a caption."""
        return ", ".join(filter(None, [self.dataset.metric, self.definition or "as given in the table"]))

    @cached_property
    def per_env(self) -> pd.DataFrame:
        finite = self.counted["score"].to_numpy()
        places = self.counted.groupby(["env", "algo"]).indices
        rows = []
        for (env, algo), scores in self.all.groupby(["env", "algo"], sort=False)["score"]:
            # A group with no finite score shows what it has instead, over no seeds.
            summary = {"value": scores.iloc[0], "low": np.nan, "high": np.nan, "n": 0}
            if (env, algo) in places:
                found = summarise(finite[places[env, algo], None], "ci", self.dataset.study.level)
                summary = {name: part.item() for name, part in found.items()}
            rows.append({"algo": algo, "env": env, "score": summary.pop("value"), **summary})
        order = {env: place for place, env in enumerate(self.dataset.in_env_order(self.all["env"]))}
        return pd.DataFrame(sorted(rows, key=lambda row: order[row["env"]]))

    @cached_property
    def rounded(self) -> dict[tuple[str, str], Interval]:
        """The rows of `per_env` by algo and env, with the same decimals throughout an env."""
        found: dict[tuple[str, str], Interval] = {}
        for env, own in self.per_env.groupby("env", sort=False):
            cells = {(row.algo, env): Interval(row.score, row.low, row.high) for row in own.itertuples()}
            decimals = shared_decimals(cells.values())
            found |= {key: cell._replace(decimals=decimals) for key, cell in cells.items()}
        return found


def scores_of(dataset: Dataset) -> Scores:
    study, found, parts = dataset.study, list(dataset.findings), []
    rule = ScoreRule((*dict.fromkeys([study.how, *SCORE_KINDS]),), study.share, study.until, study.better)
    if dataset.runs is not None:
        with placing(study, "metric"):
            parts.append(dataset.runs.score_seeds(dataset.name, rule, study.by, study.clock, found).frame)
        found += unequal_budgets(parts[0])
        found += _unfinished(dataset, set(parts[0]["run"]))
    if dataset.published is not None:
        found += _published(dataset, dataset.published)
        parts.append(dataset.published)
    frame = pd.concat(parts, ignore_index=True).astype({"algo": str, "env": str})
    frame.attrs = parts[0].attrs | ({"better": study.better} if study.better else {})
    if dataset.correction:
        frame = dataset.correction.with_held_out(frame)
    if study.methods:
        places = {label: place for place, label in enumerate(dataset.styles)}
        frame = frame.sort_values(
            "algo", key=lambda algos: algos.map(places), kind="stable", ignore_index=True
        )
    is_finite = np.isfinite(frame["score"])
    counted = one_per_seed(frame[is_finite], found=found)
    found += [*_nonfinite(frame[~is_finite]), *direction_findings(dataset.name, study.better)]
    found += [finding("transformed", f"Curves and scores are taken {words}.") for words in dataset.transforms]
    return Scores(dataset, rule, frame, counted, (*found,))


def _published(dataset: Dataset, rows: pd.DataFrame) -> Iterator[Finding]:
    study = dataset.study
    if dataset.opened.runs:
        message = "the scores are as given in a table, whatever the budget and definition of the others."
        yield finding("published-scores", f"{some_of(list(rows['algo'].unique()))}: {message}")
    elif study.how != "final" or study.until or study.smooth or set(study.by) - {"algo", "env"}:
        raise ValueError(
            "A score table has one score a run and no config, so 'how', 'until' and 'by' do not apply."
        )


def _unfinished(dataset: Dataset, scored: set[str]) -> Iterator[Finding]:
    for info in dataset.runs.infos() if dataset.runs else ():
        if info.status in UNFINISHED and not info.excluded:
            where = "" if info.last_step is None else f" at step {info.last_step:,}"
            fate = " It counts with what it recorded." if info.id in scored else ""
            yield finding("unfinished", f"{info.id} {UNFINISHED[info.status]}{where}.{fate}", [info.id])


def _nonfinite(rows: pd.DataFrame) -> Iterator[Finding]:
    for row in rows.itertuples():
        name = f"{row.algo} on {row.env}" + ("" if pd.isna(row.seed) else f", seed {row.seed}")
        message = f"{name} scores {row.score}, and is left out. If it diverged, that flatters {row.algo}."
        run = getattr(row, "run", None)
        yield finding("nonfinite-score", message, [run] if isinstance(run, str) else [])
