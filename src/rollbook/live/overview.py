"""What `watch` shows at one moment: each run's state, and the study's curves."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from rollbook.analysis.curves import curves_of
from rollbook.analysis.dataset import dataset_of
from rollbook.analysis.loading import Opened
from rollbook.analysis.study.settings import Settings
from rollbook.core.findings import Finding, finding
from rollbook.live.states import RunState

_BINS = 60


@dataclass(frozen=True)
class Overview:
    """`states` has the runs with faults first, then those that are running. `curves` is by algo and env."""

    states: list[RunState]
    metric: str | None
    curves: pd.DataFrame | None
    colours: dict[str, str]
    findings: tuple[Finding, ...]


def overview_of(study: Settings, opened: Opened, states: Iterable[RunState]) -> Overview:
    ordered = sorted(states, key=lambda state: (not state.faults, state.info.status != "running"))
    try:
        dataset = dataset_of(replace(study, x="step", bins=_BINS, band="none"), opened, runs_to_come=True)
        curves = curves_of(dataset)
    except (KeyError, ValueError) as error:  # A young run may not have logged it yet.
        found = [finding("no-curves", f"no curves: {error.args[0]}")] if ordered else []
        return Overview(ordered, study.metric, None, {}, (*opened.findings, *found))
    drawn = curves.frame[curves.frame["value"].abs() < 1e300]  # An axis needs a finite range.
    colours = {algo: style.colour for algo, style in dataset.styles.items()}
    return Overview(ordered, dataset.metric, drawn if len(drawn) else None, colours, curves.findings)
