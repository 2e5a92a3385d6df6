"""Which colour and line an algorithm has. The dashboard shares this, so matplotlib is not imported."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

# Okabe and Ito's colours without the yellow, which fades on white, then some of Paul Tol's.
COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#332288",
    "#882255",
    "#999933",
    "#555555",
    "#117733",
    "#AA4499",
)
# No twelve colours are distinct to every eye, so the line changes as well after each six.
Dash = Literal["solid", "dashed", "dotted", "dashdot"]
DASHES: tuple[Dash, ...] = get_args(Dash)
_PER_DASH = 6


class Style(NamedTuple):
    colour: str
    dash: Dash


def natural_order(label: object) -> list[tuple[float, str]]:
    """A sort key by which `lr=0.0003` precedes `lr=0.001`, and `v2` precedes `v10`."""
    parts = re.split(r"(\d+(?:\.\d+)?(?:e[-+]?\d+)?)", str(label))
    key = [(float(part), "") if index % 2 else (-1.0, part.casefold()) for index, part in enumerate(parts)]
    return [*key, (-2.0, str(label))]


def styles(labels: Iterable[str]) -> dict[str, Style]:
    """A style for each label, in natural order. The same labels get the same styles in any order."""
    return {
        label: Style(COLOURS[index % len(COLOURS)], DASHES[index // _PER_DASH % len(DASHES)])
        for index, label in enumerate(sorted(set(labels), key=natural_order))
    }
