"""The score of a tuned algorithm, without the winner's curse."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rollbook.core.findings import finding
from rollbook.core.model import Finding
from rollbook.core.text import some_of
from rollbook.stats.delivery import Found, with_findings
from rollbook.stats.direction import lower_is_better
from rollbook.stats.frames import Scores
from rollbook.stats.resampling import Method
from rollbook.stats.samples import Sample, split
from rollbook.stats.tuning.selection import Selection, Winner
from rollbook.stats.tuning.settings import Criterion, Standings, checked_settings, samples_by_setting


def tuned(
    scores: Scores,
    statistic: str = "iqm",
    *,
    per_env: bool = False,
    reps: int = 10_000,
    level: float = 0.95,
    seed: int = 0,
    target: float = 1.0,
    better: str | None = None,
    found: Found = None,
) -> pd.DataFrame:
    """Each algorithm's best setting, and that setting's true score, corrected for having chosen it.

    The best of many settings was partly lucky. So each seed is scored by the setting that the other seeds
    would have chosen, and the interval allows for how narrowly the winner won.

    A NaN or infinite score is a run that diverged, and gets the worst score of its env. A setting that
    lacks an env cannot be chosen, nor can one with a single seed where others have more.

    Args:
        scores: A frame of algo, config, env, seed and score. `config` names the setting.
        statistic: What ranks the settings and is estimated: "mean", "median", "iqm" or "optimality_gap".
        per_env: Whether to choose a setting for each env, and not one for all.
        reps: The most resamples of a setting.

    Returns:
        A row for each algo: `config` (the chosen one; with `per_env`, a dict by env), `configs` (how many
        were tried), `naive` (the chosen one's observed score), `value`, `low` and `high` (corrected), `seeds`
        and `tasks`. With a single seed nothing can be corrected: a warning says so, and these are NaN.

    Raises:
        ValueError: If there is no `config` column, or no setting of an algorithm ran on all its envs.
    """
    noted: list[Finding] = []
    criterion = Criterion(
        statistic, Method(reps, level, "calibrated", seed), lower_is_better(scores, better), target
    )
    algos = checked_settings(scores, criterion.lower_is_better, noted).groupby("algo", sort=False)
    searches = [Search.of(own, criterion, per_env) for _, own in algos]
    noted += [one for search in searches for one in search.findings]
    return with_findings(pd.DataFrame(search.summary() for search in searches), noted, found)


@dataclass(frozen=True)
class Search:
    """One algorithm's settings, and the choice among them."""

    configs: dict[object, object]  # the chosen one on each env
    tried: int  # the most on any env
    chosen: pd.DataFrame  # its rows
    held_out: pd.DataFrame  # for each of them, the row of the setting that the other seeds choose
    selection: Selection | None  # None where there was no choice, or it cannot be corrected
    unopposed: list[Sample]  # the scores that had no rival
    corrected: bool  # whether the held-out scores are free of the luck of the choice
    criterion: Criterion
    per_env: bool
    findings: tuple[Finding, ...]

    @classmethod
    def of(cls, rows: pd.DataFrame, criterion: Criterion, per_env: bool) -> Search:
        """`rows` are one algorithm's from `checked_settings`."""
        algo = rows["algo"].iloc[0]
        noted: list[Finding] = []
        groups = [own for _, own in rows.groupby("env", sort=False)] if per_env else [rows]
        chosen, held_out, winners, unopposed, corrected = [], [], [], [], True
        for own in groups:
            standings = Standings.of(_eligible(own, criterion, noted), criterion)
            best = own[own["config"].isin(standings.configs[:1])]
            chosen.append(best)
            if len(standings.samples) > 1 and standings.samples[0].seeds > 1:
                winners.append(Winner.of(standings))
                best = _held_out_rows(own, best, winners[-1])
            else:
                unopposed.append(standings.samples[0])
                corrected &= len(standings.samples) == 1
            held_out.append(best)
        if lone := any(sample.strata.min() < 2 for sample in unopposed):
            message = (
                f"{algo}: a single seed cannot tell a good setting from a lucky one, so there is no "
                f"{'interval' if corrected else 'corrected score and no interval'}. Run at least 3 seeds of "
                "each setting, or the chosen one again on fresh seeds."
            )
            noted.append(finding("uncorrected", message))
        picked = pd.concat(chosen)
        return cls(
            configs=dict(zip(picked["env"], picked["config"], strict=True)),
            tried=max(own["config"].nunique() for own in groups),
            chosen=picked.drop(columns="turn"),
            held_out=pd.concat(held_out).drop(columns="turn"),
            selection=Selection(winners, unopposed) if winners and not lone else None,
            unopposed=unopposed,
            corrected=corrected,
            criterion=criterion,
            per_env=per_env,
            findings=tuple(noted),
        )

    def summary(self) -> dict[str, Any]:
        """A row of `tuned`."""
        criterion, algo = self.criterion, self.chosen["algo"].iloc[0]
        chosen, held_out = (
            split(rows, criterion.lower_is_better)[algo] for rows in (self.chosen, self.held_out)
        )
        found = criterion.estimate(held_out)
        if self.selection is not None:
            found = self.selection.correct(found, criterion.statistic, criterion.target, criterion.method)
        low, high = criterion.interval(found, held_out)
        return {
            "algo": algo,
            "config": self.configs if self.per_env else next(iter(self.configs.values())),
            "configs": self.tried,
            "naive": criterion.sign * criterion.merit(chosen),
            "value": found.value if self.corrected else np.nan,
            "low": low,
            "high": high,
            "seeds": chosen.seeds,
            "tasks": len(chosen.sizes),
        }


def _eligible(rows: pd.DataFrame, criterion: Criterion, noted: list[Finding]) -> dict[object, Sample]:
    settings = samples_by_setting(rows, criterion.lower_is_better, noted)
    repeated = {config: sample for config, sample in settings.items() if sample.strata.min() > 1}
    if repeated and (lone := [config for config in settings if config not in repeated]):
        message = (
            f"{rows['algo'].iloc[0]}: settings with a single seed cannot be chosen: {some_of(lone)}. If they "
            "were dropped for scoring badly on a seed that the others kept, the corrected score is still "
            "somewhat flattering, and only fresh seeds mend that."
        )
        noted.append(finding("uncorrected", message))
    return repeated or settings


def _held_out_rows(rows: pd.DataFrame, best: pd.DataFrame, winner: Winner) -> pd.DataFrame:
    rows = rows.sort_values("turn", kind="stable")
    cells = rows.groupby(["config", "env"], sort=False).indices
    folds = best.groupby("env", sort=False)["turn"].rank().astype(int) - 1
    stand_ins = []
    for env, fold in zip(best["env"], folds, strict=True):
        cell = cells[winner.standings.configs[winner.fold_winners[fold]], env]
        stand_ins.append(cell[fold % len(cell)])
    own = {name: best[name].array for name in ("seed", "turn")}
    return rows.iloc[stand_ins].assign(**own)
