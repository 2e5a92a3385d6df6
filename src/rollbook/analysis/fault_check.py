"""The faults of a study's runs, as findings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from rollbook.analysis.diagnosis import Objective, diagnose
from rollbook.analysis.study.settings import Settings
from rollbook.core.findings import Finding, finding
from rollbook.core.model import ENV_STEP
from rollbook.query import Runs


def check_faults(runs: Runs, study: Settings) -> Iterator[Finding]:
    """What `diagnose` finds within the budget. Other checks tell of crashes and running jobs."""
    # A run that is split into tasks is examined once, as it was loaded.
    uses = Counter(view.id for view in runs.members)
    split = [view for view in runs.whole if uses[view.id] > 1]
    runs = runs.of([*(view for view in runs.members if uses[view.id] == 1), *split])
    running = {info.id for info in runs.infos([]) if info.status == "running"}
    for fault in diagnose(runs, objective=Objective.of(study)).faults:
        is_later = study.until_step and fault.clock == ENV_STEP and (fault.step or 0) > study.until_step
        if not (fault.kind == "crashed" or is_later or (fault.kind == "stalled" and fault.run in running)):
            seed = "" if fault.seed is None else f", seed {fault.seed}"
            yield finding(f"fault-{fault.kind}", f"{fault.run}{seed}: {fault.message}", [fault.run])
