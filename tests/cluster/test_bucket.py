"""Reading at s3:// paths, and the AWS settings."""

import json
import pickle
import shutil

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from pyarrow import fs

import rollbook
from rollbook.record.starting import start_in
from rollbook.store.io.s3 import BucketError
from tests.cluster.stores import contents, finished, log, ones, points, sweep, wait_for
from tests.support import cli, python


@pytest.fixture
def both(tmp_path, bucket):
    """A store with a run that is still live, and its copy."""
    sweep(tmp_path / "runs", seeds=2)
    with rollbook.start(tmp_path / "runs", name="live", algo="dqn", env="Pong", seed=9) as run:
        log(run, range(0, 1000, 10))
        run.log_episodes(1.0, 10, 990, split="eval")
        rollbook.sync(tmp_path / "runs", bucket + "/runs")
        yield tmp_path / "runs", bucket + "/runs"


def test_every_frame_equals_the_folders(both):
    here, there = map(rollbook.load, both)
    assert_frame_equal(*(runs.runs().drop(columns=["path", "size"]) for runs in (there, here)))
    assert there.runs()["size"].isna().all()
    for query in (
        lambda runs: runs.metrics(),
        lambda runs: runs.scalars(),
        lambda runs: runs.episodes(),
        lambda runs: runs.curves("x"),
        lambda runs: runs.scores("eval/return"),
        lambda runs: runs.sql("select run, count(*) from scalars group by run order by run"),
    ):
        assert_frame_equal(query(there), query(here))


def test_every_command_prints_what_it_does_for_the_folder(both, tmp_path):
    for command, *rest in (
        ["ls"],
        ["table"],
        ["check"],
        ["compare", "--reps", "100"],
        ["sql", "from episodes"],
    ):
        here, there = (cli(command, path, *rest) for path in both)
        assert (there.status, there.out) == (0, here.out)
    for command, name in (("export", "points.csv"), ("plot", "curves.png")):
        for side, path in zip("ab", both, strict=True):
            assert cli(command, path, "-o", tmp_path / side / name).status == 0
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert json.loads(cli("show", both[1] + "/live/run.json", "--json").out)["last_step"] == 990


def test_more_objects_than_one_listing_holds(tmp_path, server, bucket):
    folder = finished(tmp_path / "runs", "first", [0])
    finished(tmp_path / "runs", "last", [1])
    (folder / "attachments").mkdir()
    for number in range(1010):
        (folder / "attachments" / f"{number:024x}.txt").write_text(str(number))

    rollbook.sync(tmp_path / "runs", bucket)
    objects = server.client().get_file_info(fs.FileSelector(bucket.removeprefix("s3://"), recursive=True))
    assert sum(found.is_file for found in objects) == 1016
    assert points(bucket) == ones([0, 1])
    assert rollbook.sync(tmp_path / "runs", bucket).files == 0
    rollbook.sync(bucket, tmp_path / "back")
    assert contents(tmp_path / "back") == contents(tmp_path / "runs")


def test_only_the_metric_asked_for_is_fetched(tmp_path, server, bucket):
    noise = np.random.default_rng(0).normal(size=(20, 50_000))
    with rollbook.start(tmp_path / "runs") as run:
        run.log_many({f"m{number}": row for number, row in enumerate(noise)}, np.arange(50_000))
    stored = rollbook.sync(tmp_path / "runs", bucket).bytes

    before = server.bytes_sent()
    assert np.array_equal(rollbook.load(bucket).scalars("m7")["value"], noise[7])
    wait_for(lambda: server.bytes_sent() - before > stored / 25)
    assert server.bytes_sent() - before < stored / 10


