"""A `[[figures]]` entry of a study."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields

from rollbook.core.text import suggest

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
BANDS_OF_THE_MEAN = ("ci", "std", "sem")
BANDS = (*BANDS_OF_THE_MEAN, "minmax", "quartiles", "none")

_OF_BARS = {"name", "kind", "width", "height", "font_size", "envs", "methods", "metrics", "xlabel", "xlim"}
_OF_LINES = _OF_BARS | {"ylabel", "ylim", "xscale", "yscale", "lines", "legend"}
# The keys that the kinds other than curves take.
_KEYS = {
    "aggregates": _OF_BARS | {"columns"},
    "improvement": _OF_BARS,
    "profiles": _OF_LINES,
    "sample_efficiency": _OF_LINES,
}
_CHOICES = {
    "kind": ("curves", *_KEYS),
    "center": ("mean", "median", "iqm"),
    "band": BANDS,
    "xscale": ("linear", "log", "symlog"),
    "yscale": ("linear", "log", "symlog"),
}


def inches(key: str, length: str | float | None) -> float | None:
    """A number of inches, a length such as "8.5cm", or the name of a venue's width."""
    if length is None:
        return None
    text = str(length).strip().lower()
    if match := re.fullmatch(rf"(\d+\.?\d*|\.\d+)\s*({'|'.join(_INCHES)})?", text):
        found = float(match[1]) * _INCHES[match[2] or "in"]
    elif text in WIDTHS:
        found = WIDTHS[text]
    else:
        raise ValueError(
            f"{key} is a length such as '3.25in' or a venue, not {length!r}; {suggest(text, WIDTHS)}"
        )
    if not 1 <= found <= 40:
        raise ValueError(f"{key} must be from 1 to 40 inches, not {length!r}; a unit is in, cm, mm or pt")
    return found


@dataclass(frozen=True)
class ReferenceLine:
    """A level line at `y` or an upright one at `x`, in the units of the axis."""

    y: float | None = None
    x: float | None = None
    label: str | None = None
    env: str | None = None  # By default it is in every panel.
    color: str = "#555555"

    def __post_init__(self) -> None:
        if [math.isfinite(place) for place in (self.x, self.y) if place is not None] != [True]:
            raise ValueError("y or x, but not both, must give a line's place, as in { y = 475 }")


@dataclass(frozen=True)
class FigureSettings:
    """One figure of the paper, written to `figures/NAME.pdf`, `.png` and `.csv`."""

    name: str
    kind: str = "curves"
    # Its size.
    width: str | float | None = None
    height: str | float | None = None
    font_size: float | None = None  # In points. By default 8, and down to 6 in crowded panels.
    columns: int | None = None
    # What it shows. Whatever is left out is the study's.
    envs: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    x: str | None = None  # step, time, episode or a metric.
    clock: str | None = None
    x_multiplier: float = 1.0
    bins: int | None = None
    smooth: float | None = None
    center: str = "mean"
    band: str | None = None
    show_seeds: bool = False
    lines: tuple[ReferenceLine, ...] = ()
    # Its axes.
    xscale: str = "linear"
    yscale: str = "linear"
    xlim: tuple[float, float] | None = None  # An infinite end follows the data.
    ylim: tuple[float, float] | None = None
    sharex: bool = False
    sharey: bool = False
    xlabel: str | None = None
    ylabel: str | None = None
    legend: bool = True

    def __post_init__(self) -> None:
        for key in ("envs", "methods", "metrics"):
            names = getattr(self, key)
            object.__setattr__(self, key, (names,) if isinstance(names, str) else tuple(dict.fromkeys(names)))
        lines = (ReferenceLine(**one) if isinstance(one, Mapping) else one for one in self.lines)
        object.__setattr__(self, "lines", tuple(lines))
        self._check_values()
        self._check_together()

    def _check_values(self) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,99}", self.name):
            raise ValueError(
                f"name becomes a file's, so it has letters, digits, - and _, unlike {self.name!r}"
            )
        for key, choices in _CHOICES.items():
            if (value := getattr(self, key)) not in (None, *choices):
                raise ValueError(f"{key} cannot be {value!r}; {suggest(str(value), choices)}")
        inches("width", self.width)
        inches("height", self.height)
        if self.font_size is not None and not 4 <= self.font_size <= 48:
            raise ValueError(f"font_size must be from 4 to 48 points, not {self.font_size!r}")
        if self.columns is not None and self.columns < 1:
            raise ValueError(f"columns must be 1 or more; got {self.columns}.")
        if not 0 < self.x_multiplier < math.inf:
            raise ValueError(f"x_multiplier must be above 0, not {self.x_multiplier!r}")
        for key, ends, scale in (("xlim", self.xlim, self.xscale), ("ylim", self.ylim, self.yscale)):
            if ends is not None and (len(ends) != 2 or ends[0] == ends[1]):
                raise ValueError(f"{key} must be two different numbers, not {list(ends)}")
            if scale == "log" and any(end is not None and -math.inf < end <= 0 for end in ends or ()):
                raise ValueError(f"{key} must be above 0 on a log axis")

    def _check_together(self) -> None:
        if self.center != "mean" and self.band in BANDS_OF_THE_MEAN:
            raise ValueError(
                f"band {self.band!r} is of the mean; the {self.center} takes quartiles, minmax or none"
            )
        if len(self.metrics) > (most := MOST_METRICS if self.kind == "curves" else 1):
            raise ValueError(f"metrics can name at most {most} in a figure of {self.kind}")
        for one in fields(self):
            if (
                self.kind in _KEYS
                and one.name not in _KEYS[self.kind]
                and getattr(self, one.name) != one.default
            ):
                raise ValueError(f"{one.name} does not apply to a figure of {self.kind}")

    @property
    def size(self) -> tuple[float | None, float | None]:
        """The width and height in inches, where they are given."""
        return inches("width", self.width), inches("height", self.height)
