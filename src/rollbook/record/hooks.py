"""What the drop-ins and integrations may do to an open run, beyond its public calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from rollbook.record.recorder import Recorder
from rollbook.record.run import Run
from rollbook.store import marks
from rollbook.store.format.layouts import EPISODES, SCALARS

# A record is named by its writer and its position in that writer's journal.
RecordId = tuple[str, int]

log_float = Recorder._log_float  # A wrapper would add a tenth to the cost of `add_scalar`.


def relabel(run: Run, algo: str | None, env: str | None, seed: int | None, tracker: dict[str, str]) -> None:
    """Replaces the labels of a run with one seed. `tracker` has the name, group and so on given to W&B."""
    labels = {"algo": algo, "env": env, "seed": seed, "tracker": tracker}
    with run._lock:
        run._life.amend(run._writer_in_place(), "labels", labels)
        run.algo, run.env, run.seed = algo, env, seed


def log_aside(run: Run, metrics: Mapping[str, object], step: int, clock: str) -> None:
    """Logs from the background, so that the notebook cell of that moment is not taken to be training."""
    with run._lock:
        before = run._current_writer().size
        run.log(metrics, step, clock=clock)
        run._bytes_aside += run._current_writer().size - before


def close_left_open(run: Run) -> None:
    """Closes a run that its program has moved on from, with the status that it would get at exit."""
    run._close_left_open()


def last_record(run: Run) -> RecordId:
    assert run._writer is not None
    return run._writer.id, run._writer.size


def retract(run: Run, records: Iterable[RecordId]) -> None:
    """Supersedes single calls, for a drop-in whose original lets a later call amend an earlier one."""
    with run._lock:
        marks.retract(run._current_writer(), records)


def supersede(
    run: Run, first_steps: dict[str, dict[str, int]], splits: dict[str, dict[str, int]] | None = None
) -> None:
    """Supersedes scalars and attachments from `first_steps[name][clock]` on, and episodes by `splits`."""
    with run._lock:
        run._protect_result(min((min(steps.values()) for steps in first_steps.values()), default=0))
        run._marker.supersede(run._writer_in_place(), {SCALARS: first_steps, EPISODES: splits or {}})


class EarlierJobs:
    """What the run held when this job resumed it, for a job that shows later what it replaces."""

    def __init__(self, run: Run) -> None:
        self._run, self._positions = run, run._marker.positions()

    def take_over(self) -> None:
        """Supersedes what older jobs have recorded since, and will record."""
        with self._run._lock:
            self._run._marker.take_over(self._run._writer_in_place(), self._positions, self._run.env_step)

    def supersede(self, first_steps: dict[str, dict[str, int]]) -> None:
        """Supersedes their scalars and attachments from `first_steps[name][clock]` on."""
        self._mark(cuts={SCALARS: first_steps})

    def supersede_points(self, steps: dict[str, dict[str, int]]) -> None:
        """Supersedes their scalars and attachments at `steps[name][clock]` alone."""
        self._mark(points=steps)

    def _mark(self, **fields: object) -> None:
        with self._run._lock:
            self._run._marker.supersede_at(self._run._writer_in_place(), self._positions, **fields)


def supersede_earlier(run: Run, steps: Mapping[str, int]) -> None:
    """Supersedes what earlier jobs logged of these scalars, each from its env step on."""
    with run._lock:
        run._marker.supersede_before(run._writer_in_place(), run._first_writer, dict(steps))
