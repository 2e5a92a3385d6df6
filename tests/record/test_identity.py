"""One experiment is never taken for another."""

import contextlib
import itertools
import shutil
import subprocess

import pytest

import rollbook
from rollbook.labels.settings import setting_keys

pytestmark = pytest.mark.filterwarnings("ignore:.*(is a copy of|not its copy)")


def job(root, value=1, steps=(10, 20), **options):
    with rollbook.start(root, algo="ppo", seed=0, resume=True, **options) as run:
        if run.previous_status != "finished":
            run.restore()
            for step in steps:
                run.log({"x": value}, step)
                run.checkpoint(step)
    return run


def values(path):
    return rollbook.load(path).scalars("x")["value"].tolist()


@pytest.mark.parametrize("name", [None, "a"])
def test_an_excluded_run_is_trained_afresh(tmp_path, name):
    run = job(tmp_path, name=name)
    for value in 2, 3:
        rollbook.exclude(run, "a bug")
        with pytest.warns(rollbook.RollbookWarning, match="a bug.*afresh"):
            run = job(tmp_path, value, name=name)
        assert (run.previous_status, values(run.path)) == (None, [value, value])
        assert job(tmp_path, name=name).path == run.path
    assert len(rollbook.load(tmp_path)) == 3


def test_a_job_that_an_older_commit_finished_says_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    commit = [*git, "commit", "--quiet", "--allow-empty", "--message=change"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    subprocess.run(commit, check=True)
    first = subprocess.check_output([*git, "rev-parse", "--short=7", "HEAD"], text=True).strip()
    job("runs"), job("runs")
    subprocess.run(commit, check=True)
    with pytest.warns(rollbook.RollbookWarning, match=f"finished by commit {first}"):
        job("runs")


CONFIG = {"lr": 0.1, "total_steps": 20, "n_steps": 4, "log_dir": "/tmp/a"}


@pytest.mark.parametrize("go_back", [rollbook.Run.restore, lambda run: run.rewind(10)])
@pytest.mark.parametrize("change", [{"lr": 0.2}, {"total_steps": 10}, {"n_steps": 8}, {"clip": 1}])
def test_other_settings_cannot_rewrite_a_finished_run(tmp_path, change, go_back):
    path = job(tmp_path, name="a", config=CONFIG).path
    before = {file: file.read_bytes() for file in path.iterdir()}
    run = rollbook.start(tmp_path, name="a", config=CONFIG | change, resume=True)
    with pytest.raises(ValueError, match=rf"other settings \({next(iter(change))}\).*fork"), run:
        go_back(run)
    assert {file: file.read_bytes() for file in path.iterdir()} == before


def test_a_longer_budget_is_a_resume(tmp_path):
    job(tmp_path, name="a", config=CONFIG)
    longer = CONFIG | {"total_steps": "1e2", "log_dir": "/tmp/b"}
    with rollbook.start(tmp_path, name="a", config=longer, resume=True) as run:
        run.rewind(10)
        run.log({"x": 2}, 100)
    assert values(tmp_path) == [1, 2]


def test_a_job_that_went_on_with_other_settings_goes_back_only_within_its_part(tmp_path):
    job(tmp_path, name="a", config=CONFIG)
    run = rollbook.start(tmp_path, name="a", config=CONFIG | {"lr": 0.2}, resume=True)
    run.log({"x": 2}, 30)
    run.close(failed=True)
    with rollbook.start(tmp_path, name="a", config=CONFIG | {"lr": 0.2}, resume=True) as run:
        assert run.restore().step == 20
        with pytest.raises(ValueError, match="other settings"):
            run.rewind(10)


def marks(paths):
    (info,) = rollbook.load(paths).infos()
    return info.excluded, info.tags


def test_marks_hold_whichever_copy_is_read(tmp_path):
    stores = a, b = tmp_path / "a", tmp_path / "b"
    job(a), rollbook.sync(a, b)
    rollbook.exclude(a, "first"), rollbook.tag(a, "paper"), rollbook.include(a)
    rollbook.exclude(b, "a bug")
    for paths in itertools.permutations(stores):
        assert marks(paths) == ("a bug", ("paper",))
    both = rollbook.load(stores)
    rollbook.include(both)
    assert both.infos()[0].excluded is None
    assert marks(a) == marks(b) == (None, ("paper",))


def test_marks_hold_after_a_rename_and_a_sync(tmp_path):
    run = job(tmp_path / "a", name="run")
    rollbook.sync(tmp_path / "a", tmp_path / "b")
    rollbook.exclude(shutil.move(run.path, run.path.with_name("run-with-a-bug")), "a bug")
    rollbook.sync(tmp_path / "a", tmp_path / "b")
    assert marks(tmp_path / "b") == ("a bug", ())
    assert job(tmp_path / "b").previous_status is None


@pytest.mark.parametrize(
    ("key", "is_setting"),
    [("pool_token", True), ("lora_rank", True), ("reward_version", True), ("torch_version", False)],
)
def test_recording_and_analysis_agree_on_what_is_a_setting(tmp_path, key, is_setting):
    for value in 1, 2:
        with rollbook.start(
            tmp_path, name=f"v{value}", algo="a", env="e", seed=0, config={key: value}
        ) as run:
            run.log({"eval/return": value}, 10)
    assert setting_keys(rollbook.load(tmp_path).infos()) == [key] * is_setting
    refusal = pytest.raises(ValueError, match=key) if is_setting else contextlib.nullcontext()
    with refusal, rollbook.start(tmp_path, name="v1", resume=True, config={key: 3}) as run:
        run.rewind(0)
