"""The interface of every format: a part is the files of one kind that belong to one run."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from rollbook.model import EpisodeSeries, Series


@dataclass
class Data:
    """What was read. Each metric and clock, and each split, is one stretch."""

    scalars: list[Series] = field(default_factory=list)
    episodes: list[EpisodeSeries] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    # For files that are read in instalments: what the next reading goes on from. Each has `nbytes`.
    progress: dict[Path, Any] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        cells = sum(3 * len(series.step) for series in self.scalars)
        cells += sum((2 + len(each.columns)) * len(each.step) for each in self.episodes)
        return 8 * cells + 500 * len(self.scalars) + sum(each.nbytes for each in self.progress.values())


class Part(Protocol):
    @property
    def format(self) -> str: ...

    @property
    def files(self) -> tuple[Path, ...]: ...

    def read(self, earlier: Data) -> Data:
        """`earlier` has what the run's other parts gave, and the last reading's progress.

        An OSError or ValueError costs only this part.
        """


def stamp(path: Path) -> tuple[int, int, int] | None:
    """Changes whenever the file does."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
