"""What the integrations with different frameworks share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rollbook.record import Run

# Gymnasium-Robotics and Stable-Baselines3 use the first, Meta-World and ManiSkill the second.
SUCCESS_KEYS = ("is_success", "success")


def single_seed(run: Run, user: str) -> Run:
    if not isinstance(run, Run):
        raise TypeError(f"{user} takes a run from rollbook.start(), not {type(run).__name__}")
    if run.seeds is not None:
        raise ValueError(f"{user} records one seed: start the run with seed=, not seeds=")
    return run


def success_in(info: Mapping[str, Any]) -> Any:
    """What the last step of an episode says of its success, or `None`."""
    return next((info[key] for key in SUCCESS_KEYS if key in info), None)
