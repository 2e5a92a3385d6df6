"""A run that ended by an error is never finished, and says what it was."""

import pytest

import rollbook
from tests.support import python


def ending(root):
    (info,) = rollbook.load(root).infos()
    return info.status, info.error


@pytest.mark.parametrize(
    ("script", "status", "error"),
    [
        ("begin(); 1 / 0", 1, "ZeroDivisionError: division by zero"),
        ("atexit.register(begin().close); {}[1]", 1, "KeyError: 1"),
        ("begin()\ntry: {}[1]\nexcept KeyError: sys.exit(1)", 1, "KeyError: 1\nSystemExit: 1"),
        ("begin(); sys.exit(3)", 3, "SystemExit: 3"),
        ("begin()\ntry: exit('no GPU')\nfinally: pass", 1, "SystemExit: no GPU"),
        ("begin()\ntry: sys.exit(3)\nexcept SystemExit: pass", 0, None),
        ("threading.Thread(target=lambda: (begin(), {}[2])).start()", 0, "KeyError: 2"),
        ("begin(); threading.Thread(target=lambda: {}[2]).start(); sys.exit()", 0, None),
    ],
)
def test_a_script_without_with(tmp_path, script, status, error):
    head = "import atexit, sys, threading, rollbook\nbegin = lambda: rollbook.start(sys.argv[1])\n"
    python(head + script, tmp_path, status=status, cwd=tmp_path)
    assert ending(tmp_path) == ("failed" if error else "finished", error)


def test_close_in_a_finally_block_and_a_later_success(tmp_path):
    run = rollbook.start(tmp_path, name="a")
    with pytest.raises(ValueError):
        try:
            raise ValueError("refused https://me:hunter2secret@hub.example/m " + "x" * 5000)
        finally:
            run.close()
    status, error = ending(tmp_path)
    assert (status, len(error)) == ("failed", 2000)
    assert error.startswith("ValueError: refused") and "hunter2secret" not in error
    rollbook.start(tmp_path, name="a", resume=True).close()
    assert ending(tmp_path) == ("finished", None)


def test_an_error_that_is_not_the_runs_does_not_fail_it(tmp_path):
    stopped_on_purpose = rollbook.start(tmp_path / "stopped")
    try:
        raise MemoryError
    except MemoryError:
        rollbook.start(tmp_path / "retry").close()
        stopped_on_purpose.close(failed=False)
    assert ending(tmp_path / "retry") == ending(tmp_path / "stopped") == ("finished", None)


def test_the_end_of_a_loop_is_no_error(tmp_path):
    def training():
        run = rollbook.start(tmp_path / "generator")
        try:
            yield
        finally:
            run.close()

    next(steps := training())
    steps.close()
    run = rollbook.start(tmp_path / "batches")
    try:
        next(iter([]))
    except StopIteration:
        run.close()
    assert ending(tmp_path / "generator") == ending(tmp_path / "batches") == ("finished", None)
