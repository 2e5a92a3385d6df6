"""What `sync` copies, to a folder and to a bucket alike."""

import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

import rollbook
from rollbook.record.starting import start_in
from rollbook.transfer.syncing import Mirror, sync
from tests.cluster.stores import contents, finished, info, killed, log, ones, points
from tests.support import cli


def test_a_round_trip_gives_the_same_bytes(tmp_path, far):
    here = tmp_path / "runs"
    with rollbook.start(here / "sweep 1", name="lr=1e-3 + é/100%", seeds=[3, 4]) as run:
        run.log({"x": np.array([1.0, 2.0])}, 5)
        run.log_episodes([[1.0], [2.0]], None, 5)
        run.attach("frame", np.zeros((4, 4, 3), np.uint8), 5)
    with start_in(here / "shared") as outer:
        log(outer, [1])
        finished(outer.path / "inner", "nested")
    (outer.path / "model.tar.gz").write_bytes(b"not to be compressed again")
    (here / "old" / ".hydra").mkdir(parents=True)
    (here / "old" / ".hydra" / "config.yaml").write_text("lr: 1")
    (here / "old" / "run.json").write_text('{"of": "another program"}')
    (here / "empty.txt").touch()
    expected = contents(here)
    (run.path / ".run.json.0a1b2c3d.tmp").write_text("{")

    first = sync(here, far)
    sync(far, tmp_path / "back")

    assert contents(tmp_path / "back") == expected
    assert (first.runs, first.changed_runs, first.files) == (3, 3, len(expected))
    assert first.bytes == sum(map(len, expected.values()))
    assert (sync(here, far).files, sync(far, here).files) == (0, 0)


def test_a_live_run_is_followed_until_it_is_sealed(tmp_path, far):
    here, back = tmp_path / "runs", tmp_path / "back"
    finished(here, "done", steps=[])
    with rollbook.start(here, name="live") as run:
        log(run, range(3))
        sync(here, far)
        assert (info(f"{far}/live").status, points(far)) == ("running", ones(range(3)))
        log(run, range(3, 6))
        assert sync(here, far).files == 1
        sync(far, back)
        assert (info(back / "live").last_step, points(back)) == (5, ones(range(6)))
        log(run, [6])
    assert sync(here, far).changed_runs == 1
    sync(far, back)
    assert contents(back) == contents(here)


def test_a_writer_with_no_rows_leaves_no_journal_behind(tmp_path):
    here, stale, copy = (tmp_path / name for name in ("runs", "stale", "copy"))
    with rollbook.start(here):
        sync(here, stale)
        sync(here, copy)
    sync(here, copy)
    sync(stale, copy)
    assert contents(copy) == contents(here)


def test_a_file_that_cannot_be_uploaded_holds_up_no_record(tmp_path, bucket):
    folder = finished(tmp_path, "a")
    (folder / os.fsdecode(b"caf\xe9")).touch()
    with (folder / "buffer").open("wb") as file:
        file.truncate(5 * 10**9 + 1)
    result = cli("sync", tmp_path, bucket)
    (folder / "buffer").unlink()
    assert (result.status, result.err.count("is not copied")) == (1, 2)
    assert "limit of 5 GB" in result.err
    assert (info(bucket).status, points(bucket)) == ("finished", ones(range(3)))


def test_a_folder_gets_only_the_new_bytes_of_a_journal(tmp_path):
    with rollbook.start(tmp_path / "runs") as run:
        log(run, range(1000))
        sync(tmp_path / "runs", tmp_path / "copy")
        (journal,) = run.path.glob("*.journal")
        before = journal.stat().st_size
        log(run, [1000])
        assert sync(tmp_path / "runs", tmp_path / "copy").bytes == journal.stat().st_size - before


def test_a_stale_copy_overwrites_nothing_whatever_the_clocks_say(tmp_path, far, monkeypatch):
    here, stale = tmp_path / "runs", tmp_path / "stale"
    with rollbook.start(here, name="a") as run:
        log(run, range(3))
        sync(here, stale / "live")
    sync(here, stale / "finished")
    now = time.time
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now() - 86_400)
        run = rollbook.start(here, name="a", resume=True)
        log(run, range(3, 6))
        run.close(failed=True)
    sync(here, far)
    for path in stale.rglob("*"):
        os.utime(path, (now() + 86_400, now() + 86_400))

    assert [sync(stale / stage, far).files for stage in ("live", "finished")] == [0, 0]
    assert (info(far).status, points(far)) == ("failed", ones(range(6)))


