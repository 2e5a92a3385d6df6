import os

import pytest

import rollbook

# Compiling Tianshou's return estimates takes each process far longer than these trainings do.
os.environ.setdefault("NUMBA_DISABLE_JIT", "1")


@pytest.fixture
def run(tmp_path):
    with rollbook.start(tmp_path / "runs") as run:
        yield run


@pytest.fixture
def episodes(run):
    """Reads back the episodes of `run`."""
    return lambda split=None: rollbook.load(run.path).episodes(split)
