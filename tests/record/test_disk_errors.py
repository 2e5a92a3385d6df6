import errno
import os

import pytest

import rollbook
from rollbook.store import flusher
from tests.support import python


def steps(run):
    return rollbook.load(run.path).scalars()["step"].tolist()


def test_a_disk_that_fills_and_then_has_room(tmp_path):
    # The kernel's own limit on file size gives a real short write, and then real errors.
    code = """
        import itertools, resource, signal, sys, rollbook
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        run = rollbook.start(sys.argv[1], name="a")
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_001, -1))
        try:
            for step in itertools.count():
                run.log({"x": step}, step)
        except OSError as error:
            assert str(run.path) in str(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, -1))
        for _ in range(20):
            try:
                run.log({"x": -1}, step)
                sys.exit("no error")
            except OSError as error:
                assert str(run.path) in str(error)
        assert len(list(run.path.iterdir())) == 3
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        run.log({"x": step}, step)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, -1))
        print(step)
    """
    last = int(python(code, tmp_path))
    assert last > 500
    with rollbook.start(tmp_path, name="a", resume=True) as run:
        run.log({"x": last + 1}, last + 1)
    assert rollbook.load(tmp_path).scalars()["value"].tolist() == list(range(last + 2))


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE])
@pytest.mark.parametrize("written", [0, 3, 20])
def test_one_failed_write_is_told_and_costs_nothing_else(tmp_path, monkeypatch, number, written):
    real = os.write

    def fail(descriptor, data):
        real(descriptor, data[:written])
        raise OSError(number, os.strerror(number))

    with rollbook.start(tmp_path) as run:
        run.log({"x": 0}, 0)
        with monkeypatch.context() as patch, pytest.raises(OSError, match=run.id) as caught:
            patch.setattr(os, "write", fail)
            run.log({"x": 1}, 1)
        assert caught.value.errno == number
        run.log({"x": 2}, 2)
    assert steps(run) == [0, 2]


def test_a_failure_in_the_background_reaches_the_next_call(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.EIO, "Input/output error")

    with rollbook.start(tmp_path) as run:
        run.log({"x": 0}, 0)
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fail)
            flusher.tend(heartbeat=True)
        with pytest.raises(OSError, match="Input/output error"):
            run.log({"x": 1}, 1)
        run.log({"x": 2}, 2)
    assert steps(run) == [0, 2]


def test_no_room_to_seal_leaves_a_whole_run(tmp_path, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("rollbook.store.format.segments.write", fail)
    with pytest.warns(rollbook.RollbookWarning, match="unsealed"), rollbook.start(tmp_path) as run:
        run.log({"x": 0}, 0)
    assert steps(run) == [0]
    assert rollbook.load(tmp_path).infos()[0].status == "finished"


@pytest.mark.parametrize("failing", ["fsync", "write"])
def test_a_start_on_a_full_disk_leaves_its_name_free(tmp_path, monkeypatch, failing):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("rollbook.record.provenance.gather", dict)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, failing, fail)
        rollbook.start(tmp_path, name="a")
    rollbook.start(tmp_path, name="a").close()
    assert len(rollbook.load(tmp_path)) == 1


def test_a_large_call_goes_on_after_a_short_write(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "writev", lambda descriptor, parts: os.write(descriptor, b"".join(parts)[:1001]))
    with rollbook.start(tmp_path) as run:
        run.log_many({"x": range(100_000)}, range(100_000))
    assert steps(run) == list(range(100_000))
