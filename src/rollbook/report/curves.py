"""Learning curves: a panel for each env, and in it a curve and band for each algorithm."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rollbook.model import ENV_STEP
from rollbook.query import Runs, groups, load
from rollbook.query.axes import X_AXES
from rollbook.query.choose import default_metric
from rollbook.query.discovery import Paths
from rollbook.report import palette
from rollbook.report.canvas import (
    add_legend,
    canvas,
    count_axis,
    draw_curve,
    inches_per_point,
    require_few,
    wrapped,
)

MOST_PANELS = 120
_TICK_LABELS = 0.65  # inches of a panel's width
_BANDS = {"std": "mean ± s.d.", "sem": "mean ± s.e.", "minmax": "mean and range"}
_CLOCKS = {ENV_STEP: "Environment steps", "gradient_step": "Gradient steps", "episode": "Episodes"}


def plot(
    runs_or_paths: Runs | Paths,
    metric: str | None = None,
    *,
    by: str | Iterable[str] = ("algo", "env"),
    x: str = "step",
    bins: int = 100,
    band: str = "ci",
    level: float = 0.95,
    clock: str | None = None,
    columns: int | None = None,
    ylabel: str | None = None,
) -> Figure:
    """The figure of `Runs.curves`, which explains most arguments. Save it with `.savefig(path)`.

    With no `metric` it shows the evaluation return, else the training return. Envs always get a
    panel each, `columns` to a row; the other keys of `by` name the curves.
    """
    runs = runs_or_paths if isinstance(runs_or_paths, Runs) else load(runs_or_paths)
    if metric is None:
        runs, metric, _ = default_metric(runs)
    keys = with_env(by)
    curves = runs.curves(metric, by=keys, x=x, bins=bins, band=band, level=level, clock=clock)
    curves = labelled(curves, runs, keys)
    return curves_figure(curves, palette.styles(curves["algo"]), columns=columns, ylabel=ylabel)


def with_env(by: str | Iterable[str]) -> tuple[str, ...]:
    return groups.as_keys([*groups.as_keys(by), "env"])


def labelled(frame: pd.DataFrame, runs: Runs, by: tuple[str, ...]) -> pd.DataFrame:
    """With the keys of `by` joined into `algo`, as `Runs.scores` joins them."""
    keys = sorted((key for key in by if key != "env"), key=lambda key: key != "algo")
    # A frame turns 32 into 32.0 beside a missing value, so the words come from the runs.
    found = (groups.Sample(info, seed, 0).group(keys) for info in runs.infos() for seed in info.seeds)
    labels = {values: groups.label(keys, values) for values in found}
    distinct = frame[keys].drop_duplicates()
    rows = distinct.astype(object).where(distinct.notna(), None).to_numpy().tolist()
    words = distinct.assign(_label=[labels.get(tuple(row)) or groups.label(keys, row) for row in rows])
    return frame.assign(algo=frame[keys].merge(words, how="left", on=keys)["_label"].to_numpy())


def x_label(x: str, clock: str) -> str:
    return {"time": "Wall time (s)", "episode": "Episodes"}.get(X_AXES[x]) or _CLOCKS.get(clock, clock)


def curves_figure(
    curves: pd.DataFrame,
    styles: Mapping[str, palette.Style],
    *,
    columns: int | None = None,
    ylabel: str | None = None,
) -> Figure:
    """Draws what `Runs.curves` returned, by algo and env."""
    about = dict(curves.attrs)
    envs = dict(list(curves.groupby("env", sort=False)))
    drawn = {algo: style for algo, style in styles.items() if (curves["algo"] == algo).any()}
    require_few(len(drawn))
    rows, columns = _grid(len(envs), columns)
    width, height = {1: (4.2, 2.8), 2: (3.2, 2.4), 3: (2.3, 2.05)}.get(columns, (2.1, 1.55))
    titles = {
        env: "" if list(envs) == [groups.UNKNOWN] else wrapped(env, max(32, int(10 * width))) for env in envs
    }
    # Long titles shrink a little, and then widen the panels.
    extent = inches_per_point(titles.values())
    title_size = max(7.0, min(8.5, (width - _TICK_LABELS) / max(extent, 0.01)))
    width = max(width, title_size * extent + _TICK_LABELS)
    with canvas(columns * width + 0.35, rows * height + 0.25) as figure:
        for place, env in enumerate(sorted(envs, key=palette.natural_order), 1):
            axes = figure.add_subplot(rows, columns, place)
            _draw_panel(axes, envs[env], about["x"], drawn)
            count_axis(axes, ticks=round(1.7 * width))
            axes.set_title(titles[env], fontsize=title_size)
        along = wrapped(x_label(about["x"], about["clock"]), int(11 * width))
        if ylabel is None:
            ylabel = wrapped(about["metric"], int(11 * height)) + f"\n{_band_words(curves, about)}"
        if rows <= 3 and columns <= 3:
            for axes in figure.axes[-columns:]:
                axes.set_xlabel(along)
            for axes in figure.axes[::columns]:
                axes.set_ylabel(ylabel)
        else:
            figure.supxlabel(along)
            figure.supylabel(ylabel, multialignment="center")
        add_legend(figure, drawn)
    return figure


def _grid(panels: int, columns: int | None) -> tuple[int, int]:
    if panels > MOST_PANELS:
        raise ValueError(
            f"A figure shows at most {MOST_PANELS} envs; got {panels}. Choose some with --where."
        )
    if columns is None:
        columns = panels if panels <= 3 else min(6, math.ceil(math.sqrt(panels) - 0.1))
    if columns < 1:
        raise ValueError(f"columns must be 1 or more; got {columns}.")
    return math.ceil(panels / columns), min(columns, panels)


def _band_words(curves: pd.DataFrame, about: Mapping[str, Any]) -> str:
    seeds = curves.groupby(["algo", "env"])["n"].max()
    if seeds.max() <= 1:
        return "(1 seed)"
    count = str(seeds.max()) if seeds.min() == seeds.max() else f"{seeds.min()}–{seeds.max()}"
    band = _BANDS.get(about["band"]) or f"mean, {about['level'] * 100:g}% CI"
    return f"({band}, {count} seeds)"


def _draw_panel(axes: Axes, points: pd.DataFrame, x: str, styles: Mapping[str, palette.Style]) -> None:
    curves = dict(list(points.groupby("algo", sort=False)))
    for algo, style in styles.items():
        if algo in curves:
            draw_curve(axes, curves[algo], x, style, len(curves))
    axes.grid(True)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    _ignore_band_spikes(axes, points)


def _ignore_band_spikes(axes: Axes, points: pd.DataFrame) -> None:
    """Where two seeds remain, t is 12.7. A few such points must not flatten the whole panel."""
    banded = points[np.isfinite(points["low"]) & np.isfinite(points["high"])]
    if banded.empty:
        return
    low = min(points["value"].min(), banded["low"].quantile(0.05, interpolation="lower"))
    high = max(points["value"].max(), banded["high"].quantile(0.95, interpolation="higher"))
    if room := 0.3 * (high - low):
        bottom, top = max(banded["low"].min(), low - room), min(banded["high"].max(), high + room)
        axes.set_ylim(min(bottom, low) - room / 7, max(top, high) + room / 7)
