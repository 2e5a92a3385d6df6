"""A `[[figures]]` entry of a study."""

import math
import re
from collections.abc import Sequence
from dataclasses import MISSING, dataclass
from typing import Annotated, Any

from msgspec import Meta

from rollbook.analysis.study.schema import Count, Positive, Section, WrongKey, key
from rollbook.core.choices import BANDS, BANDS_OF_THE_MEAN, MOST_BINS
from rollbook.core.text import suggest

Bins = Annotated[int, Meta(ge=1, le=MOST_BINS)]
Weight = Annotated[float, Meta(ge=0, lt=1)]

_INCHES = {"in": 1, "cm": 1 / 2.54, "mm": 1 / 25.4, "pt": 1 / 72.27, "bp": 1 / 72}
# The width of a column and of the page's text, in inches.
_VENUES = {
    "aaai": (3.3, 7.0),
    "acl": (7.7 / 2.54, 16 / 2.54),
    "aistats": (3.25, 6.75),
    "cvpr": (3.25, 6.875),
    "icml": (3.25, 6.75),
    "ieee": (3.5, 7.16),
    "iclr": (5.5, 5.5),
    "neurips": (5.5, 5.5),
    "jmlr": (6.0, 6.0),
    "tmlr": (6.5, 6.5),
}
WIDTHS = {"column": 3.25, "page": 6.75} | {
    venue + part: widths[part == "-page"]
    for venue, widths in _VENUES.items()
    for part in ("", "-column", "-page")
}
MOST_METRICS = 6

_OF_BARS = {"name", "kind", "width", "height", "font_size", "envs", "methods", "metrics", "xlabel", "xlim"}
_OF_LINES = _OF_BARS | {"ylabel", "ylim", "xscale", "yscale", "lines", "legend"}
# The keys that the kinds other than curves take.
_KEYS = {
    "aggregates": _OF_BARS | {"columns"},
    "improvement": _OF_BARS,
    "profiles": _OF_LINES,
    "sample_efficiency": _OF_LINES,
}


def inches(length: str | float) -> float:
    """Takes a number of inches, a length such as "8.5cm", or the name of a venue's width."""
    text = str(length).strip().lower()
    if match := re.fullmatch(rf"(\d+\.?\d*|\.\d+)\s*({'|'.join(_INCHES)})?", text):
        return float(match[1]) * _INCHES[match[2] or "in"]
    if text not in WIDTHS:
        raise ValueError(f"it is a length such as '3.25in', or a venue; {suggest(text, WIDTHS)}")
    return WIDTHS[text]


def _length(length: str | float) -> str | float:
    if not 1 <= inches(length) <= 40:
        raise ValueError("it must be from 1 to 40 inches; a unit is in, cm, mm or pt")
    return length


def colour(text: str) -> str:
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        return text
    from matplotlib import colors

    if not colors.is_color_like(text):
        raise ValueError(f"it is no colour such as '#d55e00'; {suggest(text, colors.CSS4_COLORS)}")
    return colors.to_hex(text)


def _file_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError("it becomes a file's, so it has letters, digits, - and _")
    return name


