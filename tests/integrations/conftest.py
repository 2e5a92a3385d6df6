import pytest

import rollbook


@pytest.fixture
def run(tmp_path):
    with rollbook.start(tmp_path / "runs") as run:
        yield run


@pytest.fixture
def episodes(run):
    """Reads back the episodes of `run`."""
    return lambda split=None: rollbook.load(run.path).episodes(split)
