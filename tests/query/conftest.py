import pytest

import rollbook


@pytest.fixture
def record(tmp_path):
    """record(values, steps, **labels) stores one run with the metric "x"."""

    def record(values, steps=None, **labels):
        with rollbook.start(tmp_path, **{"algo": "a", "env": "e", **labels}) as run:
            run.log_many({"x": values}, range(1, len(values) + 1) if steps is None else steps)
        return run

    return record
