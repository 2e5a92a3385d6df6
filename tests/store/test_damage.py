import json
import shutil

import numpy as np
import pytest

import rollbook
from rollbook.store.format import journal
from rollbook.store.io.local import LocalFolder
from rollbook.store.reader import StoredRun


def contents(path):
    source = StoredRun(LocalFolder(path))
    rows = [(s.metric, *row) for s in source.scalars() for row in zip(s.step, s.value, strict=True)]
    rows += [
        (s.split, *row) for s in source.episodes() for row in zip(s.step, s.columns["return"], strict=True)
    ]
    return sorted(rows), source.problems


@pytest.fixture
def recorded(tmp_path):
    """A copy of a live run, its journal, and for each call the journal's size and the rows."""
    calls = []
    with rollbook.start(tmp_path / "live") as run:
        file = next(run.path.glob("*.journal"))
        for step in range(9):
            if step % 3 == 0:
                run.log({"a": step + 0.5, "b": -step}, step)
                rows = [("a", step, step + 0.5), ("b", step, -step)]
            elif step % 3 == 1:
                run.log_many({"a": [1.25, 2.25]}, [100 + step, 200 + step])
                rows = [("a", 100 + step, 1.25), ("a", 200 + step, 2.25)]
            else:
                run.log_episodes(step, 3, step)
                rows = [("train", step, step)]
            calls.append((file.stat().st_size, rows))
        copy = shutil.copytree(run.path, tmp_path / "copy")
    return copy, copy / file.name, calls


def test_a_journal_cut_at_every_byte(recorded):
    path, file, calls = recorded
    whole = file.read_bytes()
    for size in range(len(whole) + 1):
        file.write_bytes(whole[:size])
        assert contents(path) == (sorted(row for end, rows in calls if end <= size for row in rows), [])


def test_a_flip_in_any_byte_costs_at_most_its_record_and_is_reported(recorded):
    path, file, calls = recorded
    whole = file.read_bytes()
    everything = sorted(row for _, rows in calls for row in rows)
    for at in range(len(whole)):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ (1 << at % 8)]) + whole[at + 1 :])
        hit = next(rows for end, rows in calls if at < end)
        rows, problems = contents(path)
        assert rows in (everything, [row for row in everything if row not in hit])
        assert len(problems) == 1
        assert file.name in problems[0]


@pytest.mark.parametrize("chunk", [4200, 2**23])
@pytest.mark.parametrize("filler", [b"\0" * 9000, b"xyz", b""], ids=["zeros", "shifted", "cut out"])
def test_a_damaged_block_in_a_long_journal(tmp_path, monkeypatch, chunk, filler):
    monkeypatch.setattr(journal, "CHUNK_BYTES", chunk)
    with rollbook.start(tmp_path / "live") as run:
        file, ends = next(run.path.glob("*.journal")), []
        for step in range(600):
            run.log({"a": step}, step)
            ends.append(file.stat().st_size)
        run.log_many({"a": np.arange(600, 2000)}, np.arange(600, 2000))
        copy = shutil.copytree(run.path, tmp_path / "copy")
    whole = (copy / file.name).read_bytes()
    (copy / file.name).write_bytes(whole[: ends[99] + 5] + filler + whole[ends[199] - 5 :])
    rows, problems = contents(copy)
    assert rows == [("a", step, step) for step in [*range(100), *range(200, 2000)]]
    assert f"bytes {ends[99]} to" in problems[0]


def test_a_value_that_looks_like_a_header_is_only_a_value(tmp_path):
    lookalike = np.frombuffer(b"\xf7RB\xc1\x38\0\0\0")[0]
    with rollbook.start(tmp_path) as run:
        for step in range(200):
            run.log({"a": lookalike}, step)
        assert contents(run.path) == ([("a", step, lookalike) for step in range(200)], [])


def test_damaged_parquet_never_gives_a_wrong_value(tmp_path):
    values = np.random.default_rng(0).normal(size=(2, 3000))
    with rollbook.start(tmp_path) as run:
        run.log_many(dict(zip("ab", values, strict=True)), range(3000))
    file = next(run.path.glob("*.parquet"))
    whole, (everything, _) = file.read_bytes(), contents(run.path)
    outcomes = set()
    for at in [*range(0, len(whole) - 3000, 997), *range(len(whole) - 3000, len(whole), 29)]:
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
        rows, problems = contents(run.path)
        assert rows in (everything, everything[:3000], everything[3000:], [])
        assert problems or rows == everything
        outcomes.add(len(rows))
    assert outcomes == {0, 3000, 6000}


def test_one_damaged_note_does_not_undo_a_restore(tmp_path):
    with rollbook.start(tmp_path) as run:
        run.log({"a": 1}, 1)
        run.restore()
        run.log({"a": 2}, 1)
    file = next(run.path.glob("*.notes"))
    file.write_bytes(file.read_bytes().replace(b"restore", b"rest0re", 1))
    with pytest.warns(rollbook.RollbookWarning, match="damaged"):
        assert rollbook.load(tmp_path).scalars()["value"].tolist() == [2]


@pytest.mark.parametrize("text", [b"", b'{"format_version": 1, "al', b"[]", b"\xff\xfe\0", None])
def test_a_damaged_manifest_is_recovered_from_the_notes(tmp_path, text):
    with rollbook.start(tmp_path, algo="ppo", seeds=[5, 6], config={"lr": 1}, name="a") as run:
        run.log({"a": [1, 2]}, 3)
    file = run.path / "run.json"
    file.unlink() if text is None else file.write_bytes(text)
    with pytest.warns(rollbook.RollbookWarning, match="run.json is damaged or missing"):
        table = rollbook.load(tmp_path).runs()
    columns = ["algo", "seed", "status", "last_step", "config.lr"]
    assert table[columns].values.tolist() == [["ppo", seed, "finished", 3, 1] for seed in (5, 6)]
    rollbook.start(tmp_path, name="a", resume=True).close()
    assert rollbook.load(tmp_path).scalars()["value"].tolist() == [1, 2]


def test_a_newer_format_is_refused(tmp_path):
    rollbook.start(tmp_path, name="a").close()
    file = tmp_path / "a" / "run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 3}))
    with pytest.raises(ValueError, match=r"format version 3.*upgrade"):
        rollbook.load(tmp_path)
    with pytest.raises(ValueError, match="format version 3"):
        rollbook.start(tmp_path, name="a", resume=True)
    rollbook.start(tmp_path, name="b").close()
    with pytest.warns(rollbook.RollbookWarning, match="format version 3"):
        assert len(rollbook.load(tmp_path)) == 1


def test_noise_from_within_a_records_size_to_the_end_is_not_taken_for_an_unfinished_write(recorded):
    path, file, calls = recorded
    whole, start = file.read_bytes(), calls[6][0]
    noise = b"\x47" + np.random.default_rng(0).bytes(len(whole) - start - 8)
    file.write_bytes(whole[: start + 7] + noise)
    rows, problems = contents(path)
    assert rows == sorted(row for _, own in calls[:7] for row in own)
    assert len(problems) == 1 and f"bytes {start} to {len(whole)} are damaged" in problems[0]
