"""Where jobs run: on this machine, or on a SLURM cluster through submitit."""

from __future__ import annotations

import getpass
import os
import platform
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from rollbook.core.extras import require
from rollbook.launch import runner
from rollbook.launch.attempts import Attempt, Holder
from rollbook.store.liveness import SILENCE_SECONDS

_STOP_SECONDS = 10
_QUEUE_SECONDS = 5
_REQUEUES_AT_THE_LIMIT = 20
# The options that submitit spells without "slurm_".
_GENERAL = ("name", "timeout_min", "mem_gb", "nodes", "cpus_per_task", "gpus_per_node", "tasks_per_node")


class Machine:
    """This machine. It can also tell whether an attempt that was started elsewhere is still going."""

    poll_seconds = 0.02

    def __init__(self, folder: Path, slots: int | None, gpus: Sequence[str] = ()) -> None:
        self.folder, self.slots, self._gpus = folder, slots, gpus
        self._children: dict[Attempt, subprocess.Popen[bytes]] = {}
        self._queue: tuple[float, list[str] | None] = 0, None

    def start(self, command: Sequence[str], attempt: Attempt, beside: Collection[Attempt]) -> None:
        uses = Counter(other.holder.gpu for other in beside)
        gpu = min(self._gpus, key=uses.__getitem__, default=None)
        files = attempt.file("raw"), attempt.file("exit")
        # In a session of its own, the job outlives a launcher that is killed, and can be stopped as a whole.
        self._children[attempt] = child = subprocess.Popen(
            [sys.executable, "-I", "-S", runner.__file__, *files, *command],
            cwd=self.folder,
            env=os.environ | ({} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        attempt.hand_to(Holder.of(child.pid, gpu))

    def is_going(self, attempt: Attempt) -> bool:
        if child := self._children.get(attempt):
            if child.poll() is None:
                return True
            if attempt.exit_code != 0:  # Its workers would hold the GPU, and its run.
                _kill_all(child.pid)
            del self._children[attempt]
            return False
        if attempt.is_closed:
            return False
        holder = attempt.holder
        if holder.slurm_id is not None and (queued := self._queued(attempt.started)) is not None:
            return holder.slurm_id in queued
        if holder.host == platform.node():
            return holder.exists_here()
        silent = holder.slurm_id is None and time.time() - attempt.last_sign > SILENCE_SECONDS
        return attempt.exit_code is None and not silent

    def _queued(self, since: float) -> list[str] | None:
        """Asks squeue, as submitit's own look needs an accounting database. Returns None if it cannot."""
        if self._queue[0] < max(since, time.time() - _QUEUE_SECONDS):
            asked, ids = time.time(), None
            with suppress(OSError, subprocess.SubprocessError):
                command = ["squeue", "--noheader", "--all", "--format=%i", f"--user={getpass.getuser()}"]
                ids = subprocess.run(
                    command, capture_output=True, text=True, check=True, timeout=60
                ).stdout.split()
            self._queue = asked, ids
        return self._queue[1]

    def stop(self) -> list[Attempt]:
        """Ends the jobs that this process started here, with time to save a checkpoint."""
        for child in self._children.values():
            _signal_all(child.pid, signal.SIGTERM)
        deadline = time.monotonic() + _STOP_SECONDS
        for child in self._children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(max(0, deadline - time.monotonic()))
            _kill_all(child.pid)
        return list(self._children)


def _signal_all(leader: int, number: int) -> bool:
    """Returns whether any process of its group is left."""
    with suppress(OSError, psutil.Error):
        if hasattr(os, "killpg"):
            os.killpg(leader, number)
            return True
        for process in psutil.Process(leader).children(recursive=True):
            process.kill()
    return False


def _kill_all(leader: int) -> None:
    deadline = time.monotonic() + 2  # A process that nobody reaps stays in its group.
    while _signal_all(leader, getattr(signal, "SIGKILL", signal.SIGTERM)) and time.monotonic() < deadline:
        time.sleep(0.01)


class Slurm(Machine):
    poll_seconds = 1

    def __init__(self, folder: Path, slots: int | None, options: Mapping[str, Any]) -> None:
        super().__init__(folder, slots)
        self._submitit = require("submitit", "slurm")
        self._options = {
            key if key in _GENERAL or key.startswith("slurm_") else f"slurm_{key}": value
            for key, value in {"name": "rollbook", **options}.items()
        }
        # submitit's own default is five minutes, and it counts with this number when a signal comes.
        if not isinstance(self._options.get("slurm_time", self._options.setdefault("timeout_min", 60)), int):
            raise ValueError("[launch.slurm] takes the time limit in whole minutes, as in timeout_min = 120")
        self._requeues = self._options.pop("slurm_max_num_timeout", _REQUEUES_AT_THE_LIMIT)
        self._executor(folder)  # It checks the options before a job is claimed.

    def _executor(self, folder: Path) -> Any:
        try:
            executor = self._submitit.AutoExecutor(folder, "slurm", slurm_max_num_timeout=self._requeues)
            executor.update_parameters(**self._options)
        except (RuntimeError, NameError, TypeError, AssertionError) as error:
            raise ValueError(f"submitit cannot use SLURM with [launch.slurm]: {error}") from error
        return executor

    def start(self, command: Sequence[str], attempt: Attempt, beside: Collection[Attempt]) -> None:
        paths = map(str, (self.folder, attempt.file("raw"), attempt.file("exit")))
        try:
            job = self._executor(attempt.folder / "submitit").submit(
                runner.Requeueable(), list(command), *paths
            )
        except RuntimeError as error:
            raise ValueError(f"SLURM did not take the job: {error}") from error
        attempt.hand_to(Holder(slurm_id=job.job_id))
