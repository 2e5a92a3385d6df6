"""The look that all figures share. Nothing here touches pyplot or leaves a setting changed."""

from __future__ import annotations

import io
import math
import os
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import EngFormatter, MaxNLocator

from rollbook.report.escaping import visible
from rollbook.report.palette import Style

FORMATS = ("png", "pdf", "svg")
MOST_ALGOS = 48
_SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.labelsize": 8.5,
    "figure.labelsize": 8.5,
    "legend.fontsize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "figure.constrained_layout.w_pad": 0.07,
    "figure.constrained_layout.h_pad": 0.05,
    "savefig.dpi": 200,
    # Names are text, whatever dollar signs or underscores they hold.
    "text.parse_math": False,
    "text.usetex": False,
    # Many venues refuse Type 3 fonts, which are matplotlib's default.
    "pdf.fonttype": 42,
    "svg.hashsalt": "rollbook",
}


class PaperFigure(Figure):
    """Keeps its settings when it is saved later, and shows itself in a notebook without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(_SETTINGS):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=120)
        return image.getvalue()


@contextmanager
def canvas(width: float, height: float) -> Iterator[Figure]:
    """A new figure, in inches, to be drawn on inside the block."""
    with matplotlib.rc_context(_SETTINGS):
        yield PaperFigure(figsize=(width, height), layout="constrained")


def format_of(path: str | os.PathLike[str]) -> str:
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in FORMATS:
        raise ValueError(f"A figure's file name must end in .png, .pdf or .svg; got {path}.")
    return kind


def save(figure: Figure, path: Path) -> None:
    """Write the figure without a date, so that the same data gives the same file."""
    kind = format_of(path)
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(kind)
    image = io.BytesIO()
    figure.savefig(image, format=kind, metadata=undated)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(image.getvalue())


def require_few(algos: int) -> None:
    if algos > MOST_ALGOS:
        raise ValueError(
            f"A figure shows at most {MOST_ALGOS} algorithms or settings, and there are {algos}. "
            "Choose some with --where, or group by fewer keys."
        )


def wrapped(label: object, width: int, lines: int = 3) -> str:
    """A name on at most so many lines. A longer one loses its middle, as names differ at their ends."""
    text = visible(label)
    if len(text) > width * lines:
        half = (width * lines - 1) // 2
        text = f"{text[:half]}…{text[-half:]}"
    parts = textwrap.wrap(text, width)
    return "\n".join(parts if len(parts) <= lines else textwrap.wrap(text.replace(" ", "\xa0"), width))


def inches_per_point(labels: Iterable[str]) -> float:
    """The width of the widest line among the labels, for each point of font size."""
    lines = (line for label in labels for line in label.split("\n"))
    font = FontProperties(size=10)
    return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines) / 720


def draw_curve(axes: Axes, points: pd.DataFrame, x: str, style: Style, crowd: int) -> None:
    """A line through `value`, in a band from `low` to `high`. Bands pale as a crowd of them overlaps."""
    along, value, low, high = (points[name].to_numpy(dtype=float) for name in (x, "value", "low", "high"))
    # A line cannot show a point that has no neighbour.
    present = np.pad(np.isfinite(value), 1)
    lone = present[1:-1] & ~present[:-2] & ~present[2:]
    axes.fill_between(along, low, high, color=style.colour, alpha=min(0.2, 0.7 / crowd), linewidth=0)
    axes.plot(along, value, color=style.colour, linestyle=style.dash, linewidth=1.3 if crowd < 7 else 1.0)
    if lone.any():
        axes.vlines(along[lone], low[lone], high[lone], color=style.colour, alpha=0.5, linewidth=1)
        axes.scatter(along[lone], value[lone], color=style.colour, s=9, zorder=3)


def count_axis(axes: Axes, ticks: int = 4) -> None:
    """An x axis of steps, for curves already drawn: 0, 250k, 1M."""
    axes.margins(x=0.02)
    first, last = axes.dataLim.intervalx
    if 0 <= first < 0.15 * last:
        axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10]))
    engineering = EngFormatter(sep="")
    axes.xaxis.set_major_formatter(
        lambda value, _: engineering(value) if abs(value) >= 1000 else f"{value:g}"
    )


def add_legend(figure: Figure, styles: Mapping[str, Style]) -> None:
    """Above the panels, in as many columns as fit. The figure grows to make room."""
    handles = [
        Line2D([], [], color=each.colour, linestyle=each.dash, linewidth=1.8) for each in styles.values()
    ]
    width, height = figure.get_size_inches()
    rows = 0
    while True:
        rows += 1
        columns = math.ceil(len(handles) / rows)
        # The names are set afterwards, as matplotlib drops an entry whose name starts with an underscore.
        legend = figure.legend(
            handles,
            [""] * len(handles),
            loc="outside upper center",
            ncols=columns,
            frameon=False,
            columnspacing=1.4,
        )
        for text, label in zip(legend.get_texts(), styles, strict=True):
            text.set_text(wrapped(label, 40))
        size = np.array(legend.get_window_extent().size) / figure.dpi
        if size[0] <= width - 0.15 or columns == 1:
            figure.set_size_inches(max(width, size[0] + 0.15), height + size[1])
            return
        legend.remove()
