"""Applies one function to every run: here, or on Dask workers. Only its results come back."""

from __future__ import annotations

import os
import platform
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from rollbook.model import RollbookWarning
from rollbook.query.member import Member
from rollbook.store.remote import RemoteFolder, bucket_error, is_bucket_error, listing_once
from rollbook.store.source import StoredRun
from rollbook.threads import in_threads

Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]
# A member, and the further arguments of the work on it.
_Job = tuple[Any, ...]

_TASKS_PER_THREAD = 8
_MOST_RUNS_PER_TASK = 100


def warn(message: str) -> None:
    warnings.warn(message, RollbookWarning, stacklevel=4)


def _in_bucket(member: Member) -> bool:
    # The board's sources wrap stored runs, and have their folders too.
    return isinstance(getattr(member.source, "folder", None), RemoteFolder)


def problems_of(member: Member) -> list[str]:
    """Damage costs only what is damaged, but a lost connection must not pass for a result."""
    source, problems = member.source, member.source.problems
    if problems and isinstance(source, StoredRun) and (lost := list(filter(is_bucket_error, problems))):
        problems[:] = [problem for problem in problems if problem not in lost]
        raise bucket_error(source.folder.path, lost[0])
    return list(problems)


def _one(work: Callable[..., Result], job: _Job) -> tuple[Result, list[str]]:
    return work(*job), problems_of(job[0])


def _one_in_bucket(work: Callable[..., Result], job: _Job) -> tuple[Result, list[str]]:
    with listing_once():
        return _one(work, job)


def _apply(work: Callable[..., Result], jobs: Sequence[_Job]) -> Iterator[tuple[Result, list[str]]]:
    if any(_in_bucket(job[0]) for job in jobs):
        return in_threads(partial(_one_in_bucket, work), jobs)
    return (_one(work, job) for job in jobs)


@dataclass
class _Task:
    """Opaque to Dask, which would otherwise look inside the arguments for keys and calls of its own."""

    work: Callable[..., Any]
    jobs: Sequence[_Job]

    def __call__(self) -> list[tuple[Any, list[str]]]:
        for member, *_ in self.jobs:
            source = member.source
            path = source.folder.path if isinstance(source, StoredRun) else source.info.path
            if not _in_bucket(member) and not os.path.exists(path):
                raise FileNotFoundError(
                    f"the Dask worker on {platform.node()} cannot see {path}; workers need the runs at the "
                    "same path, on a shared file system or at s3://"
                )
        return list(_apply(self.work, self.jobs))


@dataclass(frozen=True)
class Spread:
    client: Any = None  # A dask.distributed.Client.
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.client is not None and not hasattr(self.client, "nthreads"):
            raise TypeError(
                f"client= takes a dask.distributed.Client, as in Client(cluster), not {self.client!r}"
            )

    def map(
        self, label: str, work: Callable[..., Result], members: Sequence[Member], *more: Sequence[Any]
    ) -> Iterator[Result]:
        """`work(member, *others)` for each member, in order, with a warning for each problem met.

        It may run in other threads or processes, and twice if a worker dies, so all that it has to
        say goes in its result.
        """
        jobs = list(zip(members, *more, strict=True))
        outcomes = _apply(work, jobs) if self.client is None else self._on_workers(label, work, jobs)
        for done, (result, problems) in enumerate(outcomes, 1):
            for problem in problems:
                warn(problem)
            if self.progress is not None:
                self.progress(label, done, len(jobs))
            yield result

    def _on_workers(
        self, label: str, work: Callable[..., Result], jobs: list[_Job]
    ) -> Iterator[tuple[Result, list[str]]]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        threads = sum(self.client.nthreads().values())
        if self.progress is not None:
            self.progress(label if threads else "Waiting for a Dask worker", 0, len(jobs))
        # A cluster that adapts has no workers until it sees tasks, and starts more for more of them.
        size = min(_MOST_RUNS_PER_TASK, max(1, len(jobs) // ((threads or 16) * _TASKS_PER_THREAD)))
        batches = [jobs[start : start + size] for start in range(0, len(jobs), size)]
        futures = [self.client.submit(_Task(work, batch), pure=False) for batch in batches]
        futures.reverse()
        try:
            for batch in batches:
                try:
                    yield from futures[-1].result()
                except KilledWorker as error:
                    raise OSError(
                        f"Dask workers died again and again on the {len(batch)} runs from {batch[0][0].id}; "
                        "see their logs, and give each at least 1 GB of memory for each thread"
                    ) from error
                except CancelledError as error:
                    raise OSError(
                        "the Dask scheduler has gone or cancelled the work; see its log, and check that its "
                        "job has not run out of time"
                    ) from error
                futures.pop().release()
        finally:
            # A traceback keeps them alive, and the workers busy.
            for future in futures:
                future.release()
