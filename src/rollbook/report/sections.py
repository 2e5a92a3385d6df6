"""The figures and tables of a report, in the order of the page."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure

from rollbook.query.scores import describe
from rollbook.report import figures
from rollbook.report.analysis import Analysis
from rollbook.report.curves import curves_figure, x_label
from rollbook.report.figures import capitalized
from rollbook.report.methods import counted, interval_words, seed_words
from rollbook.report.tables import Cell, Interval, Table, shared_decimals
from rollbook.stats import Comparison
from rollbook.stats.estimators import STATISTICS

# Past this many pairs, the figure shows only those with the leader.
_MOST_BARS = 15


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    data: pd.DataFrame
    draw: Callable[[], Figure]  # Called when it is saved, so that one figure is in memory at a time.


@dataclass(frozen=True)
class Section:
    title: str
    chart: Chart | None = None
    tables: list[Table] = field(default_factory=list)


def sections(analysis: Analysis) -> list[Section]:
    makers = (_curves, _aggregates, _improvement, _profiles, _efficiency, _per_env, _rankings)
    return [section for make in makers for section in make(analysis)]


def _over(analysis: Analysis) -> str:
    shared = analysis.shared
    return f"on {shared[0]}" if len(shared) == 1 else f"over {counted(len(shared), 'environment')}"


def _score(analysis: Analysis) -> str:
    # "As given in the table" would be untrue of scores that were normalised since.
    words = analysis.scored.words if analysis.scored.definition else analysis.scored.metric
    return f"{analysis.scale.adjective}scores{f' ({words})' if words else ''} {_over(analysis)}"


def _curves(analysis: Analysis) -> Iterator[Section]:
    if (curves := analysis.curves) is not None:
        caption = (
            f"Learning curves of {analysis.metric}: the mean over {seed_words(analysis)}, with "
            f"{analysis.settings.method.level * 100:g}% Student t intervals. No run is extended past its end."
        )
        chart = Chart("curves", caption, curves, lambda: curves_figure(curves, analysis.styles))
        yield Section("Learning curves", chart)


def _aggregates(analysis: Analysis) -> Iterator[Section]:
    if (data := analysis.aggregates) is None:
        return
    names = list(data["statistic"].unique())
    caption = f"Aggregates of {_score(analysis)}, with {interval_words(analysis.settings.method)}."
    if "optimality_gap" in names:
        caption += " The optimality gap is the mean shortfall from a score of 1, so lower is better."
    decimals = shared_decimals(Interval(row.value, row.low, row.high) for row in data.itertuples())
    rows: list[list[Cell]] = [
        [algo, *(Interval(row.value, row.low, row.high, decimals) for row in own.itertuples())]
        for algo, own in data.groupby("algo", sort=False)
    ]
    header = ["Algorithm", *(capitalized(STATISTICS[name]) for name in names)]
    label = _axis_label(analysis)
    chart = Chart("aggregates", caption, data, lambda: figures.aggregate_figure(data, analysis.styles, label))
    yield Section("Aggregate performance", chart, [Table("aggregates", caption, header, rows)])


def _axis_label(analysis: Analysis) -> str:
    # A metric's name keeps its case.
    return (
        analysis.score_label
        if analysis.score_label == analysis.scored.metric
        else capitalized(analysis.score_label)
    )


def _improvement(analysis: Analysis) -> Iterator[Section]:
    if not (found := analysis.comparisons):
        return
    intervals = interval_words(analysis.settings.method)
    if len(found) > 1:
        intervals += f", corrected for {len(found)} comparisons"
    columns = ["a", "b", "value", "low", "high"]
    bars = [
        (each.a, each.b, each.improvement.value, each.improvement.low, each.improvement.high)
        for each in found
    ]
    if len(bars) > _MOST_BARS and analysis.settings.baseline is None:
        bars = [
            (b, a, 1 - value, 1 - high, 1 - low) for a, b, value, low, high in bars if a == analysis.algos[0]
        ]
    data = pd.DataFrame(bars, columns=columns)
    caption = f"The probability that a run of X beats a run of Y {_over(analysis)}, with {intervals}."
    chart = Chart("improvement", caption, data, lambda: figures.improvement_figure(data, analysis.styles))
    decimals = shared_decimals(Interval(each.difference, each.low, each.high) for each in found)
    explanation = (
        f"Differences in the IQM of {_score(analysis)}, with {intervals}. Which is higher rests on the "
        "difference, X − Y."
    )
    header = ["X", "Y", "IQM difference", "P(X beats Y)", "Higher"]
    if not analysis.settings.method.task_bootstrap:
        header.append("Seeds")
        explanation += (
            " Where the runs cannot tell, Seeds estimates how many per environment would detect it "
            "four times in five."
        )
    rows = [_comparison_row(each, decimals)[: len(header)] for each in found]
    yield Section("Comparisons", chart, [Table("comparisons", explanation, header, rows, keys=2)])


def _comparison_row(found: Comparison, decimals: int) -> list[Cell]:
    chance = found.improvement
    higher = {found.a: "X", found.b: "Y", None: "cannot tell"}[found.better]
    seeds: Cell = found.seeds_needed if found.better is None and found.seeds_needed else "–"
    difference = Interval(found.difference, found.low, found.high, decimals)
    return [
        found.a,
        found.b,
        difference,
        Interval(chance.value, chance.low, chance.high, decimals=2),
        higher,
        seeds,
    ]


def _profiles(analysis: Analysis) -> Iterator[Section]:
    if (data := analysis.profiles) is not None:
        caption = (
            f"Performance profiles of {_score(analysis)}, with pointwise "
            f"{interval_words(analysis.settings.method)}."
        )
        label = _axis_label(analysis)
        chart = Chart("profiles", caption, data, lambda: figures.profile_figure(data, analysis.styles, label))
        yield Section("Performance profiles", chart)


def _efficiency(analysis: Analysis) -> Iterator[Section]:
    if (data := analysis.efficiency) is None or analysis.curves is None:
        return
    caption = (
        f"The IQM of {analysis.scale.adjective}{analysis.metric} {_over(analysis)} along training, with "
        f"pointwise {interval_words(analysis.settings.method)}."
    )
    if analysis.scale.kind == "minmax":
        caption += " Here 0 and 1 are the worst and the best value of any run at any point of training."
    along = x_label("step", analysis.curves.attrs["clock"])
    if "progress" in data:
        caption += " Training lengths differ, so steps are a share of the longest on each environment."
        along = "Share of training"
    label = f"IQM of {analysis.score_label}"
    chart = Chart(
        "sample_efficiency",
        caption,
        data,
        lambda: figures.efficiency_figure(data, analysis.styles, label, along),
    )
    yield Section("Sample efficiency", chart)


def _per_env(analysis: Analysis) -> Iterator[Section]:
    found = {(row.algo, row.env): row for row in analysis.per_env.itertuples()}

    def table(name: str, caption: str, cell: Callable[..., Cell]) -> Table:
        cells = {key: cell(row) for key, row in found.items()}
        if len(analysis.envs) < len(analysis.algos):
            rows = [
                [algo, *(cells.get((algo, env), "–") for env in analysis.envs)] for algo in analysis.algos
            ]
            return Table(name, caption, ["Algorithm", *analysis.envs], rows)
        rows = [[env, *(cells.get((algo, env), "–") for algo in analysis.algos)] for env in analysis.envs]
        return Table(name, caption, ["Environment", *analysis.algos], rows)

    caption = (
        f"Scores per environment ({analysis.scored.words}): the mean over {seed_words(analysis)}, "
        f"with {analysis.settings.method.level * 100:g}% Student t intervals."
    )
    decimals = {
        env: shared_decimals(Interval(row.score, row.low, row.high) for row in own.itertuples())
        for env, own in analysis.per_env.groupby("env")
    }
    tables = [
        table("per_env", caption, lambda row: Interval(row.score, row.low, row.high, decimals[row.env]))
    ]
    if analysis.per_env["n"].nunique() > 1:
        tables.append(table("seeds", "The number of seeds behind each score.", lambda row: int(row.n)))
    yield Section("Scores per environment", tables=tables)


def _rankings(analysis: Analysis) -> Iterator[Section]:
    if rankings := analysis.rankings:
        meanings = "; ".join(f"{how}: {describe(how, analysis.settings.share)}" for how in rankings)
        scores = f"{analysis.scale.adjective}{analysis.metric}"
        caption = f"The IQM of {scores} under each definition of a run's score ({meanings})."
        decimals = shared_decimals(
            Interval(value) for values in rankings.values() for value in values.values()
        )
        rows: list[list[Cell]] = [
            [algo, *(Interval(values[algo], decimals=decimals) for values in rankings.values())]
            for algo in analysis.algos
        ]
        yield Section(
            "Score definitions", tables=[Table("definitions", caption, ["Algorithm", *rankings], rows)]
        )
