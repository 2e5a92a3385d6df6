"""The example array job, given the variables and signals that SLURM gives it."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import rollbook
from tests.cluster.stores import wait_for
from tests.support import PROJECT, needs


@pytest.fixture
def submit(tmp_path):
    needs(shutil.which("bash"), "bash is absent")
    pytest.importorskip("gymnasium")
    scontrol = tmp_path / "scontrol"
    scontrol.write_text('#!/bin/sh\necho "$@" > "$0.asked"\n')
    scontrol.chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = os.environ | {"PATH": path, "SLURM_ARRAY_JOB_ID": "41", "SLURM_ARRAY_TASK_ID": "7"}
    jobs = []

    def start(root):
        options = ["--root", root, "--steps", "60000", "--save-every", "3000"]
        command = ["bash", "examples/slurm_array.sh", *options]
        jobs.append(subprocess.Popen(command, cwd=PROJECT, env=variables, start_new_session=True))
        return jobs[-1]

    yield start
    for job in jobs:
        if job.poll() is None:
            os.killpg(job.pid, signal.SIGKILL)


def test_a_task_that_is_pre_empted_twice_gives_the_curve_of_one_that_never_was(tmp_path, submit):
    calm, rough = tmp_path / "calm", tmp_path / "rough"

    def reached():
        return max((info.last_step or 0 for info in rollbook.load(rough).infos()), default=0)

    rough.mkdir()
    job = submit(rough)
    wait_for(lambda: reached() > 4000)
    os.killpg(job.pid, signal.SIGKILL)
    job.wait()

    stopped_at = reached()
    job = submit(rough)
    wait_for(lambda: reached() > stopped_at + 1000)
    job.send_signal(signal.SIGUSR1)
    asked = tmp_path / "scontrol.asked"
    wait_for(lambda: asked.exists() and asked.read_text() == "requeue 41_7\n")
    os.killpg(job.pid, signal.SIGTERM)
    job.wait()
    assert reached() < 60_000

    assert [submit(root).wait(200) for root in (rough, rough, calm)] == [0, 0, 0]
    columns = ["seed", "step", "return", "length"]
    runs = rollbook.load(rough)
    assert runs.episodes()[columns].equals(rollbook.load(calm).episodes()[columns])
    (info,) = runs.infos()
    assert (info.status, info.seeds, info.config["lr"]) == ("finished", (2,), 0.5)
