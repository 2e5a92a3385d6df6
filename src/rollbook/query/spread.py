"""Applies one function to every run: here, or on Dask workers. Only its results come back."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from rollbook.model import RollbookWarning
from rollbook.query.member import Member

Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]

_TASKS_PER_THREAD = 8
_MOST_RUNS_PER_TASK = 100


def warn(message: str) -> None:
    warnings.warn(message, RollbookWarning, stacklevel=4)


def _apply(work: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]) -> list[tuple[Result, list[str]]]:
    return [(work(*job), list(job[0].source.problems)) for job in jobs]


@dataclass
class _Task:
    """Opaque to Dask, which would otherwise look inside the arguments for keys and calls of its own."""

    work: Callable[..., Any]
    jobs: Sequence[tuple[Any, ...]]

    def __call__(self) -> list[tuple[Any, list[str]]]:
        return _apply(self.work, self.jobs)


@dataclass(frozen=True)
class Spread:
    client: Any = None  # A dask.distributed.Client.
    progress: Progress | None = None

    def map(
        self, label: str, work: Callable[..., Result], members: Sequence[Member], *more: Sequence[Any]
    ) -> Iterator[Result]:
        """`work(member, *others)` for each member, in order, with a warning for each problem met."""
        jobs = list(zip(members, *more, strict=True))
        outcomes = (
            (_apply(work, [job])[0] for job in jobs) if self.client is None else self._remote(work, jobs)
        )
        for done, (result, problems) in enumerate(outcomes, 1):
            for problem in problems:
                warn(problem)
            if self.progress is not None:
                self.progress(label, done, len(jobs))
            yield result

    def _remote(
        self, work: Callable[..., Result], jobs: list[tuple[Any, ...]]
    ) -> Iterator[tuple[Result, list[str]]]:
        threads = max(1, sum(self.client.nthreads().values()))
        size = min(_MOST_RUNS_PER_TASK, max(1, len(jobs) // (threads * _TASKS_PER_THREAD)))
        futures = [
            self.client.submit(_Task(work, jobs[start : start + size]), pure=False)
            for start in range(0, len(jobs), size)
        ]
        futures.reverse()
        while futures:
            yield from futures.pop().result()
