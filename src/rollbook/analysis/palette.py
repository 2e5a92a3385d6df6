"""Which colour and line an algorithm has. The dashboard shares this, so matplotlib is not imported."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from rollbook.analysis.study.settings import Settings
from rollbook.query import Runs, groups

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
_STYLES = len(COLOURS) * len(DASHES)


class Style(NamedTuple):
    colour: str
    dash: Dash
    highlight: bool = False


def natural_order(label: object) -> list[tuple[float, str]]:
    """A sort key by which `lr=0.0003` precedes `lr=0.001`, and `v2` precedes `v10`."""
    parts = re.split(r"(\d+(?:\.\d+)?(?:e[-+]?\d+)?)", str(label))
    key = [(float(part), "") if index % 2 else (-1.0, part.casefold()) for index, part in enumerate(parts)]
    return [*key, (-2.0, str(label))]


def styles(labels: Iterable[str], order: Iterable[str] = ()) -> dict[str, Style]:
    """A style for each label, in natural order. It follows from the label's place in `order` alone, while
    there are styles enough, so that it stays when others are filtered out or added behind it."""
    shown = sorted(set(labels), key=natural_order)
    places = {label: place for place, label in enumerate(dict.fromkeys([*order, *shown]))}
    if len({places[label] % _STYLES for label in shown}) < len(shown):
        places = {label: place for place, label in enumerate(shown)}
    return {label: _style(places[label]) for label in shown}


def _style(place: int) -> Style:
    turn = place // _PER_DASH + place // (2 * len(COLOURS))
    return Style(COLOURS[place % len(COLOURS)], DASHES[turn % len(DASHES)])


def in_order_begun(runs: Runs, by: Sequence[str]) -> list[str]:
    """The labels of all the runs that were loaded, in the order in which their groups began."""
    keys, everyone = groups.label_keys(by), groups.seed_runs(runs.whole)
    names = groups.labels(keys, everyone) | groups.labels(keys, groups.seed_runs(runs.members))
    began = {(run.info.started or math.inf, names[run.group(keys)]) for run in everyone}
    return list(
        dict.fromkeys(name for _, name in sorted(began, key=lambda one: (one[0], natural_order(one[1]))))
    )


def styles_of_study(
    study: Settings, runs: Runs, published: Sequence[str] = (), behind: Sequence[str] = ()
) -> dict[str, Style]:
    """A study's methods come in its order, with its colours. Other groups get theirs as they began."""
    shown = groups.labels(groups.label_keys(study.by), groups.seed_runs(runs.members)).values()
    found = styles([*shown, *published], [*study.color_order, *in_order_begun(runs, study.by), *behind])
    if not study.methods:
        return found
    given = {(method.color or "").upper() for method in study.methods}
    free = (
        style
        for style in map(_style, itertools.count())
        if style.colour not in given or len(given) > _PER_DASH
    )
    names = [method.label for method in study.methods]
    firsts = [Style(method.color, "solid") if method.color else next(free) for method in study.methods]
    ordered = {}
    for method, style in zip(study.methods, firsts, strict=True):
        # Further keys of `by` follow a method's label, and their curves need styles of their own.
        own = [label for label in found if method_of(label, names) == method.label]
        for place, label in enumerate(own):
            variant = _shade(style, place, len(own)) if method.color or not place else next(free)
            ordered[label] = variant._replace(highlight=method.highlight)
    return ordered | {label: style for label, style in found.items() if label not in ordered}


def _shade(style: Style, place: int, count: int) -> Style:
    """Groups that share a method's colour differ in their line, and past four in their lightness."""
    if not place:
        return style
    white = 0.6 * (place // len(DASHES)) / math.ceil(count / len(DASHES))
    channels = (round(own + (255 - own) * white) for own in bytes.fromhex(style.colour[1:]))
    return Style(f"#{bytes(channels).hex()}" if white else style.colour, DASHES[place % len(DASHES)])


def method_of(label: str, names: Sequence[str]) -> str:
    return max((name for name in names if f"{label} ".startswith(f"{name} ")), key=len, default="")
