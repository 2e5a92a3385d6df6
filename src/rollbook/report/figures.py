"""Figures of what `rollbook.stats` returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rollbook.report.canvas import add_legend, canvas, count_axis, draw_curve, inches_per_point, wrapped
from rollbook.report.palette import Style
from rollbook.stats.estimators import STATISTICS

_INCHES_PER_LINE = 0.14


def aggregate_figure(table: pd.DataFrame, styles: Mapping[str, Style], label: str) -> Figure:
    """A panel for each statistic, with a bar for each algorithm's interval."""
    algos = list(table["algo"].unique())
    names = [wrapped(algo, 34) for algo in algos]
    groups = list(table.groupby("statistic", sort=False))
    with canvas(_width(names) + 1.55 * len(groups), _height(names) + 0.8) as figure:
        panels = figure.subplots(1, len(groups), sharey=True, squeeze=False, gridspec_kw={"wspace": 0.08})[0]
        for axes, (statistic, rows) in zip(panels, groups, strict=True):
            _draw_bars(axes, rows, [styles[algo] for algo in algos], names)
            axes.xaxis.set_major_locator(MaxNLocator(3))
            axes.set_title(capitalized(STATISTICS[statistic]))
        figure.supxlabel(wrapped(label, 70))
    return figure


def improvement_figure(table: pd.DataFrame, styles: Mapping[str, Style]) -> Figure:
    """A bar for each row of a, b, value, low and high, in a's colour."""
    left, right = ([wrapped(algo, 34) for algo in table[side]] for side in "ab")
    with canvas(_width(left) + _width(right) + 3.2, max(_height(left), _height(right)) + 0.8) as figure:
        axes = figure.subplots()
        _draw_bars(axes, table, [styles[algo] for algo in table["a"]], left)
        axes.axvline(0.5, color="#555555", linewidth=0.7, linestyle="dashed", zorder=0.9)
        axes.set(
            xlim=(-0.02, 1.02),
            xticks=np.linspace(0, 1, 5),
            xlabel="Probability that a run of X beats one of Y",
        )
        opposite = axes.secondary_yaxis("right")
        opposite.set_ticks(range(len(right)), right, parse_math=False)
        opposite.tick_params(length=0)
        opposite.spines["right"].set_visible(False)
        for text, x, shift, side in (("X", 0, -4, "right"), ("Y", 1, 4, "left")):
            axes.annotate(text, (x, 1), (shift, 2), "axes fraction", "offset points", ha=side, weight="bold")
    return figure


def profile_figure(table: pd.DataFrame, styles: Mapping[str, Style], label: str) -> Figure:
    with canvas(4.8, 3.0) as figure:
        axes = _draw_curves(figure, table, "threshold", styles)
        axes.set(
            xlabel=wrapped(f"{label}, τ", 70), ylabel="Share of runs that score above τ", ylim=(-0.02, 1.02)
        )
    return figure


def efficiency_figure(table: pd.DataFrame, styles: Mapping[str, Style], label: str, x_label: str) -> Figure:
    """Along the column `step`, or `progress` from 0 to 1."""
    x = "step" if "step" in table else "progress"
    with canvas(4.8, 3.0) as figure:
        axes = _draw_curves(figure, table, x, styles)
        axes.set(xlabel=x_label, ylabel=wrapped(label, 42))
        if x == "step":
            count_axis(axes, 6)
        else:
            axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def _draw_curves(figure: Figure, table: pd.DataFrame, x: str, styles: Mapping[str, Style]) -> Axes:
    axes = figure.subplots()
    curves = dict(list(table.groupby("algo", sort=False)))
    for algo, points in curves.items():
        draw_curve(axes, points, x, styles[algo], len(curves))
    axes.grid(True)
    axes.margins(x=0.02)
    add_legend(figure, {algo: style for algo, style in styles.items() if algo in curves})
    return axes


def _draw_bars(axes: Axes, rows: pd.DataFrame, styles: Sequence[Style], names: Sequence[str]) -> None:
    places = np.arange(len(rows))
    colours = [style.colour for style in styles]
    axes.barh(places, rows["high"] - rows["low"], left=rows["low"], height=0.6, color=colours, alpha=0.8)
    axes.vlines(rows["value"], places - 0.3, places + 0.3, color="black", linewidth=1.1)
    axes.set_yticks(places, names, parse_math=False)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.use_sticky_edges = False
    axes.margins(x=0.08)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(True, axis="x")


def _width(names: Sequence[str]) -> float:
    return 8 * inches_per_point(names) + 0.2


def _height(names: Sequence[str]) -> float:
    lines = np.array([1, *(name.count("\n") + 1 for name in names)])
    return len(names) * (0.09 + _INCHES_PER_LINE * (lines[1:] + lines[:-1]).max() / 2)
