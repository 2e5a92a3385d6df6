"""Runs the examples, kills them, and reads what is not a number back from a run."""

import runpy
import signal

from rollbook.store import attachments
from rollbook.store.format.metadata_log import NoteBook
from rollbook.store.io.local import LocalFolder
from tests.support import PROJECT, python

EXAMPLES = PROJECT / "examples"

# Runs a script as `python script.py ...` does, with SIGKILL after the first episode past a step.
_DOOMED = """
    import os, runpy, signal, sys, rollbook

    kill_at, sys.argv = int(sys.argv[1]), sys.argv[2:]
    log_episodes = rollbook.Run.log_episodes

    def log_and_die(run, *arguments, **options):
        log_episodes(run, *arguments, **options)
        if run.env_step >= kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    rollbook.Run.log_episodes = log_and_die
    runpy.run_path(sys.argv[0], run_name="__main__")
"""


def kill_example(name, step, *arguments, **options):
    python(_DOOMED, step, EXAMPLES / f"{name}.py", *arguments, status=-signal.SIGKILL, **options)


def kill_example_at_log(name, step, *arguments):
    """For those that record no episodes: the kill comes after the first `log` at or past a step."""
    code = _DOOMED.replace("log_episodes", "log").replace("run.env_step", "arguments[1]")
    python(code, step, EXAMPLES / f"{name}.py", *arguments, status=-signal.SIGKILL)


def example(name):
    """An example's names, in this process, where its framework is already imported."""
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def assert_one_curve(runs, *, checkpoint, steps, envs):
    """Episodes account for every step but those that the kill and the end cut off, and for none twice."""
    assert set(runs.runs()["status"]) == {"finished"}
    assert runs.runs()["run"].nunique() == 1
    everything = runs.episodes("train", superseded=True)
    assert everything["step"][everything["superseded"]].min() > checkpoint
    for _, episodes in runs.episodes("train").groupby("seed"):
        before = episodes["step"] <= checkpoint
        for stretch, span in (episodes[before], checkpoint), (episodes[~before], steps - checkpoint):
            assert max(0, span - envs * 2 * episodes["length"].max()) < stretch["length"].sum() <= span


def attached(run):
    return NoteBook(LocalFolder(run.path), with_attachments=True).catch_up().of_type(attachments.NOTE)
