"""What a run tells its sinks. The arrays may be the caller's own: copy what you keep."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np


@dataclass(frozen=True)
class Started:
    """Always the first event."""

    id: str
    path: Path
    algo: str | None
    env: str | None
    seeds: tuple[int | None, ...]
    config: dict[str, Any]
    resumed: bool
    env_step: int  # How far a resumed run had come.


@dataclass(frozen=True)
class Scalars:
    """One `log` or `log_many` call. Every array has shape (seeds, steps), also for a single seed."""

    clock: str
    steps: np.ndarray
    values: dict[str, np.ndarray]
    time: float


@dataclass(frozen=True)
class Episodes:
    """One `log_episodes` call. Every array has one entry per episode."""

    split: str
    clock: str
    steps: np.ndarray
    seed_indices: np.ndarray  # Positions in Started.seeds.
    columns: dict[str, np.ndarray]  # "return", "length" where it is known, and the extras.
    time: float


@dataclass(frozen=True)
class Checkpoint:
    """A point at which the user saved a model."""

    step: int
    counters: dict[str, Any]


@dataclass(frozen=True)
class Rewound:
    """What lay after this env step is superseded, on every clock. `None` supersedes everything."""

    step: int | None


Event = Started | Scalars | Episodes | Checkpoint | Rewound


class Sink(Protocol):
    """Gets what a run records, after it is stored, one call at a time. Ignore events you don't know."""

    def write(self, event: Event) -> None: ...

    def close(self) -> None: ...
