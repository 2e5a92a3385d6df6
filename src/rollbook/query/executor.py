"""Applies one function to every run: on this machine's cores, or on Dask workers."""

from __future__ import annotations

import os
import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from rollbook.core import findings
from rollbook.core.findings import Finding
from rollbook.core.threads import in_threads
from rollbook.query.cores import on_all_cores
from rollbook.query.run_view import RunView
from rollbook.store.io.s3 import is_remote, listing_once

Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]
# A member, and the further arguments of the work on it.
_Job = tuple[Any, ...]

_TASKS_PER_THREAD = 8
_MOST_RUNS_PER_TASK = 100


def _in_bucket(member: RunView) -> bool:
    return is_remote(member.source.path)


def _problems(member: RunView) -> list[Finding]:
    return [findings.finding("unreadable", problem, [member.id]) for problem in member.source.problems]


def report_problems(member: RunView) -> None:
    findings.warn(_problems(member))


@dataclass
class Outcome(Generic[Result]):
    """The result of the work on one run, and what was found on the way."""

    result: Result
    findings: list[Finding]


def _one(work: Callable[..., Result], job: _Job) -> Outcome[Result]:
    return Outcome(work(*job), _problems(job[0]))


def _one_in_bucket(work: Callable[..., Result], job: _Job) -> Outcome[Result]:
    with listing_once():
        return _one(work, job)


def _apply(work: Callable[..., Result], jobs: Sequence[_Job]) -> Iterator[Outcome[Result]]:
    if any(_in_bucket(job[0]) for job in jobs):
        return in_threads(partial(_one_in_bucket, work), jobs)
    return (_one(work, job) for job in jobs)


@dataclass
class _Task:
    """A batch for another process. It is opaque to Dask, which would look inside arguments for its keys."""

    work: Callable[..., Any]
    jobs: Sequence[_Job]

    def __call__(self) -> list[Outcome[Any]]:
        return list(_apply(self.work, self.jobs))


class _DaskTask(_Task):
    def __call__(self) -> list[Outcome[Any]]:
        for member, *_ in self.jobs:
            path = member.source.path
            if not _in_bucket(member) and not os.path.exists(path):
                raise FileNotFoundError(
                    f"the Dask worker on {platform.node()} cannot see {path}; workers need the runs at the "
                    "same path, on a shared file system or at s3://"
                )
        return super().__call__()


@dataclass(frozen=True)
class Executor:
    client: Any = None  # A dask.distributed.Client.
    progress: Progress | None = None
    uses_all_cores: bool = True

    def __post_init__(self) -> None:
        if self.client is not None and not hasattr(self.client, "nthreads"):
            raise TypeError(
                f"client= takes a dask.distributed.Client, as in Client(cluster), not {self.client!r}"
            )

    def map(
        self,
        label: str,
        work: Callable[..., Result],
        members: Sequence[RunView],
        *more: Sequence[Any],
        found: list[Finding] | None = None,
    ) -> Iterator[Result]:
        """`work(member, *others)` for each member, in order, with a finding in `found` for each problem.

        It may run in other threads or processes, and twice if a worker dies, so all that it has to
        say goes in its result.
        """
        problems = []
        for outcome in self.outcomes(label, work, members, *more):
            problems += outcome.findings
            yield outcome.result
        findings.deliver(problems, found)

    def outcomes(
        self, label: str, work: Callable[..., Result], members: Sequence[RunView], *more: Sequence[Any]
    ) -> Iterator[Outcome[Result]]:
        """As `map`, with each run's findings beside its result."""
        jobs = list(zip(members, *more, strict=True))
        if self.client is not None:
            outcomes = self._on_workers(label, work, jobs)
        elif self.uses_all_cores and len(jobs) > 2 and not any(map(_in_bucket, members)):
            outcomes = on_all_cores(partial(_Task, work), jobs)
        else:
            outcomes = _apply(work, jobs)
        for done, outcome in enumerate(outcomes, 1):
            if self.progress is not None:
                self.progress(label, done, len(jobs))
            yield outcome

    def _on_workers(
        self, label: str, work: Callable[..., Result], jobs: list[_Job]
    ) -> Iterator[Outcome[Result]]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        threads = sum(self.client.nthreads().values())
        if self.progress is not None:
            self.progress(label if threads else "Waiting for a Dask worker", 0, len(jobs))
        # A cluster that adapts has no workers until it sees tasks, and starts more for more of them.
        size = min(_MOST_RUNS_PER_TASK, max(1, len(jobs) // ((threads or 16) * _TASKS_PER_THREAD)))
        batches = [jobs[start : start + size] for start in range(0, len(jobs), size)]
        futures = [self.client.submit(_DaskTask(work, batch), pure=False) for batch in batches]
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
