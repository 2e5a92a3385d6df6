"""Small stores to copy, and ways to look at them."""

import itertools
import time
from pathlib import Path

import numpy as np

import rollbook
from tests.support import python


def log(run, steps, value=1.0):
    for step in steps:
        run.log({"x": value}, step)


def finished(root, name, steps=range(3), value=1.0, **labels):
    with rollbook.start(root, name=name, **labels) as run:
        log(run, steps, value)
    return run.path


def killed(root, name, code):
    """Runs `code` on the run `run` in a process that then dies."""
    start = f"import os, sys, rollbook\nrun = rollbook.start(sys.argv[1], name={name!r}, resume=True)\n"
    python(f"{start}{code}\nos._exit(9)", root, status=9)


def points(path):
    """The steps and values of x in view."""
    frame = rollbook.load(path).scalars()
    return sorted(zip(frame["step"], frame["value"], strict=True))


def ones(steps, value=1.0):
    return [(step, value) for step in steps]


def info(path):
    (only,) = rollbook.load(path).infos()
    return only


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.05)


def sweep(root, seeds):
    """Two algos on one env, with noise in x and in the evaluation returns."""
    noise, steps = np.random.default_rng(0), np.arange(0, 1000, 10)
    for algo, seed in itertools.product(("dqn", "ppo"), range(seeds)):
        with rollbook.start(root, name=f"{algo}{seed}", algo=algo, env="Pong", seed=seed) as run:
            run.log_many({"x": noise.normal(size=100)}, steps)
            run.log_episodes(noise.normal(size=100), None, steps, split="eval")