def test_a_job_resumes_on_another_node_from_the_copy(tmp_path, far):
    first, second = tmp_path / "node1", tmp_path / "node2"
    with rollbook.start(first, name="a") as old:
        log(old, [1, 2])
        old.checkpoint(2)
        log(old, [3])
        sync(first, far)
        log(old, [4, 5])  # These arrive only after the restore.

        sync(far, second)
        with rollbook.start(second, name="a", resume=True) as new:
            assert new.restore().step == 2
            log(new, [3, 4], 2.0)
        sync(second, far)
        sync(first, far)

        assert points(far) == [*ones([1, 2]), *ones([3, 4], 2.0)]
        assert len(rollbook.load(far).scalars(superseded=True)) == 7
        assert (info(far).status, info(far).last_step) == ("finished", 4)


def test_copies_that_were_resumed_apart_are_joined(tmp_path, far):
    left, right = tmp_path / "left", tmp_path / "right"
    finished(left, "a", [0])
    sync(left, right)
    for store, step in ((left, 1), (right, 2)):
        with rollbook.start(store, name="a", resume=True) as run:
            log(run, [step])
        sync(store, far)
    assert points(far) == ones(range(3))
    assert len(json.loads(cli("show", far, "--json").out)["resumes"]) == 2


def test_a_copy_keeps_the_writers_heartbeat(tmp_path, far):
    here, back = tmp_path / "runs", tmp_path / "back"

    def beat(ago):
        for path in run.path.glob("0*"):
            os.utime(path, (time.time() - ago,) * 2)
        sync(here, far)
        sync(far, back)
        return info(far).status, info(back).status

    with rollbook.start(here) as run, pytest.MonkeyPatch.context() as patch:
        patch.setattr("rollbook.store.writer.Writer.show_life", lambda _: None)
        log(run, [1])
        assert beat(ago=3600) == ("crashed", "crashed")
        assert beat(ago=5) == ("running", "running")


def test_a_copy_is_not_sealed_short(tmp_path):
    here, copy = tmp_path / "runs", tmp_path / "copy"
    early = f"from rollbook.transfer.syncing import sync; sync(sys.argv[1], {str(copy)!r})"
    killed(here, "a", f"run.log({{'x': 1}}, 0)\n{early}\nrun.log({{'x': 1}}, 1)")

    assert cli("check", copy, "--assume-dead").status == 0
    assert not list(copy.rglob("*.parquet"))
    cli("check", here, "--seal")
    sync(here, copy)
    assert contents(copy) == contents(here)
    assert points(copy) == ones([0, 1])


@pytest.mark.parametrize("more", [[], [3, 4]])
def test_a_plain_copy_that_was_sealed_harms_no_live_run_and_is_mended(tmp_path, more):
    here, copy = tmp_path / "runs", tmp_path / "copy"
    with rollbook.start(here, name="a") as run:
        log(run, range(3))
        shutil.copytree(here, copy)
        for path in copy.rglob("0*"):
            os.utime(path, (0, 0))
        cli("check", copy, "--assume-dead")
        assert list(copy.rglob("*.parquet"))
        log(run, more)

        before = contents(here)
        sync(copy, here)
        assert contents(here) == before
        sync(here, copy)
        assert points(copy) == ones([0, 1, 2, *more])
        log(run, [5])
    sync(here, copy)
    assert points(here) == points(copy) == ones([0, 1, 2, *more, 5])


def test_damage_is_mended_from_a_sound_copy_and_never_spreads(tmp_path, far):
    here = tmp_path / "runs"
    folder = finished(here, "a")
    expected = contents(here)
    sync(here, far)
    (segment,) = folder.glob("*.parquet")
    segment.write_bytes(segment.read_bytes()[:200])
    (folder / "run.json").write_text("{")

    assert sync(here, far).files == 0
    sync(far, here)
    assert contents(here) == expected


