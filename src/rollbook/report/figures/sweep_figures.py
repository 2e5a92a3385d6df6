"""Figures of a sweep: what each key does, two keys together, every setting, and what more tuning buys."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from rollbook.analysis.palette import Style
from rollbook.report.figures.canvas import canvas, wrapped

_PANELS_ACROSS = 3
# Labels on one axis of the parallel coordinates keep this share of its height between them.
_LABEL_GAP = 0.11


def sensitivity_figure(table: pd.DataFrame, names: Mapping[str, str], style: Style, label: str) -> Figure:
    """A panel for each key of `Sweep.sensitivity`."""
    keys = list(table.groupby("key", sort=False))
    across = min(len(keys), _PANELS_ACROSS)
    down = math.ceil(len(keys) / across)
    with canvas(0.9 + 2.1 * across, 2.2 * down) as figure:
        panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
        for axes, (key, rows) in zip(panels, keys, strict=False):
            # Levels are evenly spaced, as their labels would collide wherever two values lie close.
            places = np.arange(len(rows))
            line = "solid" if rows["position"].notna().all() else "none"
            axes.vlines(places, rows["low"], rows["high"], color=style.colour, alpha=0.6, linewidth=1.2)
            axes.plot(places, rows["value"], color=style.colour, linestyle=line, marker="o", markersize=3.5)
            texts = [wrapped(level, 18, 1) for level in rows["level"]]
            slant: dict[str, Any] = (
                {"rotation": 40, "ha": "right"} if len(texts) * max(map(len, texts)) > 24 else {}
            )
            axes.set_xticks(places, texts, parse_math=False, **slant)
            axes.set_xlabel(wrapped(names[key], 30), parse_math=False)
            axes.set_xlim(-0.4, len(rows) - 0.6)
            axes.grid(True, axis="y")
        for axes in panels[len(keys) :]:
            axes.remove()
        figure.supylabel(wrapped(label, 32 * down), parse_math=False)
    return figure


def heat_map_figure(
    means: pd.DataFrame, names: Mapping[str, str], label: str, lower_is_better: bool
) -> Figure:
    """Of `Sweep.heat_map`. The best cells are the brightest."""
    down, across = means.shape
    with canvas(2.4 + min(0.6 * across, 4.5), 1.3 + min(0.32 * down, 5)) as figure:
        axes = figure.subplots()
        colours = "viridis_r" if lower_is_better else "viridis"
        image = axes.imshow(means.to_numpy(), cmap=colours, aspect="auto", origin="lower")
        for (row, column), value in np.ndenumerate(means.to_numpy()):
            if np.isfinite(value) and across <= 9 and down <= 16:
                dark = (np.asarray(image.norm(value)) < 0.55) != lower_is_better
                text = f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
                axes.text(column, row, text, ha="center", va="center", size=7, color="w" if dark else "k")
        texts = [wrapped(level, 18, 1) for level in means.columns]
        slant: dict[str, Any] = (
            {"rotation": 40, "ha": "right"} if max(map(len, texts)) > 7 or across > 9 else {}
        )
        axes.set_xticks(range(across), texts, parse_math=False, **slant)
        axes.set_yticks(range(down), [wrapped(level, 18, 1) for level in means.index], parse_math=False)
        axes.set_xlabel(wrapped(names[means.columns.name], 40), parse_math=False)
        axes.set_ylabel(wrapped(names[means.index.name], 24), parse_math=False)
        figure.colorbar(image).set_label(wrapped(label, 26), parse_math=False)
    return figure


def parallel_figure(
    table: pd.DataFrame, names: Mapping[str, str], label: str, lower_is_better: bool
) -> Figure:
    """A line for each setting of `Sweep.coordinates`, through its keys to its score. The best is on top."""
    keys, configs = list(table["key"].unique()), list(table["config"].unique())[::-1]
    heights = table.pivot(index="config", columns="key", values="height").loc[configs, keys].to_numpy()
    values = table.groupby("config")["value"].first()[configs].to_numpy()
    ends = (values - values.min()) / np.ptp(values) if np.ptp(values) else np.full(len(values), 0.5)
    with canvas(min(2.2 + 1.1 * len(keys), 12), 2.9) as figure:
        axes = figure.subplots()
        lines = LineCollection(
            [list(enumerate(line)) for line in np.column_stack([heights, ends])],
            array=values,
            cmap="viridis_r" if lower_is_better else "viridis",
            linewidths=[*[0.8] * (len(values) - 1), 2.2],
        )
        axes.add_collection(lines)
        for place, key in enumerate(keys):
            axes.axvline(place, color="#555555", linewidth=0.6)
            last = -1.0
            for row in table[table["key"] == key].sort_values("height").itertuples():
                if row.height - last >= _LABEL_GAP:
                    last, behind = (
                        row.height,
                        {"facecolor": "w", "edgecolor": "none", "pad": 1, "alpha": 0.85},
                    )
                    text = wrapped(row.level, 14, 1)
                    axes.text(
                        place, last, text, ha="center", va="center", size=7, bbox=behind, parse_math=False
                    )
        axes.set(xlim=(-0.4, len(keys)), ylim=(-0.06, 1.06))
        axes.set_xticks(range(len(keys)), [wrapped(names[key], 16) for key in keys], parse_math=False)
        axes.yaxis.set_major_locator(NullLocator())
        axes.spines[:].set_visible(False)
        # The colour bar is the last axis, so it spans the heights at which the lines end.
        bar = axes.inset_axes((len(keys), 0, 0.08, 1), transform=axes.transData)
        figure.colorbar(lines, cax=bar).set_label(wrapped(label, 40), parse_math=False)
    return figure


def expected_best_figure(table: pd.DataFrame, style: Style, label: str) -> Figure:
    """Of `Sweep.expected_best`."""
    with canvas(4.2, 2.7) as figure:
        axes = figure.subplots()
        axes.plot(
            table["tried"], table["naive"], color="#777777", linestyle="dashed", label="Best score seen"
        )
        if table["value"].notna().any():
            axes.plot(
                table["tried"], table["value"], color=style.colour, label="Its score on a held-out seed"
            )
        axes.set_xlabel("Settings tried")
        axes.set_ylabel(wrapped(label, 36), parse_math=False)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.grid(True)
        figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
