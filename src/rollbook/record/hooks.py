"""What the drop-ins and integrations may do to an open run, beyond its public calls."""

from collections.abc import Iterable, Mapping

from rollbook.record.recorder import Recorder
from rollbook.record.run import Run
from rollbook.store.format.layouts import EPISODES, SCALARS

# A record is named by its writer and its position in that writer's journal.
RecordId = tuple[str, int]
Steps = dict[str, dict[str, int]]

log_float = Recorder._log_float  # A wrapper would add a tenth to the cost of `add_scalar`.
close_left_open = Run._close_left_open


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


def last_record(run: Run) -> RecordId:
    assert run._writer is not None
    return run._writer.id, run._writer.size


def retract(run: Run, records: Iterable[RecordId]) -> None:
    """Supersedes single calls, for a drop-in whose original lets a later call amend an earlier one."""
    with run._lock:
        run._current_writer().note("retract", records=list(records))


def supersede(
    run: Run, first_steps: Steps, splits: Steps | None = None, *, earlier_jobs_only: bool = False
) -> None:
    """Supersedes scalars and attachments from `first_steps[name][clock]` on, and episodes by `splits`."""
    cuts = {SCALARS: first_steps, EPISODES: splits or {}}
    with run._lock:
        run._protect_result(min((min(steps.values()) for steps in first_steps.values()), default=0))
        writer = run._writer_in_place()
        run._marker.supersede(writer, cuts, before=run._first_writer if earlier_jobs_only else None)


def supersede_points(run: Run, steps: Steps) -> None:
    """Supersedes the scalars and attachments so far at `steps[name][clock]` alone."""
    with run._lock:
        run._marker.supersede(run._writer_in_place(), {}, points=steps)


def take_over(run: Run) -> None:
    """Supersedes all that older jobs record from now on, as `restore` does, and nothing else."""
    with run._lock:
        run._marker.take_over(run._writer_in_place(), run.env_step)
