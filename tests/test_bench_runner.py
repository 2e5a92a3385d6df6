import pytest

from benchmarks.runner import Caps, run_topics
from tests.support import PROJECT

TOPIC = """
import os, pathlib, time
from benchmarks.harness import Result

def measure(scratch):
    with open(os.environ["CALLS"], "a") as calls:
        calls.write(__name__ + " ")
    yield Result("First row of " + __name__, "", 1.0)
    {then}
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{PROJECT}")
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))

    def run(caps=None, **topics):
        for name, then in topics.items():
            (tmp_path / f"{name}.py").write_text(TOPIC.format(then=then))
        return run_topics(list(topics), tmp_path / "results", [tmp_path], caps)

    return run


def test_an_interrupted_run_goes_on_and_a_whole_one_starts_afresh(run, tmp_path, capfd):
    topics = {"sound": "pass", "flaky": f"assert os.path.exists('{tmp_path}/mended')"}
    assert run(**topics) == ["flaky"]
    (tmp_path / "mended").touch()
    capfd.readouterr()
    assert run(**topics) == []
    assert "First row of sound" in capfd.readouterr().out
    assert (tmp_path / "calls").read_text().split() == ["sound", "flaky", "flaky"]
    run(**topics)
    assert (tmp_path / "calls").read_text().split()[3:] == ["sound", "flaky"]


def test_a_topic_past_its_cap_is_stopped_and_keeps_its_rows(run, tmp_path, capfd):
    assert run(Caps(memory_bytes=1e8), greedy="held = b'1' * 2 * 10**8; time.sleep(60)") == ["greedy"]
    assert "more than 0.1 GB of memory" in capfd.readouterr().out
    (kept,) = tmp_path.glob("results/*/greedy.partial")
    assert "First row of greedy" in kept.read_text()
