"""All the numbers of a study. Runs are reduced as they are read, so long ones take no more memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from rollbook import stats
from rollbook.analysis import checks, efficiency, palette
from rollbook.analysis import loading as sources
from rollbook.analysis import matching as selection
from rollbook.analysis.default_metric import default_metric
from rollbook.analysis.rounding import Interval, shared_decimals
from rollbook.analysis.scale import Scale, choose_scale
from rollbook.analysis.study.settings import Settings
from rollbook.analysis.sweeps.sweep import Sweep
from rollbook.analysis.sweeps.sweeps import SWEEP_FINDINGS, Sweeps
from rollbook.analysis.sweeps.tuning import Tuning
from rollbook.core import findings, notebook
from rollbook.core.findings import Finding
from rollbook.core.text import some_of
from rollbook.query import Runs
from rollbook.query.reduce.curves import Binned, binned_frame, curves_frame, summarise
from rollbook.query.reduce.scores import HOWS, check_direction, transforms_of
from rollbook.query.reduce.seeds import common_clock
from rollbook.stats.comparisons import Comparisons
from rollbook.stats.direction import lower_is_better
from rollbook.stats.estimators import point_value
from rollbook.stats.resampling import Method
from rollbook.stats.samples import one_per_seed, select, split
from rollbook.stats.tuning.selection import Selection

# A band of many points needs fewer resamples than a headline interval.
BAND_REPS = 2_000
Result = TypeVar("Result")


def _result(compute: Callable[[Any], Result]) -> cached_property[Result]:
    """A property that is computed once, and whose findings the analysis keeps."""

    @wraps(compute)
    def noted(analysis: Analysis) -> Result:
        with analysis.noting():
            return compute(analysis)

    return cached_property(noted)


class Analysis:
    """A study's answer, from `Study.analyze`.

    Results over tasks use the envs that all compared methods share, and are `None` if there are none.
    """

    def __init__(
        self,
        study: Settings,
        load: Callable[[], sources.Results],
        tuning: Tuning | None = None,
        *,
        runs_to_come: bool = False,
    ) -> None:
        """`tuning` is that of the study's own metric, whose choice of settings holds under the others.

        With `runs_to_come`, a method or env that has no run yet is no mistake.
        """
        self.study, self.metric, self.choice = study, study.metric, ""
        self.method = Method(study.reps, study.level, study.interval, study.seed, study.task_bootstrap)
        self.runs: Runs | None = None
        self.published: pd.DataFrame | None = None  # The chosen rows of the score tables.
        self._found: dict[Finding, None] = {}
        with self.noting():
            self._opened = sources.as_opened(load())
            self._choose(*self._opened, runs_to_come)
            self.searched = self.runs  # With all the settings of tuned methods.
            self.tuning = tuning or self._tune()
            if self.tuning is not None and self.runs is not None:
                self.runs = self.tuning.narrowed(self.runs)

    def _repr_html_(self) -> str:
        with findings.collect():  # They are in a table of their own.
            rows = [
                (row.env, row.algo, self.rounded[row.algo, row.env], row.n)
                for row in self.per_env.itertuples()
            ]
            comparisons = Comparisons(self.comparisons if len(self.scores) else [])
            found = [(one.code, one.message) for one in self.findings]
        header = ["env", "algo", f"mean [{self.study.level * 100:g}% interval]", "seeds"]
        tables = [notebook.table(self.words, header, rows)]
        if comparisons:
            tables.append(comparisons._repr_html_(f" of the {self.score_label}"))
        return "".join(tables + [notebook.table("Findings", ["code", "message"], found)] * bool(found))

    def _choose(self, runs: Runs, table: pd.DataFrame | None, runs_to_come: bool) -> None:
        study = self.study
        if self.metric is not None:
            runs = runs.split(self.metric, selection.filtered_keys(study))
        runs, table = sources.with_envs_joined(runs, table, study.envs)
        if not runs_to_come and (messages := selection.unmatched(study, runs, table)):
            raise ValueError(messages[0])
        checks.unknown_ids(study, runs)
        if table is not None and study.published_metric not in (None, study.metric):
            message = f"The published scores are of {study.published_metric!r}, and are left out"
            findings.add("published-scores", f"{message}: {some_of(list(table['algo'].unique()))}.")
            table = None
        if chosen := selection.chosen_runs(study, runs):
            if self.metric is None:
                chosen, self.metric, self.choice = default_metric(chosen)
            self.runs = chosen.smoothed(study.smooth) if study.smooth else chosen
            for words in transforms_of(self.runs.members):
                findings.add("transformed", f"Curves and scores are taken {words}.")
        if table is not None and len(rows := selection.chosen_rows(study, table, beside_runs=bool(runs))):
            self.published, self.metric = rows, self.metric or table.attrs.get("metric")
            checks.published(study, rows, beside_runs=bool(runs))
        if self.runs is None and self.published is None:
            raise selection.nothing_matches(study, len(runs) + (0 if table is None else len(table)))

    def _tune(self) -> Tuning | None:
        if self.runs is None or not any(method.tune for method in self.study.methods):
            return None
        if keys := [key for key in self.study.by if key not in ("algo", "env")]:
            findings.add("not-tuned", f"The runs are grouped by {some_of(keys)}, so no setting is chosen.")
            return None
        return Tuning(self.sweeps)

    @cached_property
    def sweeps(self) -> Sweeps:
        if self.searched is None:
            raise ValueError("A score table has no configs to tell settings apart. Use rollbook.stats.tuned.")
        return Sweeps(self.study, self.searched, self.name, self.published)

    @_result
    def found_sweeps(self) -> list[Sweep]:
        """Those to show beside the other results, which stand also where these cannot be had."""
        sweeps: list[Sweep]
        try:
            with findings.collect() as found:
                sweeps = self.sweeps.all() if self.searched is not None and self.sweeps.swept else []
        except ValueError as error:
            findings.add("no-sweep", f"The settings are not ranked: {error}")
            return []
        # What is wrong with the runs themselves is said of the study's own groups.
        findings.pass_on(one for one in found if one.code in SWEEP_FINDINGS)
        return sweeps

    @property
    def _correcting(self) -> Tuning | None:
        """The tuning, where these are the scores that it chose by."""
        return self.tuning if self.tuning and self.tuning.chose_by(self.study, self.name) else None

    @cached_property
    def selections(self) -> dict[str, Selection]:
        return self._correcting.selections(self.shared) if self._correcting else {}

    @cached_property
    def clock(self) -> str | None:
        """That of its scores and curves, found without them."""
        views = self.runs.split(self.name, self.study.by).members if self.runs else []
        uses = Counter(
            clock
            for view in views
            if not view.info.excluded
            for clock in {count.clock for count in view.metrics() if count.metric == self.name}
        )
        return self.study.clock or common_clock(uses, None, self.name)

    def of_metric(self, metric: str | None, **options: Any) -> Analysis:
        """The same runs under another metric or other options. Score tables hold only the study's own."""
        other = self._under(metric, options)
        if self.study.until is None or other.clock in (None, self.clock):
            return other
        with self.noting():
            message = f"The budget counts {self.clock}, so {other.name!r} on {other.clock} is not cut."
            findings.add("budget-clock", message)
        return self._under(metric, options | {"until": None})

    def _under(self, metric: str | None, options: dict[str, Any]) -> Analysis:
        if metric in (None, self.metric):
            return Analysis(replace(self.study, **options), lambda: self._opened, self.tuning)
        if self.runs is None:
            raise ValueError(f"A score table holds one metric, so {metric!r} cannot stand beside it.")
        # The other metric may be of whole runs, where the study's own is of their tasks or agents.
        own, other = (
            selection.keys_within_runs(self.study, self._opened.runs, name) for name in (self.metric, metric)
        )
        envs = set() if ("{env}" in self.name) != ("{env}" in metric) else set(self.all_scores["env"])
        options = {
            "metric": metric,
            "by": [key for key in self.study.by if key in ("algo", "env") or key not in own - other],
            "better": None,
            "normalize": None,
            "baseline": None,
            "algos": (),
        } | options
        with_runs = {view.info.algo for view in self.runs.members}
        methods = [method for method in self.study.methods if method.label in with_runs]
        study = replace(
            self.study, methods=methods, envs=[env for env in self.study.envs if env in envs], **options
        )
        return Analysis(study, lambda: self._opened.runs, self.tuning)

    @_result
    def others(self) -> list[Analysis]:
        """One for each of the study's further `metrics`."""
        found = [
            self.of_metric(one.name, better=one.better, how=one.how or self.study.how)
            for one in self.study.metrics
        ]
        for other in found:
            check_direction(other.name, other.study.better)
            checks.nonfinite(other.unusable)
        return found

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Keeps the block's findings, and passes on those that are new."""
        known = set(self._found)
        try:
            with findings.collect() as found:
                yield
        finally:
            # The check of the seeds says more of a single one than the statistics do.
            fresh = [one for one in found if one not in known and one.code != "single-seed"]
            self._found.update(dict.fromkeys(fresh))
            findings.pass_on(fresh)

    @property
    def findings(self) -> list[Finding]:
        """All that is known against the scores, and whatever the results used so far have added."""
        self.check()
        return list(self._found)

    @property
    def noted(self) -> list[Finding]:
        """The findings so far, without a check of the scores."""
        return list(self._found)

    def check(self) -> None:
        """Looks for what a reviewer would ask about the scores."""
        with self.noting():
            checks.nonfinite(self.unusable)
            check_direction(self.name, self.study.better)
            if self.runs is not None:
                repeated = {run for one in self._found if one.code == "repeated-seed" for run in one.runs}
                checks.unfinished(self.runs.infos(), self.all_scores, repeated)
            checks.missing_envs(self._compared, self.envs, self.shared)
            checks.few_seeds(self.scores)
            if self.rankings:
                checks.reversals(self.rankings, self.study.better == "lower" and self.lower_is_better)

    @_result
    def all_scores(self) -> pd.DataFrame:
        """A row for each seed, with its raw score, which may be NaN."""
        study = self.study
        parts = [] if self.published is None else [self.published.reset_index(drop=True)]
        if self.runs is not None:
            hows = list(dict.fromkeys([study.how, *HOWS]))
            with self._placing("metric"):
                parts.insert(0, self.runs.score_seeds(self.name, hows=hows, by=study.by, **study.scoring))
        frame = pd.concat(parts, ignore_index=True).astype({"algo": str, "env": str})
        frame.attrs = parts[0].attrs | ({"better": study.better} if study.better else {})
        if self._correcting:
            frame = self._correcting.with_held_out(frame)
        if study.methods:
            places = {label: place for place, label in enumerate(self.styles)}
            frame = frame.sort_values(
                "algo", key=lambda algos: algos.map(places), kind="stable", ignore_index=True
            )
        return frame

    @contextmanager
    def _placing(self, key: str) -> Iterator[None]:
        try:
            yield
        except KeyError as error:
            raise KeyError(self.study.at(key) + error.args[0]) from None

    @_result
    def scores(self) -> pd.DataFrame:
        """Those that count: finite, and one for each seed."""
        return one_per_seed(self.all_scores[np.isfinite(self.all_scores["score"])])

    @property
    def unusable(self) -> pd.DataFrame:
        return self.all_scores[~np.isfinite(self.all_scores["score"])]

    @property
    def name(self) -> str:
        return self.metric or "score"

    @property
    def definition(self) -> str:
        """Such as "mean over the last 10% of steps". It is empty where a table does not say."""
        return str(self.all_scores.attrs.get("definition", ""))

    @property
    def words(self) -> str:
        """The score, for a caption."""
        return ", ".join(filter(None, [self.metric, self.definition or "as given in the table"]))

    @cached_property
    def styles(self) -> dict[str, palette.Style]:
        """Each method's colour and line, in the order of a legend."""
        table = self._opened.scores
        published = [] if self.published is None else list(self.published["algo"])
        loaded = [] if table is None else sorted(set(table["algo"]), key=palette.natural_order)
        return palette.styles_of_study(self.study, self.runs or Runs([]), published, behind=loaded)

    @cached_property
    def envs(self) -> list[str]:
        return self.in_env_order(self._compared["env"])

    def in_env_order(self, envs: Iterable[str]) -> list[str]:
        places = {env: place for place, env in enumerate(self.study.envs)}
        return sorted(set(envs), key=lambda env: (places.get(env, 0), palette.natural_order(env)))

    @property
    def lower_is_better(self) -> bool:
        """Of the `normalized` scores. A scale other than "none" turns a cost round, so that 1 is the best."""
        return (
            lower_is_better(self.normalized, self.study.better)
            if self.shared
            else self.study.better == "lower"
        )

    @cached_property
    def _compared(self) -> pd.DataFrame:
        named = [*self.study.algos, *filter(None, [self.study.baseline])]
        with self._placing("algos" if self.study.algos else "baseline"):
            chosen = select(self.scores, named)
        return chosen if self.study.algos else self.scores

    @cached_property
    def shared(self) -> list[str]:
        """The envs on which all the compared methods have scores."""
        algos = self._compared.groupby("env")["algo"].nunique()
        return [env for env in self.envs if algos[env] == self._compared["algo"].nunique()]

    @_result
    def per_env(self) -> pd.DataFrame:
        """algo, env, score, low, high, n: the mean over seeds, with its Student t interval."""
        finite = self.scores["score"].to_numpy()
        places = self.scores.groupby(["env", "algo"]).indices
        rows = []
        for (env, algo), scores in self.all_scores.groupby(["env", "algo"], sort=False)["score"]:
            # A group with no finite score shows what it has instead, over no seeds.
            summary = {"value": scores.iloc[0], "low": np.nan, "high": np.nan, "n": 0}
            if (env, algo) in places:
                found = summarise(finite[places[env, algo], None], "ci", self.study.level)
                summary = {name: part.item() for name, part in found.items()}
            rows.append({"algo": algo, "env": env, "score": summary.pop("value"), **summary})
        order = {env: place for place, env in enumerate(self.in_env_order(self.all_scores["env"]))}
        return pd.DataFrame(sorted(rows, key=lambda row: order[row["env"]]))

    @cached_property
    def rounded(self) -> dict[tuple[str, str], Interval]:
        """`per_env` by algo and env, with the same decimals throughout an env."""
        found: dict[tuple[str, str], Interval] = {}
        for env, own in self.per_env.groupby("env", sort=False):
            cells = {(row.algo, env): Interval(row.score, row.low, row.high) for row in own.itertuples()}
            decimals = shared_decimals(cells.values())
            found |= {key: cell._replace(decimals=decimals) for key, cell in cells.items()}
        return found

    @_result
    def scale(self) -> Scale:
        """Methods that are not compared stay in, so that min–max has one scale whichever pair is named."""
        if self.scores.empty:
            raise ValueError(f"Every {self.name} is NaN or infinite.")
        if self._correcting:
            return self._correcting.sweeps.scale
        on_scale = self.scores[self.scores["env"].isin(self.shared or self.envs)]
        return choose_scale(on_scale, self.study.normalize if self.shared else "none", self.study.better)

    @_result
    def normalized(self) -> pd.DataFrame:
        """The `scores` of the shared envs, on the study's scale."""
        # With tuned methods, min–max is that of all their settings.
        return self._normalized(
            self.scores, self.scale._replace(kind="table") if self._correcting else self.scale
        )

    def _normalized(self, frame: pd.DataFrame, scale: Scale) -> pd.DataFrame:
        rows = frame[frame["env"].isin(self.shared) & frame["algo"].isin(set(self.scores["algo"]))]
        # Min–max is taken afresh: on the scale of close final scores, early training would dwarf the rest.
        rows = (
            stats.normalize(
                rows, "minmax" if scale.kind == "minmax" else scale.reference, better=self.study.better
            )
            if len(rows)
            else rows
        )
        return rows[rows["algo"].isin(set(self._compared["algo"]))]

    def _options(self, most_reps: int | None = None) -> dict[str, Any]:
        reps = min(self.method.reps, most_reps or self.method.reps)
        return asdict(replace(self.method, reps=reps)) | {"better": self.study.better}

    @property
    def score_label(self) -> str:
        return f"{self.scale.adjective}score" if self.scale.adjective else self.name

    @cached_property
    def algos(self) -> list[str]:
        """The compared methods, the best IQM first."""
        iqm, sign = _iqm(self.normalized) if self.shared else {}, 1 if self.lower_is_better else -1
        return sorted(
            sorted(set(self._compared["algo"]), key=palette.natural_order),
            key=lambda algo: sign * iqm.get(algo, 0),
        )

    @_result
    def aggregates(self) -> pd.DataFrame | None:
        """`stats.aggregate` of the `normalized` scores, the best method first."""
        if not self.shared:
            return None
        table = stats.aggregate(self.normalized, selections=self.selections, **self._options())
        if self.scale.kind == "raw":  # The gap is measured from a score of 1, which means nothing here.
            table = table[table["statistic"] != "optimality_gap"]
        return table.sort_values("algo", key=lambda algos: algos.map(self.algos.index), kind="stable")

    @_result
    def profiles(self) -> pd.DataFrame | None:
        """`stats.profile` of the `normalized` scores."""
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

    def compare(self, order: list[str] | None = None, **overrides: Any) -> list[stats.Comparison]:
        """All pairs, or each method against the baseline. `order` only says which of a pair comes first."""
        study = self.study
        if study.statistic == "optimality_gap" and self.scale.kind == "raw":
            raise ValueError("the optimality gap is the shortfall from a score of 1, so it needs --normalize")
        with self.noting():
            scores = (
                self.normalized if self.shared else stats.common_tasks(self._compared)
            )  # That one raises.
            choices: dict[str, Any] = {
                "baseline": study.baseline,
                "statistic": study.statistic,
                "detect": study.detect,
                "max_seeds": study.seeds,
                "selections": self.selections,
            }
            options = choices | self._options() | overrides
            return stats.compare_all(scores, order or study.algos or None, **options)

    @cached_property
    def comparisons(self) -> list[stats.Comparison]:
        """With the leaders first. It is empty where nothing can be compared."""
        return self.compare(self.algos) if self.shared and len(self.algos) > 1 else []

    @cached_property
    def rankings(self) -> dict[str, dict[str, float]]:
        """Each method's IQM under each definition of the score, the study's own first."""
        # Another definition would have chosen other settings.
        if self.runs is None or self.tuning or not self.shared or self._compared["algo"].nunique() < 2:
            return {}
        found = {}
        with findings.collect():  # Those of the scale are given where it is shown.
            scale = choose_scale(
                self.scores[self.scores["env"].isin(self.shared)], self.study.normalize, self.study.better
            )
            for how in dict.fromkeys([self.study.how, *HOWS]):
                frame = self.scores
                if how != self.study.how:  # Published scores have no run, and no other definition.
                    frame = frame.assign(score=frame[how].where(frame["run"].notna(), frame["score"]))
                found[how] = _iqm(self._normalized(frame[np.isfinite(frame["score"])], scale))
        return {how: own for how, own in found.items() if len(own) == len(found[self.study.how])}

    @_result
    def binned(self) -> tuple[list[Binned], str | None]:
        """Each seed's curve, group by group, and the clock."""
        if self.runs is None:
            raise ValueError("A score table has no learning curves.")
        study = self.study
        return self.runs.bin_seeds(
            self.name,
            by=study.by,
            x=study.x,
            bins=study.bins,
            clock=study.clock,
            span=None,
            until=study.until,
        )

    @cached_property
    def curves(self) -> pd.DataFrame:
        """As `Runs.curves`, with each method's label as its `algo`."""
        study, (binned, clock) = self.study, self.binned
        frame = curves_frame(binned, tuple(study.by), study.x, study.band, study.level)
        frame["algo"] = [one.label for one in binned for _ in one.x]
        frame.attrs.update(metric=self.name, clock=clock, x=study.x, band=study.band, level=study.level)
        return frame

    @_result
    def efficiency(self) -> pd.DataFrame | None:
        """`stats.sample_efficiency` of the normalised curves."""
        if self.runs is None or not self.shared or self.study.x != "step":
            return None
        seeds = pd.concat(binned_frame([one], (), "step").assign(algo=one.label) for one in self.binned[0])
        points = self._normalized(
            efficiency.on_common_steps(seeds[seeds["env"].isin(self.shared)]), self.scale
        )
        if points.empty:
            return None
        return stats.sample_efficiency(
            points, x="step" if "step" in points else "progress", **self._options(BAND_REPS)
        )


def _iqm(scores: pd.DataFrame) -> dict[str, float]:
    # Rounding error must not turn a tie into a ranking.
    return {algo: float(f"{point_value(sample, 'iqm'):.12g}") for algo, sample in split(scores).items()}
