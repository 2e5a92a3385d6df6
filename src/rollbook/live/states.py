"""How each run is doing: its progress, speed, time left and faults."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from rollbook.analysis.diagnosis import Diagnosis, Examination, Fault
from rollbook.core.model import ENV_STEP, RunInfo
from rollbook.core.progress import planned_steps


@dataclass(frozen=True)
class RunState:
    """Only a job that advances has a speed, in steps a second."""

    info: RunInfo
    step: int | None
    planned: int | None
    speed: float | None
    faults: list[Fault]

    @property
    def progress(self) -> float | None:
        return min(self.step / self.planned, 1) if self.step is not None and self.planned else None

    @property
    def seconds_left(self) -> float | None:
        return max(self.planned - (self.step or 0), 0) / self.speed if self.planned and self.speed else None


def states_of(infos: Iterable[RunInfo], diagnosis: Diagnosis) -> dict[str, RunState]:
    """By the run's id. A run that belongs to several methods is under the label of the first."""
    faults, examinations, states = defaultdict(list), diagnosis.examinations, {}
    for fault in dict.fromkeys(diagnosis.faults):
        faults[fault.run].append(fault)
    for info in infos:
        if info.id not in states:
            states[info.id] = _state(info, examinations.get(info.id) or Examination(), faults[info.id])
    return states


def _state(info: RunInfo, examination: Examination, faults: list[Fault]) -> RunState:
    step = examination.last_step if info.last_step is None else info.last_step
    planned = planned_steps(info.config) if examination.clock == ENV_STEP else None
    is_advancing = info.status == "running" and not any(fault.kind == "stalled" for fault in faults)
    return RunState(info, step, planned, examination.speed if is_advancing else None, faults)