def test_settings_come_from_a_profile_and_are_stored_nowhere(tmp_path, server, bucket, monkeypatch):
    key, secret = (server.environment[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"))
    (tmp_path / "config").write_text(f"[profile lab]\nregion = us-east-1\nendpoint_url = {server.endpoint}\n")
    (tmp_path / "keys").write_text(f"[lab]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n")
    finished(tmp_path / "runs", "a")
    rollbook.sync(tmp_path / "runs", bucket)
    rollbook.sync(bucket, tmp_path / "back")
    runs = rollbook.load(bucket)
    assert not any(
        secret.encode() in data for data in [pickle.dumps(runs), *contents(tmp_path / "back").values()]
    )

    for name in ("ENDPOINT_URL", "ENDPOINT_URL_S3", "REGION", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
        monkeypatch.delenv(f"AWS_{name}")
    monkeypatch.setenv("AWS_PROFILE", "lab")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    # The SDK reads its files once in a process. Without an endpoint, this would go on to ask AWS.
    code = """
        import sys, pyarrow.fs, rollbook
        del pyarrow.fs.resolve_s3_region
        print(len(rollbook.load(sys.argv[1]).scalars()))
    """
    assert python(code, bucket) == "3\n"


def test_other_tools_logs_say_to_sync_first(tmp_path, bucket):
    (tmp_path / "logs" / "seed0").mkdir(parents=True)
    (tmp_path / "logs" / "seed0" / "progress.csv").write_text("step,x\n1,1\n2,1\n")
    rollbook.sync(tmp_path / "logs", bucket + "/logs")
    for path, folder in (("logs", "logs"), ("logs/seed0/progress.csv", "logs/seed0")):
        with pytest.raises(ValueError, match=f"rollbook sync {bucket}/{folder} FOLDER"):
            rollbook.load(f"{bucket}/{path}")
    assert f"rollbook sync {bucket}/logs FOLDER" in cli("report", bucket + "/logs").err


def test_runs_are_found_as_in_a_folder(tmp_path, bucket):
    closed = finished(tmp_path / "runs", "a")
    finished(closed / "inside", "hidden")
    finished(tmp_path / "runs" / "report", "ignored")
    (tmp_path / "runs" / "report" / ".rollbook-ignore").touch()
    finished(tmp_path / "runs" / "deep" / "er", "b")
    shutil.copytree(closed, tmp_path / "runs" / ".trash" / "old")
    rollbook.sync(tmp_path / "runs", bucket)
    for path in (tmp_path / "runs", bucket + "/"):
        assert [each.id for each in rollbook.load(path).infos()] == ["a", "deep/er/b"]


def test_errors_name_the_cause(tmp_path, bucket, monkeypatch):
    finished(tmp_path, "a")
    assert cli("ls", bucket) == (0, "", "No runs found.\n")
    assert f"{bucket}/typo does not exist" in cli("ls", bucket + "/typo").err
    assert "the bucket does not exist" in cli("sync", tmp_path, bucket + "-typo").err
    assert "names no bucket" in cli("ls", "s3://").err
    with_keys = cli("ls", "s3://key:hush@bucket/runs").err
    assert "AWS_SECRET_ACCESS_KEY" in with_keys
    assert "hush" not in with_keys
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "someone-else")
    assert "access is refused" in cli("ls", bucket).err


def test_runs_come_in_the_order_that_a_folder_gives(tmp_path, bucket):
    for folder in ("ppo", "ppo-lstm"):
        finished(tmp_path / folder, "0")
    rollbook.sync(tmp_path, bucket)
    assert [run.id for run in rollbook.load(bucket).infos()] == ["ppo/0", "ppo-lstm/0"]


def test_older_event_files_in_a_runs_folder_are_not_left_out_in_silence(tmp_path, bucket):
    with start_in(tmp_path / "job") as run:
        log(run, [1])
    (run.path / "events.out.tfevents.1.node").write_bytes(b"older")
    rollbook.sync(tmp_path, bucket)
    with pytest.warns(
        rollbook.core.model.RollbookWarning, match="tfevents.1.node, are read from a folder only"
    ):
        assert len(rollbook.load(bucket)) == 1


def test_a_connection_lost_in_the_middle_of_a_file_is_raised_by_the_source(tmp_path, bucket, monkeypatch):
    def lost(*arguments, **options):
        raise OSError("AWS Error NETWORK_CONNECTION during GetObject operation: curlCode: 7")

    with rollbook.start(tmp_path) as run:
        run.log({"x": 1}, 1)
    rollbook.sync(tmp_path, bucket)
    source = rollbook.load(bucket).members[0].source
    monkeypatch.setattr("pyarrow.parquet.ParquetFile.read_row_group", lost)
    with pytest.raises(BucketError, match=r"scalars\.parquet: the object store does not answer"):
        list(source.scalars())
    assert source.problems == []
