"""The page's view as a study file, from which the commands give the same numbers and figures."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from rollbook.analysis.dataset import varied
from rollbook.analysis.figure_curves import figure_curves
from rollbook.analysis.results import Analysis
from rollbook.analysis.study import study_file
from rollbook.analysis.study.figure_settings import FigureSettings
from rollbook.board.api.catalog import Catalog
from rollbook.board.api.params import Params
from rollbook.board.api.selection import Selection, selection_of


def saved_study(catalog: Catalog, params: Params) -> str:
    selection = selection_of(catalog, params)
    dataset = selection.dataset
    order, shown = list(dataset.study.color_order), dataset.styles
    if varied(dataset, color_order=()).styles == shown:
        order = []
    while order and order[-1] not in shown:
        order.pop()
    return study_file.written(replace(dataset.study, color_order=order, figures=list(_drawable(selection))))


def _drawable(selection: Selection) -> Iterator[FigureSettings]:
    """Each figure loses the envs, methods and metrics that the selection lacks, and may go altogether."""
    analysis = Analysis(selection.dataset)
    for figure in selection.dataset.study.figures:
        metrics = [name for name in figure.metrics if not selection.lacks(name)]
        whole = replace(figure, metrics=metrics, envs=(), methods=(), lines=())
        with suppress(KeyError, ValueError):
            shown = figure_curves(analysis, whole).curves
            envs, algos = {one.seeds.samples[0].value("env") for one in shown}, analysis.dataset.styles
            kept = replace(
                whole,
                envs=[env for env in figure.envs if env in envs],
                methods=[algo for algo in figure.methods if algo in algos],
                lines=[line for line in figure.lines if line.env in (None, *envs)],
            )
            if all(getattr(kept, key) or not getattr(figure, key) for key in ("metrics", "envs", "methods")):
                figure_curves(analysis, kept)
                yield kept
