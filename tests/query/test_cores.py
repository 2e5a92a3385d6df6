"""Helper processes, with the same answers and findings as without them."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest
from pandas.testing import assert_frame_equal

import rollbook
from rollbook.query import cores
from tests.support import collected


@pytest.fixture
def eager(monkeypatch):
    """Helpers start after the second job, and are used without a wait for them to be ready."""
    monkeypatch.setenv("ROLLBOOK_WORKERS", "2")
    monkeypatch.setenv("ROLLBOOK_CACHE", "off")
    monkeypatch.setattr(cores, "_SECONDS_PER_PROCESS", 1e-9)
    monkeypatch.setattr(cores, "_BATCH_SECONDS", 0)
    monkeypatch.setattr(cores._Helpers, "are_ready", lambda self: not self._has_failed)


@pytest.fixture(scope="module", autouse=True)
def _no_helper_stays():
    yield
    cores.stop()


def _each(work, batch):
    return list(map(work, batch))


def spread(work, jobs=range(12)):
    return list(cores.on_all_cores(lambda batch: partial(_each, work, batch), jobs))


def _where(job):
    return job, os.getpid()


def _dies_elsewhere(caller, job):
    return job if os.getpid() == caller else os._exit(1)


def _fails_late(job):
    return 1 / (job - 2)


def test_results_keep_their_order_and_errors_are_the_callers(eager):
    jobs, processes = zip(*spread(_where), strict=True)
    assert jobs == tuple(range(12))
    assert len(set(processes)) == 2
    with pytest.raises(ZeroDivisionError):
        spread(_fails_late)


def test_answers_and_findings_are_those_of_one_process(tmp_path, record, eager, monkeypatch):
    runs = [record([seed, 2 * seed, 5], seed=seed) for seed in range(8)]
    for run in runs[1:]:
        (run.path / "000002-0a0b0c0d.remark").write_text("{")
    next(runs[2].path.glob("*.parquet")).write_bytes(b"PAR1")

    def answers():
        with collected() as found:
            queries = ("scores", "x"), ("curves", "x"), ("sql", "from scalars where metric = 'x'")
            return [getattr(rollbook.load(tmp_path), name)(text) for name, text in queries], found

    results = []
    real = cores._Helpers.result
    monkeypatch.setattr(cores._Helpers, "result", lambda *own: results.append(real(*own)) or results[-1])
    frames, found = answers()
    assert len(results) >= 3 and all(results)
    monkeypatch.setenv("ROLLBOOK_WORKERS", "1")
    expected, expected_findings = answers()
    assert found == expected_findings
    for frame, other in zip(frames, expected, strict=True):
        assert_frame_equal(frame, other, check_exact=True)


def test_damage_is_reported_to_each_question_that_a_helper_answers(tmp_path, eager):
    for seed in range(8):
        for step in (1, 2):
            with rollbook.start(tmp_path, name=f"seed{seed}", seed=seed, resume=True) as run:
                run.log({"x": step}, step)
        max(run.path.glob("*.parquet")).write_bytes(b"PAR1")
    runs = rollbook.load(tmp_path)
    for how in ("final", "last", "auc"):
        with collected() as found:
            runs.scores("x", how=how)
        assert len({one.runs for one in found if one.code == "unreadable"}) == 8


def test_the_caller_does_what_helpers_cannot(eager):
    assert spread(partial(_dies_elsewhere, os.getpid())) == list(range(12))
    assert spread(lambda job, lock=threading.Lock(): job) == list(range(12))  # noqa: B008


def test_short_work_starts_no_helper(monkeypatch):
    monkeypatch.setenv("ROLLBOOK_WORKERS", "2")
    monkeypatch.setattr(time, "perf_counter", time.process_time)
    cores.stop()
    spread(_where)
    assert cores._current is None


def test_a_wrong_number_of_workers_is_refused(monkeypatch):
    monkeypatch.setenv("ROLLBOOK_WORKERS", "all")
    with pytest.raises(ValueError, match="ROLLBOOK_WORKERS must be a number"):
        cores.most_processes()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_script_with_no_guard_that_forks(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("""
import multiprocessing, os, sys, warnings
warnings.filterwarnings('ignore', '.*use of fork')
from functools import partial
from rollbook.query import cores
os.environ["ROLLBOOK_WORKERS"] = "2"
cores._SECONDS_PER_PROCESS, cores._BATCH_SECONDS = 1e-9, 0
cores._Helpers.are_ready = lambda self: not self._has_failed
def processes(_=None):
    return len(set(cores.on_all_cores(lambda batch: partial(eval, "[__import__('os').getpid()]"), range(9))))
print(processes(), flush=True)
if not os.fork():
    print(processes(), flush=True)
    sys.exit()
assert os.wait()[1] == 0
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map(processes, [0]), flush=True)
print(processes())
""")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert (done.stdout.split(), done.stderr) == (["2", "2", "1", "2"], "")


def test_helpers_end_with_a_caller_that_is_killed():
    script = """
import os
from functools import partial
from rollbook.query import cores
os.environ["ROLLBOOK_WORKERS"] = "2"
cores._SECONDS_PER_PROCESS, cores._BATCH_SECONDS, cores._IDLE_SECONDS = 1e-9, 0, 600
cores._Helpers.are_ready = lambda self: not self._has_failed
found = set(cores.on_all_cores(lambda batch: partial(eval, "[__import__('os').getpid()]"), range(9)))
print(*found - {os.getpid()}, flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as caller:
        helper = psutil.Process(int(caller.stdout.readline()))
        caller.kill()
    deadline = time.monotonic() + 30
    with suppress(psutil.NoSuchProcess):
        while helper.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                helper.kill()
                pytest.fail("the helper outlived its caller")
            time.sleep(0.1)
