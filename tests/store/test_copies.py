"""What people do to a run's folder: copy it, back it up, move it, and lose parts of it."""

import os
import shutil

import pytest

import rollbook
from rollbook.store import flusher
from tests.support import cli


def values(root):
    return rollbook.load(root).scalars("x")["value"].tolist()


def copy_over(source, target):
    shutil.copytree(source, target, dirs_exist_ok=True, copy_function=shutil.copyfile)


@pytest.fixture
def stores(tmp_path):
    """A finished run of 1,000 points, and a copy that was taken of it at 100."""
    with rollbook.start(tmp_path / "original", name="a") as run:
        run.log_many({"x": range(100)}, range(100))
        copy_over(tmp_path / "original", tmp_path / "early")
        run.log_many({"x": range(100, 1000)}, range(100, 1000))
    return tmp_path / "original", tmp_path / "early"


MOVES = {
    "seal": lambda original, copy: cli("check", copy, "--seal"),
    "resume": lambda original, copy: rollbook.start(copy, name="a", resume=True).close(),
    "sync": lambda original, copy: rollbook.sync(original, copy),
    "merge": lambda original, copy: rollbook.merge([original], copy),
}


@pytest.mark.parametrize("move", MOVES)
def test_a_stale_journal_never_replaces_the_parquet(stores, move):
    original, copy = stores
    copy_over(original, copy)
    assert values(copy) == list(range(1000))
    MOVES[move](original, copy)
    assert values(copy) == list(range(1000))
    assert not list(copy.rglob("*.journal"))


def test_an_old_copy_over_a_newer_one_keeps_the_points_and_is_reported(stores, tmp_path):
    original, early = stores
    copy_over(original, tmp_path / "copy")
    copy_over(early, tmp_path / "copy")
    assert "is older than the writer's points" in cli("check", tmp_path / "copy", "--assume-dead").out
    with pytest.warns(rollbook.RollbookWarning, match="older"):
        assert values(tmp_path / "copy") == list(range(1000))
    rollbook.sync(original, tmp_path / "copy")
    assert values(tmp_path / "copy") == list(range(1000))


def test_sync_mends_a_parquet_file_that_was_sealed_from_a_stale_journal(stores, monkeypatch):
    """As the first release left it: the whole notes beside the first 100 points."""
    original, copy = stores
    monkeypatch.setattr("rollbook.store.liveness._exists", lambda pid: False)
    cli("check", copy, "--seal")
    for file in (original / "a").iterdir():
        if file.suffix != ".parquet":
            shutil.copy(file, copy / "a")
    assert len(values(copy)) == 100
    rollbook.sync(copy, original)
    rollbook.sync(original, copy)
    assert values(copy) == values(original) == list(range(1000))


def test_a_restore_in_a_copy_also_covers_what_arrives_later(stores):
    original, copy = stores
    with rollbook.start(copy, name="a", resume=True) as run:
        run.restore()
        run.log({"x": -1}, 0)
    rollbook.sync(original, copy)
    assert values(copy) == [-1]


def test_sync_brings_a_killed_jobs_last_restore_to_a_plain_copy_that_has_all_its_points(
    tmp_path, monkeypatch
):
    original, copy = tmp_path / "original", tmp_path / "copy"
    with rollbook.start(tmp_path / "live", name="a") as run:
        run.log({"x": 1}, 1)
        run.checkpoint(1)
        run.log({"x": -1}, 2)
        copy_over(tmp_path / "live", copy)
        run.restore()
        copy_over(tmp_path / "live", original)  # As a kill leaves it.
    monkeypatch.setattr("rollbook.store.liveness._exists", lambda pid: False)
    cli("check", original, "--seal")
    rollbook.sync(original, copy)
    assert values(copy) == [1]


def test_closing_an_early_copy_does_not_lower_the_last_step(stores, monkeypatch):
    original, copy = stores
    monkeypatch.setattr("rollbook.store.liveness._exists", lambda pid: False)
    rollbook.start(copy, name="a", resume=True).close()
    rollbook.sync(copy, original)
    assert rollbook.load(original).runs()["last_step"].tolist() == [999]


def test_a_crashed_run_keeps_its_env_step_after_an_early_copy_was_closed(tmp_path, monkeypatch):
    with rollbook.start(tmp_path / "live", name="a") as run:
        for name, step in (("copy", 1), ("crashed", 50)):
            run.log({"x": 1}, step)
            copy_over(tmp_path / "live", tmp_path / name)
    monkeypatch.setattr("rollbook.store.liveness._exists", lambda pid: False)
    rollbook.start(tmp_path / "copy", name="a", resume=True).close()
    rollbook.sync(tmp_path / "copy", tmp_path / "crashed")
    with rollbook.start(tmp_path / "crashed", name="a", resume=True) as run:
        assert run.env_step == 50


