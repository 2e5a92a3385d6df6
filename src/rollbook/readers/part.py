"""How a run's data is read: a part is the files of one kind that belong to one run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from rollbook.cache.memory import decoded
from rollbook.core.model import ENV_STEP, EpisodeSeries, Series

Parsed = TypeVar("Parsed")


@dataclass
class Data:
    """What was read. Each metric and clock, and each split, is one stretch.

    Attributes:
        scalars: Series from `curve`.
        episodes: Series of episodes.
        problems: Messages about what was left out.
        progress: For files that are read in instalments: what the next reading goes on from. Each has
            `nbytes`.
    """

    scalars: list[Series] = field(default_factory=list)
    episodes: list[EpisodeSeries] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    progress: dict[Path, Any] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        cells = sum(3 * len(series.step) for series in self.scalars)
        cells += sum((2 + len(each.columns) + len(each.codes)) * len(each.step) for each in self.episodes)
        return 8 * cells + 500 * len(self.scalars) + sum(each.nbytes for each in self.progress.values())


class Part(Protocol):
    """The files of one kind that belong to one run, and how to read them. `files` lists them."""

    @property
    def files(self) -> tuple[Path, ...]: ...

    def read(self, earlier: Data) -> Data:
        """Reads the files. An `OSError` or `ValueError` costs only this part.

        Args:
            earlier: What the run's other parts gave, and the last reading's progress.

        Returns:
            What this part holds.
        """


def stamp(path: Path) -> tuple[int, int, int, int] | None:
    """Changes whenever the file does."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Reader:
    """The simplest part: a function that reads a file, which is called again when the file has changed.

    Args:
        function: Returns the `Data`. Define it at the top of a module, so that the part can be pickled.
        path: The file, which is the function's first argument.
        *arguments: Its further arguments.
    """

    def __init__(self, function: Callable[..., Data], path: Path, *arguments: Any) -> None:
        self.files = (path,)
        self._function, self._arguments = function, arguments

    def read(self, earlier: Data) -> Data:
        return self._function(self.files[0], *self._arguments)


def curve(
    metric: str, steps: ArrayLike, values: ArrayLike, clock: str = ENV_STEP, times: ArrayLike | None = None
) -> Series:
    """The points of one metric, for `Data.scalars`.

    Args:
        metric: Its name.
        steps: A step for each value. Fractions are rounded.
        values: Numbers. Where a value or its step is None, there is no point.
        clock: What the steps count.
        times: Seconds since the epoch, if they are known.

    Returns:
        The series.

    Raises:
        ValueError: If these are not equally long lists of numbers, or a step is negative.
    """
    try:
        step, value = np.asarray(steps, np.float64), np.asarray(values, np.float64)
        time = np.full(step.shape, np.nan) if times is None else np.asarray(times, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{metric!r} is not a list of numbers: {error}") from error
    if step.ndim != 1 or not step.shape == value.shape == time.shape:
        raise ValueError(f"{metric!r} has {step.size:,} steps for {value.size:,} values")
    kept = ~np.isnan(step)
    if isinstance(values, list | tuple) and None in values:
        kept &= np.array([each is not None for each in values])
    if not ((step[kept] >= 0) & (step[kept] < 2.0**63)).all():
        raise ValueError(f"{metric!r} has a step that is negative or too large")
    return Series(metric, clock, 0, np.rint(step[kept]).astype(np.int64), time[kept], value[kept])


def parsed_once(
    path: Path, parse: Callable[[Path], Parsed], nbytes: Callable[[Parsed], int] | None = None
) -> Parsed:
    """Keeps what was parsed until the file changes, for a file that holds several runs.

    Args:
        path: The file.
        parse: Reads it whole.
        nbytes: Gives the memory that the result takes. By default that is the size of the file.

    Returns:
        What `parse` returned.
    """
    name, version = (parse, path), stamp(path)
    known, parsed = decoded.get(name) or (None, None)
    if version is None or known != version:
        parsed = parse(path)
        decoded.put(name, (version, parsed), nbytes(parsed) if nbytes else path.stat().st_size)
    return cast(Parsed, parsed)
