"""The label and the style of every seed under one grouping."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from rollbook.analysis import palette
from rollbook.analysis.question import Study
from rollbook.query import Runs, groups
from rollbook.query.run_view import RunView

_SPARE_STYLES = list(palette.styles(map(str, range(len(palette.COLOURS) * len(palette.DASHES)))).values())


class Labelling:
    """The analysis gives the styles, but a label that an `earlier` one had keeps its own on an open page."""

    def __init__(
        self, study: Study, by: Sequence[str], runs: Runs, published: Sequence[str], earlier: Labelling | None
    ) -> None:
        self.by = by
        infos = ((view, view.info) for view in runs.members)
        self.seeds: list[tuple[RunView, int, groups.SeedRun]] = [
            (view, position, groups.SeedRun(info, seed, 0))
            for view, info in infos
            for position, seed in view.seeds(info)
        ]
        names = groups.labels(by, (seed for *_, seed in self.seeds))
        self.labels = [names[seed.group(by)] for *_, seed in self.seeds]
        # Among fewer runs a label may be spelt otherwise, as 0.0 for 0, and a link may have its keys swapped.
        self.spellings = {
            groups.label(keys, seed.group(keys)): label
            for (*_, seed), label in zip(self.seeds, self.labels, strict=True)
            for keys in (by, groups.label_keys(by))
        }
        given = palette.styles_of_study(study.changed(by=by), runs, published)
        self._known: dict[str, palette.Style] = _kept(earlier._known, given) if earlier else given
        self.styles = {label: self._known[label] for label in given}


def _kept(known: Mapping[str, palette.Style], given: Mapping[str, palette.Style]) -> dict[str, palette.Style]:
    styles = dict(known)
    taken = {(style.colour, style.dash) for style in known.values()}
    for label, style in given.items():
        if label not in styles:
            styles[label] = next(
                (one for one in (style, *_SPARE_STYLES) if (one.colour, one.dash) not in taken), style
            )
            taken.add((styles[label].colour, styles[label].dash))
    return styles
