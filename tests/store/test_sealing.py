import os
import signal

import duckdb
import numpy as np
import pandas as pd
import polars
import pytest

import rollbook
from rollbook.store.format import journal
from rollbook.store.sealing import seal_run
from tests.support import cli, python

KILLED = """
    import os, sys, rollbook, rollbook.store.liveness
    if sys.argv[2] == "elsewhere":
        rollbook.store.liveness._process_space = lambda: "another host"
    run = rollbook.start(sys.argv[1], name="a")
    for step in range(500):
        run.log({"x": step}, step)
    os.kill(os.getpid(), 9)
"""


def values(root):
    return rollbook.load(root).scalars()["value"].tolist()


def test_other_tools_open_the_parquet(tmp_path):
    with rollbook.start(tmp_path, seeds=[4, 9]) as run:
        run.log({"loss": [0.5, np.nan]}, 7)
        run.log_episodes([1, 2], None, 8, success=[0, 1])
    scalars, episodes = (str(next(run.path.glob(f"*.{table}.parquet"))) for table in ("scalars", "episodes"))
    columns = ["metric", "seed", "step", "value"]
    expected = "[('loss', 4, 7, 0.5), ('loss', 9, 7, nan)]"
    assert str(list(pd.read_parquet(scalars)[columns].itertuples(index=False, name=None))) == expected
    assert str(polars.read_parquet(scalars)[columns].rows()) == expected
    assert str(duckdb.read_parquet(scalars).select(*columns).fetchall()) == expected
    assert polars.read_parquet(episodes)["seed", "return", "success"].rows() == [(4, 1, 0), (9, 2, 1)]


def test_readers_never_write(tmp_path):
    python(KILLED, tmp_path, "here", status=-signal.SIGKILL)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    for command in (["ls"], ["show"], ["table", "-m", "x"], ["check"]):
        assert cli(*command, tmp_path).status == 0
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_check_seals_a_dead_writer_and_leaves_a_live_one(tmp_path):
    python(KILLED, tmp_path, "here", status=-signal.SIGKILL)
    with rollbook.start(tmp_path, name="live") as run:
        run.log({"x": 500}, 500)
        assert "a: sealed 1" in cli("check", tmp_path, "--assume-dead").out
        run.log({"x": 501}, 501)
        assert [path.parent.name for path in tmp_path.rglob("*.journal")] == ["live"]
    assert values(tmp_path) == list(range(502))
    assert rollbook.load(tmp_path).runs()[["status", "last_step"]].values.tolist()[0] == ["crashed", 499]


def test_a_writer_on_another_host_is_sealed_only_when_silent_and_on_request(tmp_path):
    python(KILLED, tmp_path, "elsewhere", status=-signal.SIGKILL)
    assert rollbook.load(tmp_path).infos()[0].status == "running"
    assert seal_run(tmp_path / "a", assume_dead=True) == []
    for path in (tmp_path / "a").iterdir():
        os.utime(path, (0, path.stat().st_mtime - 700))
    assert rollbook.load(tmp_path).infos()[0].status == "crashed"
    assert seal_run(tmp_path / "a") == []
    assert len(seal_run(tmp_path / "a", assume_dead=True)) == 1
    assert values(tmp_path) == list(range(500))


def test_a_journal_sealed_under_a_reader_gives_each_point_once(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "CHUNK_BYTES", 5000)
    python(KILLED, tmp_path, "here", status=-signal.SIGKILL)
    stream = rollbook.load(tmp_path).members[0].source.scalars()
    first = next(stream).value.tolist()
    assert len(first) < 500
    seal_run(tmp_path / "a")
    assert first + [value for series in stream for value in series.value] == list(range(500))


def test_damage_is_still_reported_after_sealing(tmp_path):
    python(KILLED, tmp_path, "here", status=-signal.SIGKILL)
    file = next(tmp_path.rglob("*.journal"))
    whole = file.read_bytes()
    file.write_bytes(whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:])
    assert cli("check", tmp_path, "--seal").status == 1
    assert not file.exists()
    with pytest.warns(rollbook.RollbookWarning, match=f"{file}: bytes"):
        assert len(values(tmp_path)) == 499


def test_a_growing_journal_is_read_only_where_it_grew(tmp_path, monkeypatch):
    with rollbook.start(tmp_path) as run:
        run.log_many({"x": np.zeros(100_000)}, range(100_000))
        runs = rollbook.load(tmp_path)
        runs.scalars()
        folder, sizes = runs.members[0].source.folder, []
        read = folder.read
        monkeypatch.setattr(folder, "read", lambda *where: sizes.append(len(data := read(*where))) or data)
        run.log({"x": 1}, 100_000)
        assert sum(len(series.step) for series in runs.members[0].source.scalars()) == 100_001
        assert sum(sizes) < 1000


def test_a_writer_killed_before_its_first_note_is_no_sign_of_life(tmp_path):
    python(KILLED, tmp_path, "here", status=-signal.SIGKILL)
    (tmp_path / "a" / "000002-0123abcd.notes").touch()
    assert rollbook.load(tmp_path).infos()[0].status == "crashed"


@pytest.mark.parametrize("seeds", [None, [4, 9]])
def test_calls_with_ever_other_names_keep_every_value(tmp_path, monkeypatch, seeds):
    monkeypatch.setattr(journal, "CHUNK_BYTES", 60_000)
    monkeypatch.setattr("rollbook.record.recorder._MOST_PLANS", 3)
    rng, expected, width = np.random.default_rng(0), [], len(seeds or [0])

    def found():
        return sorted(
            map(tuple, rollbook.load(tmp_path).scalars()[["metric", "step", "value"]].values.tolist())
        )

    with rollbook.start(tmp_path, seeds=seeds) as run:
        for call in range(600):
            names = rng.choice(list("abcdefgh"), rng.integers(1, 5), replace=False).tolist()
            steps = [10 * call + row for row in range(rng.choice([1, 1, 3]))]
            shapes = [(width, len(steps)) if seeds and rng.random() < 0.3 else (len(steps),) for _ in names]
            row = {name: rng.random(shape) for name, shape in zip(names, shapes, strict=True)}
            if len(steps) == 1:
                run.log({name: value[..., 0].tolist() for name, value in row.items()}, steps[0])
            else:
                run.log_many(row, steps)
            for name, value in row.items():
                for own in np.broadcast_to(value, (width, len(steps))).tolist():
                    expected += [(name, *point) for point in zip(steps, own, strict=True)]
        assert found() == sorted(expected)
    assert found() == sorted(expected)


def test_a_resume_stores_the_packages_once_and_shows_them(tmp_path):
    for _ in range(3):
        rollbook.start(tmp_path, name="a", resume=True).close(failed=True)
    details = rollbook.load(tmp_path).members[0].source.details()
    assert [resume["provenance"]["packages"] for resume in details.resumes] == [
        details.provenance["packages"]
    ] * 2
    assert (tmp_path / "a" / "run.json").read_text().count('"numpy"') == 1