def test_two_runs_with_one_name_are_both_kept(tmp_path, far):
    left, right = tmp_path / "left", tmp_path / "right"
    finished(left, "a", [0], seed=0)
    finished(right, "a", [1], seed=1)
    sync(left, far)
    with pytest.warns(rollbook.RollbookWarning, match="another run has the name"):
        sync(right, far)
    assert sync(right, far).files == 0
    with pytest.warns(rollbook.RollbookWarning, match="another run has the name"):
        sync(far, right)

    assert points(far) == points(right) == ones([0, 1])
    assert info(right / "a").seeds == (1,)
    assert len(os.listdir(right)) == 2


def test_a_single_run_goes_to_a_new_folder_or_into_a_store(tmp_path):
    run = finished(tmp_path / "runs", "a")
    finished(tmp_path / "store", "b")
    for _ in range(2):
        sync(run, tmp_path / "store")
        sync(run, tmp_path / "alone")
    assert [each.id for each in rollbook.load(tmp_path / "store").infos()] == ["a", "b"]
    assert contents(tmp_path / "alone") == contents(run)
    assert "holds something else" in cli("sync", run, tmp_path / "store" / "b").err
    assert "is a run; name the store" in cli("sync", tmp_path / "runs", tmp_path / "alone").err


def test_a_first_attempt_has_nothing_to_fetch(tmp_path, far):
    assert cli("sync", f"{far}/a", tmp_path / "a").status == 1
    assert cli("sync", f"{far}/a", tmp_path / "a", "--missing-ok") == (
        0,
        "",
        f"{far}/a does not exist yet.\n",
    )


def test_other_files_grow_but_are_not_replaced(tmp_path, far):
    here, back = tmp_path / "logs", tmp_path / "back"
    here.mkdir()
    for text in ("step,x\n1,1\n", "step,x\n1,1\n2,1\n"):
        (here / "progress.csv").write_text(text)
        assert sync(here, far).files == 1
    (here / "progress.csv").write_text("step,x\n1,1\n")
    assert sync(here, far).files == 0
    (here / "progress.csv").write_text("step,x\n1,7\n2,7\n")

    refused = cli("sync", here, far)
    sync(far, back)
    assert refused.status == 1
    assert "progress.csv differs from" in refused.err
    assert points(back) == ones([1, 2])


def test_a_model_saved_in_a_run_follows_the_run(tmp_path, far):
    frozen = "-" * 100_000
    here, stale = tmp_path / "runs", tmp_path / "stale"
    with rollbook.start(here, name="a") as run:
        for step in (1, 2):
            (run.path / "model").write_text(f"{frozen}at {step}{frozen}")
            (run.path / "small").write_text(f"at {step}")
            for name in ("model", "small"):
                os.utime(run.path / name, (time.time() + 100 * (step - 1),) * 2)
            run.checkpoint(step)
            sync(here, far)
            if step == 1:
                sync(here, stale)
    for name in ("model", "small"):
        os.utime(stale / "a" / name, (time.time() + 1000,) * 2)

    with pytest.warns(rollbook.RollbookWarning, match="model differs.*1 more"):
        sync(stale, far)
    sync(far, tmp_path / "back")
    for name in ("model", "small"):
        assert (tmp_path / "back" / "a" / name).read_text().strip("-") == "at 2"


def test_a_run_of_a_later_format_is_refused_and_the_rest_copied(tmp_path):
    finished(tmp_path / "runs", "a")
    manifest = finished(tmp_path / "runs", "b") / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    result = cli("sync", tmp_path / "runs", tmp_path / "copy")
    assert result.status == 1
    assert "upgrade rollbook" in result.err
    assert os.listdir(tmp_path / "copy") == ["a"]


def test_a_link_to_a_run_of_the_store_makes_no_second_copy(tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / "latest").symlink_to(finished(tmp_path / "runs", "a"))
    (tmp_path / "runs" / "elsewhere").symlink_to(finished(tmp_path / "other", "b"))
    sync(tmp_path / "runs", tmp_path / "copy")
    assert sorted(os.listdir(tmp_path / "copy")) == ["a", "elsewhere"]