def _distinct(names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _open_ends(ends: Any) -> Any:
    """An end may be `None`, as in matplotlib, and in JSON, which has no infinity."""
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        return ends
    return [side * math.inf if end is None else float(end) for side, end in zip((-1, 1), ends, strict=True)]


def _limits(axis: str) -> Any:
    text = f"The ends of the {axis} axis, of which inf follows the data."
    return key(None, text, prepare=_open_ends, topic="figure", metavar="LOW HIGH")


def _scale(axis: str) -> Any:
    return key("linear", f"The {axis} axis's scale.", choices=("linear", "log", "symlog"), topic="figure")


@dataclass(frozen=True)
class ReferenceLine(Section):
    y: float | None = key(None, "A level line at this value.")
    x: float | None = key(None, "An upright line at this value.")
    label: str | None = key(None, "Its name in the legend.")
    env: str | None = key(None, "Its panel. By default it is in all.")
    color: str = key("#555555", "A name, or #rrggbb.", check=colour)

    def __post_init__(self) -> None:
        super().__post_init__()
        if [math.isfinite(place) for place in (self.x, self.y) if place is not None] != [True]:
            raise WrongKey("y or x, but not both, must give a line's place, as in { y = 475 }")


@dataclass(frozen=True)
class FigureSettings(Section):
    """One figure of the paper. Whatever it leaves out is the study's."""

    name: str = key(MISSING, "It is written to figures/NAME.pdf, .png and .csv.", check=_file_name)
    kind: str = key("curves", "What it shows.", choices=("curves", *_KEYS))
    # Its size.
    width: str | float | None = key(
        None, "Such as 3.25in, 8cm, or a venue's: icml-column, neurips.", check=_length, topic="figure"
    )
    height: str | float | None = key(None, "By default what suits the panels.", check=_length, topic="figure")
    font_size: Annotated[float, Meta(ge=4, le=48)] | None = key(
        None, "In points, at that width. By default 8, and down to 6 in crowded panels.", topic="figure"
    )
    columns: Count | None = key(None, "Panels in a row.", topic="figure")
    # What it shows.
    envs: Sequence[str] = key((), "These envs, in this order.", check=_distinct)
    methods: Sequence[str] = key((), "These methods, in this order.", check=_distinct)
    metrics: Sequence[str] = key((), "Up to six. If alike in size, they share a panel.", check=_distinct)
    x: str | None = key(None, "Its own x axis.")
    clock: str | None = key(None, "Its own clock.")
    x_multiplier: Positive = key(1.0, "Multiply the x values, as by 4 for Atari frames.", topic="figure")
    bins: Bins | None = key(None, "The most points on a curve, counted within xlim.")
    smooth: Weight | None = key(None, "Its own smoothing weight, which the caption states.")
    center: str = key("mean", "The curve over seeds.", choices=("mean", "median", "iqm"), topic="figure")
    band: str | None = key(None, "Its own band.", choices=BANDS)
    show_seeds: bool = key(False, "Draw each seed behind its curve.", topic="figure")
    lines: Sequence[ReferenceLine] = key((), "Reference lines, as in [{ y = 475 }].")
    # Its axes.
    xscale: str = _scale("x")
    yscale: str = _scale("y")
    xlim: tuple[float, float] | None = _limits("x")
    ylim: tuple[float, float] | None = _limits("y")
    sharex: bool = key(False, "Give all panels one x axis.", topic="figure")
    sharey: bool = key(False, "Give all panels one y axis.", topic="figure")
    xlabel: str | None = key(None, "By default what the x axis counts.", topic="figure")
    ylabel: str | None = key(None, "By default the metric and the band.", topic="figure")
    legend: bool = key(True, "Whether it has a legend.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, ends, scale in (("xlim", self.xlim, self.xscale), ("ylim", self.ylim, self.yscale)):
            if ends and ends[0] == ends[1]:
                raise WrongKey(f"{name} must be two different numbers, not {list(ends)}", name)
            if ends and scale == "log" and any(-math.inf < end <= 0 for end in ends):
                raise WrongKey(f"{name} must be above 0 on a log axis", name)
        if self.center != "mean" and self.band in BANDS_OF_THE_MEAN:
            message = f"band {self.band!r} is of the mean; the {self.center} takes quartiles, minmax or none"
            raise WrongKey(message, "band")
        if len(self.metrics) > (most := MOST_METRICS if self.kind == "curves" else 1):
            raise WrongKey(f"metrics can name at most {most} in a figure of {self.kind}", "metrics")
        for name in self.given():
            if self.kind in _KEYS and name not in _KEYS[self.kind]:
                raise WrongKey(f"{name} does not apply to a figure of {self.kind}", name)

    @property
    def size(self) -> tuple[float | None, float | None]:
        """The width and height in inches, where they are given."""
        return (inches(self.width) if self.width else None, inches(self.height) if self.height else None)
