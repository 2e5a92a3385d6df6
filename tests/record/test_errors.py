"""A run that ended by an error is never finished, and says what it was."""

import subprocess
import sys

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


HEAD = """
import os, sys, rollbook
def begin(name="a", **options):
    run = rollbook.start("runs", name=name, **options)
    run.log({"x": 1}, 1)
    return run
def job(name):
    begin(name)
    if name == "bad":
        raise RuntimeError("out of memory")
"""
SEES_EXITS = sys.version_info >= (3, 12)


def statuses(folder, script, *command, status=None):
    (folder / "job.py").write_text(HEAD + script)
    done = subprocess.run([sys.executable, *(command or ["job.py"])], cwd=folder, capture_output=True)
    assert status in (None, done.returncode), done.stderr
    return {info.id: info.status for info in rollbook.load(folder / "runs").infos()}


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize(
    "script",
    [
        "sys.exit(main())",
        "raise SystemExit(main())",
        "from sys import exit; code = main(); exit(code)",
        "from absl import app; app.run(main)",
        "try: main(); sys.exit(0)\nexcept SystemExit: pass\nraise SystemExit(CODE)",
    ],
)
def test_an_exit_code_is_seen_or_not_guessed(tmp_path, script, code):
    if "absl" in script:
        pytest.importorskip("absl")
    found = statuses(tmp_path, f"CODE = {code}\ndef main(*_): begin(); return CODE\n{script}", status=code)
    is_seen = SEES_EXITS or "raise" not in script
    assert found == {"a": ["finished", "failed"][code] if is_seen else "unknown"}
    with rollbook.start(tmp_path / "runs", name="a", resume=True) as requeued:
        assert requeued.previous_status == found["a"]


@pytest.mark.parametrize("command", [["job.py"], ["-m", "job"]])
def test_a_script_that_simply_ends_has_finished(tmp_path, command):
    assert statuses(tmp_path, "job('a'); job('b')", *command, status=0) == {"a": "finished", "b": "finished"}


@pytest.mark.parametrize(
    "attempt",
    [
        "try: job(name)\n    except Exception: pass",
        "try: job(name)\n    except Exception as error: logging.exception(error)",
        "with contextlib.suppress(RuntimeError): job(name)",
    ],
)
def test_a_loop_that_catches_the_error_of_one_job(tmp_path, attempt):
    script = f"import contextlib, logging\nfor name in 'first', 'bad', 'last':\n    {attempt}"
    expected = {"first": "finished", "bad": "failed" if SEES_EXITS else "unknown", "last": "finished"}
    assert statuses(tmp_path, script, status=0) == expected


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_worker_that_raises(tmp_path, method):
    script = f"""
if __name__ == "__main__":
    import multiprocessing
    for name in "bad", "good":
        worker = multiprocessing.get_context("{method}").Process(target=job, args=[name])
        worker.start()
        worker.join()
"""
    assert statuses(tmp_path, script, status=0) == {"bad": "failed", "good": "finished"}


@pytest.mark.parametrize("pool", ["ThreadPoolExecutor", "ProcessPoolExecutor"])
def test_a_pool_that_swallows_the_error(tmp_path, pool):
    script = f"""
if __name__ == "__main__":
    from concurrent.futures import {pool}
    with {pool}(1) as pool:
        pool.submit(job, "bad"), pool.submit(job, "good")
"""
    expected = ("failed", "finished") if SEES_EXITS else ("unknown", "unknown")
    assert statuses(tmp_path, script, status=0) == dict(zip(["bad", "good"], expected, strict=True))


@pytest.mark.parametrize("order", ["bad,good", "good,bad"])
def test_the_healthy_job_of_a_hydra_multirun_is_not_blamed(tmp_path, order):
    pytest.importorskip("hydra")
    script = """
import argparse, hydra
argparse.ArgumentParser._check_help = lambda *_: None  # Hydra 1.3 fails this check of Python 3.14.
hydra.main(version_base=None)(lambda config: job(config.name))()
"""
    found = statuses(tmp_path, script, "job.py", "-m", f"+name={order}", status=1)
    assert found == {"bad": "failed", "good": "unknown"}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("for name in 'ab': begin(name)\n1 / 0", {"a": "unknown", "b": "failed"}),
        (
            "import atexit\nfor n in 'ab': atexit.register(begin(n).close)\n1 / 0",
            {"a": "unknown", "b": "failed"},
        ),
        ("for name in 'a', None: (lambda: begin(name.lower()))()", {"a": "unknown"}),
    ],
)
def test_earlier_jobs_of_a_loop_are_not_blamed(tmp_path, script, expected):
    assert statuses(tmp_path, script, status=1) == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["begin(); 1 / 0"], "failed"),
        (["run = begin()", "run.log({'x': 2}, 2); 1 / 0", "print(1)"], "failed"),
        (["run = begin()", "run.log({'x': 2}, 2); 1 / 0", "run.close()"], "failed"),
        (["run = begin()", "run.log({'x': 2}, 2); 1 / 0", "run.log({'x': 3}, 3)"], "finished"),
        (["run = begin()", "run.log({'x': 2}, 2)", "pritn(1)"], "finished"),
        (
            [
                "import time, rollbook.record.system as system; system.INTERVAL_SECONDS = 0.01",
                "begin(system_metrics=True)",
                "time.sleep(0.2); pritn(1)",
            ],
            "finished",
        ),
    ],
)
def test_the_last_cell_that_recorded_decides(tmp_path, cells, expected):
    pytest.importorskip("IPython")
    script = f"""
os.environ["IPYTHONDIR"] = "ipython"
from IPython import InteractiveShell
shell = InteractiveShell.instance(user_ns={{"begin": begin}})
for cell in {cells!r}:
    shell.run_cell(cell)
sys.exit(0)
"""
    assert statuses(tmp_path, script, status=0) == {"a": expected}


@pytest.mark.parametrize(
    ("script", "expected"), [("1 / 0", "failed"), ("sys.exit(1)", "failed"), ("", "finished")]
)
def test_a_script_under_ipython(tmp_path, monkeypatch, script, expected):
    pytest.importorskip("IPython")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    command = "-c", "import sys, IPython; sys.exit(IPython.start_ipython())", "job.py"
    assert statuses(tmp_path, f"begin()\n{script}", *command) == {"a": expected}


def test_watching_a_function_does_not_keep_its_model(tmp_path):
    script = """
import gc, weakref
class Model: ...
def train():
    model = Model()
    begin()
    return weakref.ref(model)
begin('warm').close()  # A library may keep the error of an import, and its frames.
model = train()
gc.collect()
assert model() is None
"""
    assert statuses(tmp_path, script, status=0)["a"] == "finished"


def test_the_traceback_is_kept_without_secrets(tmp_path):
    statuses(tmp_path, "def learn(): raise OSError('https://me:hunter2secret@hub.example')\nbegin(); learn()")
    (run,) = rollbook.load(tmp_path / "runs").members
    assert "in learn" in run.details().traceback
    assert not any(b"hunter2secret" in path.read_bytes() for path in (tmp_path / "runs/a").iterdir())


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
