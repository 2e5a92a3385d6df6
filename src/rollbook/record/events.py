"""What a run tells its sinks. The arrays may be the caller's own: copy what you keep."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np


@dataclass(frozen=True)
class Started:
    """Always the first event.

    Attributes:
        id: The run's id.
        path: Its folder.
        algo: Its algorithm.
        env: Its environment.
        seeds: A tuple of S seeds, also for a single one.
        config: Its settings.
        resumed: Whether it continues an earlier run.
        env_step: How far it had come.
    """

    id: str
    path: Path
    algo: str | None
    env: str | None
    seeds: tuple[int | None, ...]
    config: dict[str, Any]
    resumed: bool
    env_step: int


@dataclass(frozen=True)
class Scalars:
    """One `log` or `log_many` call, of S seeds and T steps.

    Attributes:
        clock: What the steps count.
        steps: int64 of shape (S, T), also for a single seed.
        values: By name, float64 of shape (S, T).
        time: Seconds since 1970.
    """

    clock: str
    steps: np.ndarray
    values: dict[str, np.ndarray]
    time: float


@dataclass(frozen=True)
class Episodes:
    """One `log_episodes` call, of N episodes. Every array has the shape (N,).

    Attributes:
        split: Such as "train" or "eval".
        clock: What the steps count.
        steps: int64.
        seed_indices: Each episode's place in `Started.seeds`, as int64.
        columns: By name, float64: `return`, `length` if it is known, and the numeric extras.
        time: Seconds since 1970.
        texts: By name, the text extras, each a `str` or `None`.
    """

    split: str
    clock: str
    steps: np.ndarray
    seed_indices: np.ndarray
    columns: dict[str, np.ndarray]
    time: float
    # The extras that are text: object arrays of str, with None where an episode has none.
    texts: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Checkpoint:
    """A point at which the user saved a model.

    Attributes:
        step: Its env step.
        counters: The keywords given to `Run.checkpoint`.
    """

    step: int
    counters: dict[str, Any]


@dataclass(frozen=True)
class Rewound:
    """The run went back, on every clock.

    Attributes:
        step: What lay after this env step is superseded. `None` supersedes everything.
    """

    step: int | None


Event = Started | Scalars | Episodes | Checkpoint | Rewound


class Sink(Protocol):
    """Gets what a run records, after it is stored, one call at a time.

    A sink that raises is reported once and dropped.
    """

    def write(self, event: Event) -> None:
        """Takes one event.

        Args:
            event: Ignore the kinds that you don't know, and copy any array that you keep.
        """

    def close(self) -> None:
        """Is called once, when the run closes."""
