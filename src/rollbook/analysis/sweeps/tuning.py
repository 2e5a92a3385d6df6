"""A study's tuned methods: which setting each gets, which runs then count, and with what scores."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from rollbook.analysis.study.settings import MethodSettings, Settings
from rollbook.analysis.sweeps.sweep import Sweep
from rollbook.analysis.sweeps.sweeps import Sweeps
from rollbook.core import findings
from rollbook.core.text import some_of
from rollbook.query import Runs
from rollbook.stats.frames import RAW_SCORE
from rollbook.stats.tuning.selection import Selection
from rollbook.stats.tuning.tuned import Search


@dataclass(frozen=True)
class Tuned:
    method: MethodSettings
    sweeps: list[Sweep]
    chosen: dict[str | None, str]  # the setting on each env, or under None that for all
    fresh: bool  # whether fresh seeds score it, which need no correction

    @property
    def tried(self) -> int:
        """The most on any env."""
        return max(sweep.scores["config"].nunique() for sweep in self.sweeps)

    @property
    def per_env(self) -> bool:
        return None not in self.chosen

    @property
    def corrected(self) -> bool:
        return not self.fresh and all(sweep.search.selection is not None for sweep in self.sweeps)


class Tuning:
    def __init__(self, sweeps: Sweeps) -> None:
        self.sweeps = sweeps
        with_runs = (method for label, method in sweeps.tuned.items() if label in sweeps.spaces)
        self.methods = {method.label: self._tune(method) for method in with_runs}
        self._report_budgets()

    def _tune(self, method: MethodSettings) -> Tuned:
        scores = self.sweeps.scores
        fresh = scores[(scores["algo"] == method.label) & scores["seed"].isin(method.fresh_seeds)]
        if not (sweeps := self.sweeps.of(method.label)):
            raise ValueError(f"{method.label} has no scores to choose a setting by, beside its fresh seeds.")
        best = {sweep.env: str(next(iter(sweep.search.configs.values()))) for sweep in sweeps}
        if not method.fresh_seeds:
            return Tuned(method, sweeps, best, fresh=False)
        rerun = {}
        for sweep in sweeps:
            available = set(fresh["config"][fresh["env"].isin(sweep.scores["env"])])
            ranked = [best[sweep.env], *sweep.table["config"], *sorted(available)]
            rerun[sweep.env] = next((config for config in ranked if config in available), "")
            if not rerun[sweep.env]:
                message = f"{sweep.name} has no run on a fresh seed yet. Run {best[sweep.env]} on seeds "
                message += (
                    f"{some_of(list(method.fresh_seeds))}; until then, the search's own seeds score it."
                )
                findings.add("fresh-seeds", message)
            elif rerun[sweep.env] != best[sweep.env]:
                message = f"{sweep.name} is scored with {rerun[sweep.env]}, which ran on the fresh seeds, "
                findings.add("fresh-seeds", message + f"though {best[sweep.env]} did best in the search.")
        return (
            Tuned(method, sweeps, rerun, fresh=True)
            if all(rerun.values())
            else Tuned(method, sweeps, best, False)
        )

    def _report_budgets(self) -> None:
        tried = {algo: self.methods[algo].tried if algo in self.methods else 1 for algo in self.sweeps.spaces}
        if len(set(tried.values())) > 1:
            counts = some_of([f"{algo} {count}" for algo, count in tried.items()], 12)
            findings.add(
                "tuning-budgets",
                f"The methods have unequal tuning budgets (settings tried: {counts}). The correction removes "
                "the luck of a wider search, but not its real gain.",
            )

    def chose_by(self, study: Settings, metric: str) -> bool:
        return (metric, study.how) == (self.sweeps.metric, self.sweeps.study.how)

    def narrowed(self, runs: Runs) -> Runs:
        """Of a tuned method, only the chosen setting's runs; and of those, only the seeds that score it."""
        views = []
        for algo, tuned in self.methods.items():
            labels, own = self.sweeps.spaces[algo].labels, runs.where(algo=algo)
            seeds = {seed for info in own.infos() for seed in info.seeds}
            wanted = [seed for seed in seeds if (seed in tuned.method.fresh_seeds) == tuned.fresh]
            for view in own.where(seed=wanted).members:
                setting = tuned.chosen.get(view.info.env if tuned.per_env else None)
                if view.info.excluded or labels.get(view.id) == setting:
                    views.append(view)
        return runs.of([*(view for view in runs.members if view.info.algo not in self.methods), *views])

    @cached_property
    def _searches(self) -> dict[str, list[Search]]:
        return {
            algo: [sweep.search for sweep in tuned.sweeps]
            for algo, tuned in self.methods.items()
            if not tuned.fresh
        }

    def with_held_out(self, scores: pd.DataFrame) -> pd.DataFrame:
        """On the envs where a method was chosen by its seeds, each gets the score of the others' choice."""
        parts = [search.held_out for searches in self._searches.values() for search in searches]
        if not parts:
            return scores
        held_out = pd.concat(parts).assign(score=lambda rows: rows[RAW_SCORE])
        replaced = pd.MultiIndex.from_frame(scores[["algo", "env"]]).isin(
            pd.MultiIndex.from_frame(held_out[["algo", "env"]])
        )
        columns = [name for name in scores if name in held_out]
        frame = pd.concat([scores.loc[~replaced], held_out[columns]], ignore_index=True)
        frame.attrs = scores.attrs
        return frame

    def selections(self, envs: list[str]) -> dict[str, Selection]:
        """What corrects the intervals of aggregates over these envs."""
        found = {}
        for algo, searches in self._searches.items():
            own = [search for search in searches if set(search.configs) & set(envs)]
            winners = [winner for search in own if search.selection for winner in search.selection.winners]
            if winners:
                found[algo] = Selection(winners, [sample for search in own for sample in search.unopposed])
        return found
