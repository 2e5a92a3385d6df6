"""The stage that gives each seed a learning curve, on x values that its group shares."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from rollbook.analysis.dataset import Dataset
from rollbook.core.findings import Finding
from rollbook.query.reduce.curves import Binned, curves_frame


@dataclass(frozen=True, eq=False)
class Curves:
    dataset: Dataset
    groups: list[Binned]
    clock: str | None
    findings: tuple[Finding, ...]

    @cached_property
    def frame(self) -> pd.DataFrame:
        study, metric = self.dataset.study, self.dataset.name
        frame = curves_frame(self.groups, tuple(study.by), study.x, study.band, study.level)
        frame["algo"] = [one.label for one in self.groups for _ in one.x]
        frame.attrs.update(metric=metric, clock=self.clock, x=study.x, band=study.band, level=study.level)
        return frame


def curves_of(
    dataset: Dataset, span: tuple[float, float] | None = None, to_edges: bool = False, log: bool = False
) -> Curves:
    """Bins cover `span`, and with `log` are even on a log axis. `to_edges` runs the curves to its ends."""
    if dataset.runs is None:
        raise ValueError("A score table has no learning curves.")
    study, found = dataset.study, list(dataset.findings)
    options = {key: getattr(study, key) for key in ("by", "x", "bins", "clock", "until")} | {"log": log}
    groups, clock = dataset.runs.bin_seeds(dataset.name, found, span=span, to_edges=to_edges, **options)
    return Curves(dataset, groups, clock, (*found,))
