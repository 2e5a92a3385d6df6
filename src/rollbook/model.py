"""What a run looks like to the code that analyses it, whichever tool wrote it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

ENV_STEP = "env_step"


class RollbookWarning(UserWarning):
    """Something was dropped, pooled or inferred, and the result should be read with that in mind."""


@dataclass
class RunInfo:
    """What is known about a run without reading its data."""

    id: str
    path: str
    format: str
    algo: str | None = None
    env: str | None = None
    # One entry for each position on the seed axis; a run with no seed has (None,).
    seeds: tuple[int | None, ...] = (None,)
    # running, finished, failed or crashed; "unknown" where the format does not say.
    status: str = "unknown"
    config: dict[str, Any] = field(default_factory=dict)
    last_step: int | None = None
    started: float | None = None
    last_seen: float | None = None
    tags: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    excluded: str | None = None  # The reason why the run is kept out of curves and scores.


class MetricCount(NamedTuple):
    """How many points of a metric are in view, over all the seeds of one run."""

    metric: str
    clock: str
    points: int
    # True for a column of episodes, such as train/return.
    from_episodes: bool = False


@dataclass
class Series:
    """A stretch of one metric of one seed, in the order in which it was recorded."""

    metric: str
    clock: str
    seed_index: int
    step: np.ndarray  # int64
    time: np.ndarray  # float64 seconds since the epoch; NaN where unknown
    value: np.ndarray  # float64
    superseded: np.ndarray | None = None  # bool; None means that no point is


@dataclass
class EpisodeSeries:
    """A stretch of the episodes of one split of one seed, in the order in which they were recorded."""

    split: str
    clock: str
    seed_index: int
    step: np.ndarray
    time: np.ndarray
    # float64 arrays: "return", "length" where it is known, and any extras.
    columns: dict[str, np.ndarray]
    superseded: np.ndarray | None = None


class Source(Protocol):
    """One run. It is cheap to make, reads on demand, sees data added since, and can be pickled.

    A metric may come in several stretches, so that a run larger than memory can be reduced.
    Callers do not modify the arrays. Damage never raises: what can be read is returned, and a
    message with the file and place is in `problems`, once, which the query layer reports.
    """

    @property
    def problems(self) -> list[str]: ...

    @property
    def info(self) -> RunInfo: ...

    def metrics(self) -> list[MetricCount]:
        """Scalars and episode columns, without their superseded points."""

    def scalars(self, metrics: Collection[str] | None = None) -> Iterator[Series]:
        """The scalars of these names, or all. Episode columns are not among them."""

    def episodes(self, split: str | None = None) -> Iterator[EpisodeSeries]: ...

    def version(self) -> object:
        """A hashable value, found without reading data, that changes whenever the data does."""
