"""The page's view as a study file, from which the commands give the same numbers and figures."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import msgspec

from rollbook.analysis.matching import chosen_runs
from rollbook.analysis.study.figure_settings import FigureSettings
from rollbook.board.api.catalog import Catalog
from rollbook.board.api.compare import chosen_score
from rollbook.board.api.entry import TAG
from rollbook.board.api.params import Params
from rollbook.board.api.selection import Seed, Selection
from rollbook.query import Runs


def study_file(catalog: Catalog, params: Params) -> str:
    """Filters are written as filters, so that later runs join. What they cannot say goes in `without`."""
    selection = Selection(catalog, params)
    if not selection.seeds:
        raise ValueError("no run is selected, so there is nothing to save")
    try:
        figures = [msgspec.json.decode(text, type=FigureSettings) for text in params.texts("figure") or ()]
    except msgspec.DecodeError as error:
        raise ValueError(f"figure must be JSON with the keys of a [[figures]] entry: {error}") from None
    study = selection.study(selection.metric, **chosen_score(params))
    algos, labels = (
        {seed.sample.value("algo") for seed in selection.seeds},
        {seed.label for seed in selection.seeds},
    )
    published = set() if catalog.published is None else set(catalog.published["algo"])
    where = {TAG: params.filters()[TAG]} if TAG in selection.where else {}
    for key in dict.fromkeys([*selection.where, *selection.by]):
        kept = [] if key in (TAG, "run") else _values(selection.seeds, key)
        is_narrowed = key in selection.where or len(kept) < len(_values(selection.everyone, key))
        if kept and is_narrowed and None not in kept:
            where[key] = kept + sorted(published) * (key == "algo" and key not in selection.where)
    study = replace(
        study.changed(where=where, baseline=params.optional("baseline") or None),
        methods=[one for one in study.methods if one.label in algos | published],
        figures=list({one.name: one for one in [*study.figures, *figures]}.values()),
    )
    if study.baseline not in labels | algos | published:
        study = replace(study, baseline=None)
    shown = {seed.view.id for seed in selection.seeds}
    taken = chosen_runs(study, Runs([entry.run.member for entry in catalog.current()[0].values()]))
    unticked = dict.fromkeys(view.id for view in taken.members if view.id not in shown)
    return replace(study, without=[*study.without, *unticked]).to_toml()


def _values(seeds: list[Seed], key: str) -> list[Any]:
    return list(dict.fromkeys(seed.sample.value(key) for seed in seeds))
