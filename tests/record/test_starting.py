import argparse
import dataclasses
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rollbook
from tests.support import python


def manifest(run):
    return json.loads((run.path / "run.json").read_text())


def statuses(root):
    return rollbook.load(root).runs()["status"].tolist()


@dataclasses.dataclass
class Settings:
    lr: float
    net: dict


def test_every_kind_of_config_gives_the_same_json(tmp_path):
    from omegaconf import OmegaConf

    plain = {"lr": 0.5, "net": {"sizes": [64, 64], "rate": 0.5}}
    kinds = [
        plain,
        Settings(np.float32(0.5), {"sizes": np.array([64, 64]), "rate": 0.5}),
        argparse.Namespace(lr=0.5, net=argparse.Namespace(sizes=(64, 64), rate=0.5)),
        OmegaConf.create({"lr": 0.5, "net": {"sizes": [64, 64], "rate": "${lr}"}}),
    ]
    for config in kinds:
        with rollbook.start(tmp_path, config=config, resume=True) as run:
            assert manifest(run)["config"] == plain
    assert len(rollbook.load(tmp_path)) == 1


def test_what_json_cannot_hold_is_text_without_addresses(tmp_path):
    config = {"path": Path("a/b"), "clip": float("inf"), "kind": dict, "thing": object(), 3: {2, 1}}
    with rollbook.start(tmp_path, config=config) as run:
        expected = {
            "path": "a/b",
            "clip": "inf",
            "kind": "builtins.dict",
            "thing": "<object object>",
            "3": [1, 2],
        }
        assert manifest(run)["config"] == expected


def test_provenance(tmp_path, monkeypatch):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *words], text=True).strip()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("API_TOKEN", "a-secret-value")
    Path("train.py").write_text("1")
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        git(*command)
    for dirty in (False, True):
        with rollbook.start() as run:
            found = manifest(run)["provenance"]
        assert (found["git"]["commit"], found["git"]["dirty"]) == (git("rev-parse", "HEAD"), dirty)
        Path("train.py").write_text("2")
    assert (found["command"], found["packages"]["numpy"]) == (sys.argv, np.__version__)
    assert not any(b"a-secret-value" in path.read_bytes() for path in run.path.iterdir())


def test_a_taken_name_points_to_resume_and_erases_nothing(tmp_path):
    with rollbook.start(tmp_path, name="a") as run:
        run.log_episodes([1, 2, 3], 1, [1, 2, 3])
    with pytest.raises(FileExistsError, match="resume=True"):
        rollbook.start(tmp_path, name="a")
    with rollbook.start(tmp_path, name="a", resume=True) as run:
        assert (run.previous_status, run.env_step, statuses(tmp_path)) == ("finished", 3, ["finished"])
        run.log_episodes([4, 5], 1, [1, 2])
        assert statuses(tmp_path) == ["running"]
    assert sorted(rollbook.load(tmp_path).episodes()["return"]) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("name", ["../out", "/etc/x", "..", "a/b", ".hidden", "a\0b", "é 试"])
def test_a_name_stays_inside_the_store(tmp_path, name):
    with rollbook.start(tmp_path / "runs", name=name) as run:
        assert run.path.parent == tmp_path / "runs"
    assert rollbook.load(tmp_path / "runs").runs()["run"].tolist() == [run.id]


def test_resume_takes_the_newest_equal_run(tmp_path):
    def begin(**arguments):
        with rollbook.start(tmp_path, **{"algo": "ppo", "seed": 0, "config": {"lr": 1}, **arguments}) as run:
            return run

    begin()
    newest = begin()
    others = [
        begin(seed=1, resume=True),
        begin(config={"lr": 2}, resume=True),
        begin(algo="sac", resume=True),
    ]
    assert [run.previous_status for run in others] == [None] * 3
    assert begin(resume=True).id == newest.id
    assert len(rollbook.load(tmp_path)) == 5


def test_a_time_stamp_in_the_config_is_named(tmp_path):
    with pytest.raises(RuntimeError), rollbook.start(tmp_path, config={"lr": 1, "log": {"at": 1}}) as first:
        raise RuntimeError
    with pytest.warns(rollbook.RollbookWarning, match=r"\(log\.at\).*name="):
        second = rollbook.start(tmp_path, config={"lr": 1, "log": {"at": 2}}, resume=True)
    second.close()
    assert second.id != first.id


def test_later_configs_are_kept_beside_the_first(tmp_path):
    with rollbook.start(tmp_path, name="a", seeds=[1, 2], config={"lr": 1}) as run:
        run.update_config({"lr": 9, "gamma": 0.9})
    with rollbook.start(tmp_path, name="a", config={"lr": 2}, resume=True) as run:
        assert run.seeds == (1, 2)
    assert [resume["config"] for resume in manifest(run)["resumes"]] == [{"lr": 2}]
    assert rollbook.load(tmp_path).infos()[0].config == {"lr": 1, "gamma": 0.9}
    with pytest.raises(ValueError, match=r"seeds=\[1, 2\]"):
        rollbook.start(tmp_path, name="a", seeds=[1, 2, 3], resume=True)


@pytest.mark.parametrize(
    ("ending", "exit_status", "status"),
    [
        ("pass", 0, "finished"),
        ("1 / 0", 1, "failed"),
        ("with run: sys.exit(0)", 0, "finished"),
        ("with run: sys.exit(3)", 3, "failed"),
        ("os._exit(0)", 0, "crashed"),
        ("os.kill(os.getpid(), 9)", -signal.SIGKILL, "crashed"),
    ],
)
def test_however_a_script_ends_its_points_are_there(tmp_path, ending, exit_status, status):
    code = f"""
        import os, sys, rollbook
        run = rollbook.start(sys.argv[1])
        for step in range(10):
            run.log({{"x": step}}, step)
        {ending}
    """
    python(code, tmp_path, status=exit_status)
    runs = rollbook.load(tmp_path)
    assert runs.runs()[["status", "last_step"]].values.tolist() == [[status, 9]]
    assert runs.scalars()["value"].tolist() == list(range(10))
    assert bool(list(tmp_path.rglob("*.journal"))) == (status == "crashed")
    with rollbook.start(tmp_path, resume=True) as run:
        assert (run.previous_status, run.env_step) == (status, 9)


def test_a_closed_run_says_so(tmp_path):
    run = rollbook.start(tmp_path)
    run.log({"x": 1}, 0)
    run.close()
    run.close()
    with pytest.raises(ValueError, match="closed"):
        run.log({"x": 1}, 1)
