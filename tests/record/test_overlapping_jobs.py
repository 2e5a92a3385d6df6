"""Several live jobs on one run."""

import os
import pickle
import socket
import subprocess
import sys
from unittest import mock

import pytest

import rollbook
from rollbook.store import flusher
from tests.faults.overlaps import as_rank
from tests.support import python


def job(root, **options):
    return rollbook.start(root, name="a", resume=True, **options)


def points(root):
    return rollbook.load(root).scalars("x")[["step", "value"]].values.tolist()


def info(root):
    return rollbook.load(root).infos()[0]


def test_looking_at_a_finished_run_changes_nothing(tmp_path):
    def files():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.glob("*/*")}

    with job(tmp_path) as run:
        run.update_config({"device": "cpu"})
        run.log({"x": 1}, 1)
    before = files()
    with pytest.raises(KeyError), job(tmp_path, system_metrics=True) as first, job(tmp_path) as second:
        first.update_config({"device": "cpu"})
        assert (first.previous_status, second.previous_status) == ("finished", "finished")
        raise KeyError
    assert files() == before


def test_a_guest_that_adds_to_a_finished_run_makes_its_owner_answer_for_it(tmp_path):
    job(tmp_path).close()
    with pytest.raises(KeyError), job(tmp_path) as run:
        guest = pickle.loads(pickle.dumps(run))
        guest.log({"x": 1}, 1)
        guest.close()
        raise KeyError
    assert (info(tmp_path).status, points(tmp_path)) == ("failed", [[1, 1]])


@pytest.mark.parametrize("go_back", [lambda run: run.restore(), lambda run: run.rewind(1)])
def test_a_requeued_job_takes_over_from_one_that_lingers(tmp_path, go_back):
    old = job(tmp_path)
    old.log({"x": 0}, 1)
    old.checkpoint(1)
    old.log({"x": 0}, 2)
    with job(tmp_path) as new:
        go_back(new)
        new.log({"x": 1}, 2)
        old.log({"x": 0}, 3)
        flusher.tend(heartbeat=True)
        with pytest.warns(rollbook.RollbookWarning, match="newer job has taken over"):
            old.log({"x": 0}, 4)
        old.checkpoint(4)
        old.rewind(0)
        old.close(failed=True)
        assert (old.superseded, new.superseded, info(tmp_path).status) == (True, False, "running")
    assert points(tmp_path) == [[1, 0], [2, 1]]
    assert (info(tmp_path).status, info(tmp_path).last_step) == ("finished", 2)
    with job(tmp_path) as run:
        assert run.restore().step == 1


def test_the_newer_job_wins_whichever_restores_first(tmp_path):
    with job(tmp_path) as old, job(tmp_path) as new:
        new.restore()
        new.log({"x": 1}, 1)
        with pytest.warns(rollbook.RollbookWarning, match="newer job"):
            old.restore()
        old.log({"x": 0}, 1)
    assert points(tmp_path) == [[1, 1]]


def test_a_run_that_ended_just_before_the_restore_is_running_again(tmp_path):
    old, new = job(tmp_path), job(tmp_path)
    old.close()
    new.restore()
    assert info(tmp_path).status == "running"
    new.close(failed=True)
    assert info(tmp_path).status == "failed"


def test_actors_count_whenever_they_started_and_do_not_end_the_run(tmp_path):
    early, learner, late = job(tmp_path), job(tmp_path), job(tmp_path)
    learner.restore()
    for step, run in enumerate([early, learner, late]):
        run.log({"x": 1}, step)
    early.close()
    assert info(tmp_path).status == "running"
    learner.close(error=ValueError("diverged"))
    late.close()
    assert len(points(tmp_path)) == 3
    assert (info(tmp_path).status, info(tmp_path).error) == ("failed", "ValueError: diverged")


