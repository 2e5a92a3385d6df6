"""Small stores to copy, and ways to look at them."""

import time
from pathlib import Path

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