@pytest.mark.parametrize(
    ("source", "destination", "message"),
    [
        ("missing", "copy", "missing does not exist"),
        ("runs", "runs/copy", "into itself"),
        ("runs", "runs", "into itself"),
        ("runs", "file", "is a file"),
        ("runs", "gs://bucket/runs", "gs:// paths are not supported"),
    ],
)
def test_refusals(tmp_path, monkeypatch, source, destination, message):
    monkeypatch.chdir(tmp_path)
    finished("runs", "a")
    (tmp_path / "file").touch()
    before = contents(tmp_path)
    result = cli("sync", source, destination)
    assert (result.status, contents(tmp_path)) == (1, before)
    assert message in result.err


def test_a_run_that_shares_its_folder_goes_into_a_store_and_not_over_it(tmp_path, far):
    finished(tmp_path / "runs", "first")
    sync(tmp_path / "runs", far)
    for name in ("second", "third"):
        with start_in(tmp_path / name) as run:
            log(run, [1])
        sync(run.path, far)
    with pytest.warns(rollbook.RollbookWarning, match="kept apart: second, third"):
        assert [run.id for run in rollbook.load(far).infos()] == ["first", "second", "third"]


@pytest.mark.parametrize("below", ["", "/job"])
def test_files_copied_before_their_run_started_do_not_take_its_name(tmp_path, far, below):
    here = tmp_path / "runs"
    (here / "job" / "logs").mkdir(parents=True)
    (here / "job" / "logs" / "out.txt").write_text("starting")
    sync(f"{here}{below}", far + below)
    shutil.copytree(finished(tmp_path / "elsewhere", "job"), here / "job", dirs_exist_ok=True)
    assert not sync(f"{here}{below}", far + below).renamed
    assert [run.id for run in rollbook.load(far).infos()] == ["job"]


def test_a_run_whose_copy_was_never_made_has_nothing_to_fetch(tmp_path, far):
    assert not Mirror(far, finished(tmp_path, "job"), missing_ok=True).update().problems


def test_a_bucket_given_as_a_path_object_is_not_taken_for_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="lacks a slash"):
        sync(finished(tmp_path, "job"), Path("s3://bucket/runs"))
    assert os.listdir() == ["job"]


def test_a_file_with_the_longest_name_is_copied(tmp_path):
    (finished(tmp_path / "runs", "job") / ("m" * 255)).write_text("weights")
    sync(tmp_path / "runs", tmp_path / "copy")
    assert contents(tmp_path / "copy") == contents(tmp_path / "runs")


def test_a_stale_copy_does_not_ask_for_the_later_model_to_be_removed(tmp_path, far):
    model = finished(tmp_path / "old", "job") / "model.pt"
    model.write_bytes(b"early")
    os.utime(model, (1e9, 1e9))
    sync(tmp_path / "old", tmp_path / "new")
    with rollbook.start(tmp_path / "new", name="job", resume=True) as run:
        log(run, [5])
        (run.path / "model.pt").write_bytes(b"later")
    sync(tmp_path / "new", far)
    assert cli("sync", tmp_path / "old", far) == (0, "Up to date: 1 run.\n", "")
    sync(far, tmp_path / "back")
    assert contents(tmp_path / "back")["job/model.pt"] == b"later"


@pytest.mark.parametrize("growth", [0, 1000])
@pytest.mark.parametrize("keeps_its_time", [False, True])
def test_a_model_that_differs_only_in_its_middle_never_passes_for_copied(
    tmp_path, far, growth, keeps_its_time
):
    model = finished(tmp_path / "runs", "a") / "q.npy"
    model.write_bytes(bytes(400_000))
    sync(tmp_path / "runs", far)
    before = model.stat()
    time.sleep(0.02)
    model.write_bytes(bytes(200_000) + b"1" + bytes(199_999 + growth))
    if keeps_its_time:
        os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    result = Mirror(tmp_path / "runs", far).update()
    sync(far, tmp_path / "back")
    copied = (tmp_path / "back" / "a" / "q.npy").read_bytes()
    assert copied == (bytes(400_000) if result.problems else model.read_bytes())