def _bring_new_files(source, target):
    """As `cp -n` does."""
    for file in (source / "a").iterdir():
        if not (target / "a" / file.name).exists():
            shutil.copy(file, target / "a")


@pytest.mark.parametrize("way", ["sealed and synced", "sealed and copied", "synced and copied"])
def test_a_live_job_goes_on_after_a_part_of_its_run_came_back(tmp_path, monkeypatch, way):
    original, copy = tmp_path / "original", tmp_path / "copy"
    with rollbook.start(original, name="a") as run:
        run.log({"x": 1}, 1)
        if way.startswith("sealed"):
            copy_over(original, copy)
            with monkeypatch.context() as elsewhere:
                elsewhere.setattr("rollbook.store.liveness._exists", lambda pid: False)
                cli("check", copy, "--seal")
            run.checkpoint(1)
            copy_over(original, copy)
        else:
            rollbook.sync(original, copy)
        (rollbook.sync if way.endswith("synced") else _bring_new_files)(copy, original)
        run.checkpoint(1)
        run.log({"x": -1}, 2)
        run.restore()
        run.log({"x": 2}, 2)
    assert values(original) == [1, 2]


@pytest.mark.parametrize(
    "lost", ["000002-*.notes", "000002-*", "000001-*", "attachments/*", "000001-*.remark"]
)
def test_check_reports_what_is_missing(tmp_path, lost):
    for value in (100, 2):
        with rollbook.start(tmp_path, name="a", resume=True) as run:
            run.restore()
            run.log({"x": value}, 1)
            run.attach("remark", "A text.", 1)
        rollbook.tag(run, str(value))
    assert cli("check", tmp_path).status == 0
    for file in run.path.glob(lost):
        if file.suffix != ".remark" or lost.endswith(".remark"):
            file.unlink()
    status, out, _ = cli("check", tmp_path)
    assert status == 1 and "missing" in out


@pytest.mark.parametrize("backup", ["{}.bak", "Copy of {}", "b"])
@pytest.mark.parametrize("name", [None, "the run"])
def test_a_backup_counts_once_and_the_original_is_resumed(tmp_path, backup, name):
    with rollbook.start(tmp_path, algo="ppo", seed=0, name=name) as first:
        first.log({"x": 1}, 1)
    copy_over(first.path, tmp_path / backup.format(first.id))
    with pytest.warns(rollbook.RollbookWarning, match="is a copy of"):
        assert [info.id for info in rollbook.load(tmp_path).infos()] == [first.id]
    with pytest.warns(rollbook.RollbookWarning, match="not its copy"):
        run = rollbook.start(tmp_path, algo="ppo", seed=0, resume=True)
    run.close()
    assert run.path == first.path


def test_of_two_copies_the_one_that_came_further_is_read(stores):
    with pytest.warns(rollbook.RollbookWarning, match="early/a is a copy"):
        assert len(values(stores[::-1])) == 1000


@pytest.mark.parametrize("cause", ["deleted", "moved"])
def test_a_run_tells_that_its_folder_has_gone(tmp_path, cause):
    with pytest.raises(FileNotFoundError, match=cause), rollbook.start(tmp_path, name="a") as run:
        run.log({"x": 1}, 1)
        shutil.rmtree(run.path) if cause == "deleted" else run.path.rename(tmp_path / "b")
        rollbook.start(tmp_path, name="a").close()  # Another run takes the name.
        for call in (lambda: run.checkpoint(1), lambda: run.attach("remark", "A text.", 1)):
            with pytest.raises(FileNotFoundError, match=cause):
                call()
        run.log({"x": 2}, 2)
    assert rollbook.load(tmp_path / "a").scalars().empty
    if cause == "moved":
        (info,) = rollbook.load(tmp_path / "b").infos()
        assert (info.status, values(tmp_path / "b")) == ("failed", [1])
        assert "moved or renamed" in info.error


def test_log_alone_is_told_after_the_next_flush(tmp_path):
    run = rollbook.start(tmp_path)
    for step in range(3):
        run.log({"x": 1}, step)
    shutil.rmtree(run.path)
    flusher.tend(heartbeat=False)
    for call in (lambda: run.log({"x": 1}, 3), run.close):
        with pytest.raises(FileNotFoundError, match="deleted while the run was open"):
            call()


def test_the_files_that_macos_leaves_are_no_damage(stores, tmp_path):
    original, _ = stores
    rollbook.tag(original, "paper")
    for name in [*os.listdir(original / "a"), "000001-0123abcd.journal"]:
        (original / "a" / f"._{name}").write_bytes(b"\0\5\x16\7\0\2\0\0Mac OS X" + bytes(4000))
    assert cli("check", original).out == "Checked 1 run, 1,000 points and 0 episodes: no damage.\n"
    rollbook.sync(original, tmp_path / "synced")
    assert not list((tmp_path / "synced").rglob("._*"))
