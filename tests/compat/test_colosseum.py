import io
import math
import time
import uuid
from pathlib import Path

import numpy as np
import psutil
import pytest

import rollbook
from rollbook.compat.colosseum import CSVLogger
from tests.support import python


def logger_in(folder, **options):
    return CSVLogger(str(folder), add_uid=False, **options)


def written(logger):
    return Path(logger.file_path).read_bytes()


def test_loggers_of_a_process_share_a_uuid_under_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    first, second = (Path(CSVLogger("~/out", label).file_path).relative_to(tmp_path) for label in "ab")
    uid = uuid.UUID(first.parts[1])
    assert (first, second) == (Path(f"out/{uid}/logs/a/logs.csv"), Path(f"out/{uid}/logs/b/logs.csv"))


def test_the_file_is_flushed_at_the_first_write_and_then_at_intervals(tmp_path):
    logger, rows = logger_in(tmp_path, flush_every=3), []
    for step in range(7):
        logger.write({"a": step})
        rows.append(written(logger).count(b"\n") - 1)
    assert rows == [1, 1, 1, 4, 4, 4, 7]


def test_time_delta_counts_from_the_last_kept_write(tmp_path, monkeypatch):
    logger = logger_in(tmp_path, time_delta=10)
    for now in (0, 6, 10, 19, 21):
        with monkeypatch.context() as patch:
            patch.setattr(time, "monotonic", lambda now=now: now)
            logger.write({"a": now})
    assert logger.data == {"a": [0, 10, 21]}


def test_late_keys_get_a_column(tmp_path):
    logger = logger_in(tmp_path)
    for row in ({"b": 1, "c": "x" * 200_000}, {"b": 2}, {"b": 3, "a": "NA"}, {"b": 4}):
        logger.write(row)
    assert logger.data["a"][2] == "NA"
    assert math.isnan(logger.data["a"][0])
    assert written(logger) == b"b,c,a\r\n1," + b"x" * 200_000 + b",\r\n2,,\r\n3,,NA\r\n4,,\r\n"


def test_an_open_file_is_continued_widened_and_left_open(tmp_path):
    path = tmp_path / "mine.csv"
    with path.open("a") as file:
        for row in ({"b": 1, "a": 2}, {"b": 3}, {"c": 4}):
            logger = CSVLogger(file, label="unused")
            logger.write(row)
            logger.close()
        file.write("5,6,7\r\n")
        assert logger.file_path == str(path)
        assert logger.data["c"][-2:] == [4, 7]
    assert path.read_bytes() == b"a,b,c\r\n2,1,\r\n,3,\r\n,,4\r\n5,6,7\r\n"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("mode", ["r", "w", "r+", "ab", None])
def test_any_other_mode_is_refused(tmp_path, mode):
    (tmp_path / "f").touch()
    with (
        open(tmp_path / "f", mode) if mode else io.StringIO() as file,
        pytest.raises(ValueError, match="append"),
    ):
        CSVLogger(file)


def test_opening_and_resetting_keep_the_earlier_rows_and_say_where(tmp_path):
    logger = logger_in(tmp_path)
    logger.write({"first": 1})
    logger.close()
    with pytest.warns(rollbook.RollbookWarning, match=r"logs\.csv\.1\.bak"):
        logger = logger_in(tmp_path)
    logger.write({"second": 1})
    logger.write({"second": 2})
    with pytest.warns(rollbook.RollbookWarning, match=r"logs\.csv\.2\.bak"):
        logger.reset()
    assert logger.data == {}
    logger.write({"third": 3})
    assert {path.name: path.read_bytes() for path in (tmp_path / "logs").iterdir()} == {
        "logs.csv.1.bak": b"first\r\n1\r\n",
        "logs.csv.2.bak": b"second\r\n1\r\n2\r\n",
        "logs.csv": b"third\r\n3\r\n",
    }


def test_resetting_an_open_file_keeps_a_copy(tmp_path):
    with (tmp_path / "f.csv").open("a") as file:
        logger = CSVLogger(file)
        logger.write({"a": 1})
        with pytest.warns(rollbook.RollbookWarning):
            logger.reset()
        logger.write({"b": 2})
    assert (written(logger), (tmp_path / "f.csv.1.bak").read_bytes()) == (b"b\r\n2\r\n", b"a\r\n1\r\n")


def test_flush_every_is_checked_before_the_file_is_touched(tmp_path):
    logger = logger_in(tmp_path)
    logger.write({"a": 1})
    with pytest.raises(ValueError, match="flush_every"):
        logger_in(tmp_path, flush_every=0)
    assert written(logger) == b"a\r\n1\r\n"


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning", "error::ResourceWarning")
def test_no_handle_leaks_and_closing_twice_is_harmless(tmp_path):
    logger = logger_in(tmp_path)
    logger.reset()
    logger.write({"a": 1})
    logger.close()
    logger.close()
    assert logger.file_path not in [file.path for file in psutil.Process().open_files()]
    assert logger.data == {"a": [1]}
    with pytest.raises(ValueError, match="closed"):
        logger.write({"a": 2})


class Unprintable:
    def __str__(self):
        raise RuntimeError("no text")


@pytest.mark.parametrize("bad", [Unprintable(), "\ud800"], ids=["object", "surrogate"])
def test_a_bad_value_is_named_and_leaves_no_trace(tmp_path, bad):
    logger = logger_in(tmp_path, time_delta=3600)
    with pytest.raises(ValueError, match="'culprit'"):
        logger.write({"a": 1, "culprit": bad})
    logger.write({"a": 2})
    assert written(logger) == b"a\r\n2\r\n"


def test_arrays_of_any_framework_are_written_as_bare_numbers_in_full(tmp_path):
    import jax.numpy as jnp
    import torch

    logger = logger_in(tmp_path)
    logger.write({"j": jnp.float32(0.1), "n": np.arange(2000), "t": torch.tensor(0.1, requires_grad=True)})
    assert (logger.data["j"], logger.data["t"]) == ([0.1], [0.1])
    assert logger.data["n"][0].strip("[]").split() == [str(number) for number in range(2000)]


def test_a_run_gets_the_rows_that_the_file_skips(tmp_path):
    with rollbook.start(tmp_path / "runs") as run:
        logger = logger_in(tmp_path, time_delta=3600, run=run)
        logger.write({"steps": 100, "regret": np.float32(0.5), "note": "text"})
        logger.write({"steps": 200.0, "regret": 0.1})
        logger.write({"loss": 3})
        with pytest.raises(ValueError, match="'steps'"):
            logger.write({"steps": -1, "regret": 9})
    assert logger.data["steps"] == [100]
    found = rollbook.load(run.path).scalars()[["metric", "clock", "step", "value"]]
    assert sorted(found.to_numpy().tolist()) == [
        ["loss", "write", 2, 3],
        ["regret", "env_step", 100, 0.5],
        ["regret", "env_step", 200, 0.1],
    ]


def test_a_forked_worker_has_a_folder_of_its_own(tmp_path):
    code = """
        import os, sys
        from rollbook.compat.colosseum import CSVLogger
        CSVLogger(sys.argv[1])
        if os.fork():
            os.wait()
        CSVLogger(sys.argv[1], label="a")
    """
    python(code, tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


def test_two_loggers_share_an_open_file_and_its_header(tmp_path):
    with open(tmp_path / "log.csv", "a", newline="") as file:
        first, second = CSVLogger(file), CSVLogger(file)
        first.write({"x": 1})
        second.write({"x": 2, "y": 3})
        first.write({"z": 4})
    assert written(first) == b"x,y,z\r\n1,,\r\n2,3,\r\n,,4\r\n"
