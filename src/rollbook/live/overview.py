"""How all the runs are doing at one moment: progress, speed, time left, faults and curves."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

import pandas as pd

from rollbook.analysis import matching as selection
from rollbook.analysis.dataset import dataset_of
from rollbook.analysis.diagnosis.conclusion import conclude
from rollbook.analysis.diagnosis.examination import Examination, Objective, examine
from rollbook.analysis.diagnosis.faults import Fault
from rollbook.analysis.loading import Opened
from rollbook.analysis.results import Analysis
from rollbook.analysis.study.settings import Settings
from rollbook.core import findings
from rollbook.core.model import ENV_STEP, RunInfo
from rollbook.core.progress import planned_steps
from rollbook.query import Runs

_BINS = 60


@dataclass(frozen=True)
class RunState:
    """`progress` is a share of the planned steps. Only an advancing job has a speed and a time left."""

    info: RunInfo
    step: int | None
    progress: float | None
    speed: float | None
    seconds_left: float | None
    faults: list[Fault]


@dataclass(frozen=True)
class Overview:
    """`states` has the runs with faults first, then those that are running. `curves` is by algo and env."""

    states: list[RunState]
    metric: str | None
    curves: pd.DataFrame | None
    colours: dict[str, str]
    remarks: list[str]


def _state(info: RunInfo, examination: Examination, faults: list[Fault]) -> RunState:
    step = examination.last_step if info.last_step is None else info.last_step
    planned = planned_steps(info.config) if examination.clock == ENV_STEP else None
    is_advancing = info.status == "running" and not any(fault.kind == "stalled" for fault in faults)
    speed = examination.speed if is_advancing else None
    if step is None or not planned:
        return RunState(info, step, None, speed, None, faults)
    left = max(planned - step, 0) / speed if speed else None
    return RunState(info, step, min(step / planned, 1), speed, left, faults)


class Monitor:
    """Gives overviews again and again, and examines only the runs whose data has changed.

    Args:
        study: It chooses among the runs that an overview is given, and decides their curves and colours.
        objective: What the diagnosis holds the runs to. The metric that is drawn may be any other.
    """

    def __init__(self, study: Settings | None = None, objective: Objective | None = None) -> None:
        self._objective = objective
        self._study = replace(study or Settings(), x="step", bins=_BINS, band="minmax")
        self._examined: dict[str, tuple[object, Examination]] = {}

    def overview(self, everything: Runs) -> Overview:
        known, self._examined = self._examined, {}
        with findings.collect():  # The curves have them too.
            runs = selection.whole_runs(self._study, everything)
        for run in runs.members:
            version, held = run.source.version(), known.get(run.id)
            if not held or held[0] != version:
                held = version, examine(run, objective=self._objective)
            self._examined[run.id] = held
        with findings.collect() as found:
            pairs = [(info, self._examined[info.id][1]) for info in runs.infos()]
            metric, curves, colours = self._curves(everything) if pairs else (None, None, {})
        faults = defaultdict(list)
        for fault in conclude(pairs):
            faults[fault.run].append(fault)
        states = [_state(info, examination, faults[info.id]) for info, examination in pairs]
        states.sort(key=lambda state: (not state.faults, state.info.status != "running"))
        # The table says how far each run is.
        remarks = [finding.message for finding in found if finding.code != "short-of-budget"]
        return Overview(states, metric, curves, colours, remarks)

    def _curves(self, runs: Runs) -> tuple[str | None, pd.DataFrame | None, dict[str, str]]:
        try:
            analysis = Analysis(dataset_of(self._study, Opened(runs), runs_to_come=True), warns=True)
            curves = analysis.curves
        except (KeyError, ValueError) as error:  # A young run may not have logged it yet.
            findings.add("no-curves", f"no curves: {error.args[0]}")
            return self._study.metric, None, {}
        curves = curves[curves["value"].abs() < 1e300]  # An axis needs a finite range.
        colours = {algo: style.colour for algo, style in analysis.dataset.styles.items()}
        return analysis.metric, curves if len(curves) else None, colours
