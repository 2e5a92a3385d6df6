"""Jobs that look alike, and commands that tidy up. No result may be skipped, rewritten or half there."""

import contextlib
import io
import os
import signal
import subprocess
import sys
import time
import warnings

import rollbook
from rollbook.cli.app import main
from rollbook.compat import wandb

# How a job that leaves its run open ends, and whether its training was a success.
_ENDINGS = {
    "main(0)": True,
    "sys.exit(main(0))": True,
    "sys.exit(main(1))": False,
    "raise SystemExit(main(1))": False,
    "main(0); sys.exit(2)": False,
    "main(0); 1 / 0": False,
    "main(0); os.kill(os.getpid(), 9)": False,
}
_JOB = """
import os, sys, rollbook
def main(code):
    rollbook.start(sys.argv[1], name=sys.argv[2]).log({"x": 1}, 1)
    return code
"""


def _values(path):
    return rollbook.load(path).scalars("x")["value"].tolist()


def endings(root, rng):
    for number, ending in enumerate(rng.sample(sorted(_ENDINGS), 3)):
        subprocess.run([sys.executable, "-c", _JOB + ending, root, str(number)], capture_output=True)
        with rollbook.start(root, name=str(number), resume=True) as requeued:
            allowed = ("finished", "unknown") if _ENDINGS[ending] else ("failed", "crashed", "unknown")
            assert requeued.previous_status in allowed, ending
        yield "run left open"


def lookalikes(root, rng):
    """Requeues, exclusions and changed settings in any order. Each run keeps its result."""
    results, standing = {}, {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rollbook.RollbookWarning)
        for value in range(20):
            name, lr = rng.choice([None, "a", "b"]), rng.choice([1, 2])
            key = name or lr
            earlier = standing.get(key)
            options = {"algo": name, "name": name, "config": {"lr": lr}, "resume": True}
            with rollbook.start(root, **options) as run:
                assert run.previous_status == (earlier and "finished")
                if not earlier:
                    run.log({"x": value}, 10)
                    results[run.path], standing[key] = value, (run.path, lr)
                elif earlier[1] != lr:
                    with contextlib.suppress(ValueError):
                        run.rewind(0)
                    yield "rewind with other settings"
            if rng.random() < 0.3:
                rollbook.exclude(standing.pop(key)[0], "a bug")
                yield "excluded run"
    assert {path: _values(path) for path in results} == {path: [value] for path, value in results.items()}


def wandb_ids(root, rng):
    """Each job resumes the id from some step while the older ones linger, and others score checkpoints."""

    def job():
        return wandb.init(dir=root, id="x", resume="allow", reinit="create_new")

    expected, jobs = {}, []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rollbook.RollbookWarning)
        for value in range(4):
            first = rng.randint(1, len(expected) + 1)
            expected = {step: old for step, old in expected.items() if step < first}
            jobs.append(job())
            for step in range(first, first + rng.randint(3, 8)):
                jobs[-1].log({"global_step": step, "x": value, "eval/return": value})
                expected[step] = value
                for old in rng.sample(jobs[:-1], len(jobs) // 2):
                    old.log({"global_step": step + 100, "x": -1})
                    yield "call of a job that lingers on a W&B id"
        for one in rng.sample(jobs, len(jobs)):
            one.finish()
        with job() as scoring:
            scoring.log({"global_step": rng.choice(sorted(expected)), "eval/return": 9})
        yield "checkpoint scored again"
    points = rollbook.load(root).scalars()
    assert points.query("metric == 'x'")[["step", "value"]].values.tolist() == list(
        map(list, expected.items())
    )
    assert sorted(points.query("metric == 'eval/return'")["step"]) == list(expected)


def _killed_after(seconds, work):
    if (child := os.fork()) == 0:
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                work()
        finally:
            os._exit(0)
    time.sleep(seconds)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)


def tidying(root, rng):
    """Forks are made, and runs removed, until a kill. Each run is then whole or absent."""
    with rollbook.start(root, name="parent") as run:
        run.log_many({"x": range(50)}, range(50))

    def fork():
        for number in range(20):
            with rollbook.start(root, name=str(number), fork="parent", at=49, git_diff=False) as run:
                for model in range(20):
                    (run.path / f"model-{model}").touch()

    def remove():
        main(["rm", str(root), "--all", "--yes"])

    for work, fault in (fork, "SIGKILL: fork"), (remove, "SIGKILL: rm"):
        _killed_after(rng.uniform(0, 0.6), work)
        for folder in root.glob("[!.]*"):
            assert _values(folder) == list(range(50))
        yield fault
