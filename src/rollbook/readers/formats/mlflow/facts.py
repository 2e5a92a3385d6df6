"""What both of MLflow's stores say of a run."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rollbook.readers.configs import plain
from rollbook.readers.facts import Facts
from rollbook.readers.formats import trackers
from rollbook.readers.tabular.cells import whole

# A run that was killed outright stays "RUNNING" for ever, so that says nothing. Files hold the numbers.
_STATUS = {
    "FINISHED": "finished",
    "FAILED": "failed",
    "KILLED": "crashed",
    "3": "finished",
    "4": "failed",
    "5": "crashed",
}
_CONSTANTS = {"True": True, "False": False, "None": None}


def run_facts(
    run: Mapping[str, Any], experiment: Any, params: Mapping[str, Any], tags: Mapping[str, Any]
) -> list[Facts]:
    """`run` has the fields of its `meta.yaml`, or the columns of its row."""
    started = whole(run.get("start_time"))
    own = Facts(
        config={str(key): _typed(str(value)) for key, value in params.items()},
        variant=experiment and str(experiment),
        status=_STATUS.get(str(run.get("status"))),
        last_step=whole(run.get("last_step")),
        started=started / 1000 if started else None,
        step="step",
        origin="MLflow's run",
    )
    name = tags.get("mlflow.runName") or run.get("run_name") or run.get("name") or ""
    given = {str(key): value for key, value in tags.items() if not str(key).startswith("mlflow.")}
    tagged = [replace(each, guessed=True) for each in trackers.configured(given, "MLflow's tags")]
    return [own, *tagged, trackers.named(str(name)), trackers.named(str(experiment or ""))]


def _typed(text: str) -> Any:
    """MLflow stores every parameter as text."""
    try:
        return plain(json.loads(text))
    except (ValueError, RecursionError):
        return _CONSTANTS.get(text, text)