def test_the_successor_of_a_job_that_died_on_another_host_ends_the_run(tmp_path):
    code = """
        import os, sys, rollbook, rollbook.store.liveness
        rollbook.store.liveness._process_space = lambda: "another host"
        rollbook.start(sys.argv[1], name="a").log({"x": 1}, 1)
        os._exit(0)
    """
    python(code, tmp_path)
    (notes,) = tmp_path.rglob("*.notes")
    with job(tmp_path) as run:
        run.log({"x": 2}, 2)
        os.utime(notes, (0, notes.stat().st_mtime - 120))
    assert info(tmp_path).status == "finished"


def test_ranks_that_all_log_keep_each_others_points(tmp_path):
    runs = []
    for rank in (1, 0):
        with as_rank(rank, ranks=2):
            runs.append(run := job(tmp_path))
        run.restore()
        run.log_many({"x": [rank, rank]}, [1, 2])
    runs[0].rewind(1)
    runs[0].log({"x": 5}, 2)
    runs[1].log({"x": 0}, 3)
    runs[1].rewind(1)
    runs[0].close(failed=True)
    runs[1].close()
    assert sorted(points(tmp_path)) == [[1, 0], [1, 1], [2, 5]]
    assert info(tmp_path).status == "failed"


# The manual's pattern for resuming. The ranks keep no common pace,
# and the last starts when rank 0 is halfway.
TRAINING = """
import os, sys, time, pathlib, rollbook
root, dies = pathlib.Path(sys.argv[1]), os.environ["TORCHELASTIC_RESTART_COUNT"] == "0"
rank, attempt = int(os.environ["RANK"]), int(not dies)

def wait_for(*names):
    deadline = time.monotonic() + 120
    while not all((root / f"{name}-{attempt}").exists() for name in names):
        assert time.monotonic() < deadline
        time.sleep(0.02)

if rank == 3:
    wait_for("halfway")
with rollbook.start(root / "runs", algo="ppo", env="Pong", seed=0, resume=True) as run:
    if run.previous_status != "finished":
        checkpoint = run.restore()
        for step in range(checkpoint.step + 1 if checkpoint else 1, 21):
            if rank == 0:
                run.log({"x": attempt}, step)
            if step % 5 == 0:
                run.checkpoint(step)
            if rank == 0 and step == 12:
                (root / f"halfway-{attempt}").touch()
                wait_for(1, 2, 3)
                (root / f"status-{attempt}").write_text((run.path / "run.json").read_text())
                if dies:
                    os._exit(1)
(root / f"{rank}-{attempt}").touch()
"""


def test_four_ranks_of_torchrun_with_a_restart(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (tmp_path / "train.py").write_text(TRAINING)
    flags = ["--nproc-per-node=4", "--max-restarts=1", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, "-m", "torch.distributed.run", *flags, "--local-addr=127.0.0.1"]
    done = subprocess.run(
        [*command, "train.py", tmp_path], cwd=tmp_path, capture_output=True, text=True, timeout=280
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert "newer job" not in done.stderr
    assert all('"status": "running"' in (tmp_path / f"status-{attempt}").read_text() for attempt in (0, 1))
    assert points(tmp_path / "runs") == [[step, int(step > 10)] for step in range(1, 21)]
    assert [one.status for one in rollbook.load(tmp_path / "runs").infos()] == ["finished"]


@pytest.mark.parametrize("launcher", ["srun", "spawn"])
def test_ranks_without_a_rank_variable(tmp_path, monkeypatch, launcher):
    runs = []
    for rank in (0, 1):
        if launcher == "srun":
            monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
            monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
            monkeypatch.setenv("SLURM_PROCID", str(rank))
        else:
            answers = {"is_available": True, "is_initialized": True, "get_rank": rank, "get_world_size": 2}
            group = mock.Mock(**{f"{name}.return_value": value for name, value in answers.items()})
            monkeypatch.setitem(sys.modules, "torch.distributed", group)
        runs.append(job(tmp_path))
        runs[-1].restore()
        runs[0].log({"x": 1}, rank)
    monkeypatch.undo()
    runs[1].close()
    assert info(tmp_path).status == "running"
    runs[0].close()
    assert (points(tmp_path), info(tmp_path).status) == ([[0, 1], [1, 1]], "finished")
