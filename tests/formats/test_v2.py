"""A store of format version 2 opens whole. Neither the store nor these values may change."""

import json
import shutil
from pathlib import Path

import rollbook
from tests.formats.test_v1 import SCALARS, lines
from tests.support import cli

STORE = Path(__file__).with_name("v2")
REQUEUED = [
    line
    for step in range(20)
    for line in (
        f"requeued,4,loss,env_step,{step},{step:.1f},False",
        f"requeued,4,loss,env_step,{step + 1},-1.0,{step < 19}",
    )
]
TAKEN = [f"taken,7,loss,env_step,{rest}" for rest in ("1,1.0,False", "2,2.0,False", "2,-1.0,True")]


def test_every_point_and_the_error():
    runs = rollbook.load(STORE)
    found = lines(runs.scalars(superseded=True), "run seed metric clock step value superseded")
    assert found == sorted([*SCALARS.splitlines(), *REQUEUED, *TAKEN])
    assert (runs.infos()[-1].status, runs.infos()[-1].error) == ("failed", "ValueError: It diverged.")


def test_only_a_run_with_many_writers_needs_the_version():
    versions = {
        path.parent.name: json.loads(path.read_text())["format_version"] for path in STORE.glob("*/run.json")
    }
    assert versions == {"killed": 1, "requeued": 2, "resumed": 1, "sac-Hopper-seed1": 1, "taken": 1}


def test_its_runs_resume(tmp_path):
    store = shutil.copytree(STORE, tmp_path / "store")
    with rollbook.start(store, name="requeued", resume=True) as run:
        assert run.restore().step == 19
        run.rewind(17)
    assert rollbook.load(run.path).scalars("loss")["value"].tolist() == list(range(18))
    assert cli("check", store).status == 0


def test_forks_corrections_and_points_scored_again():
    runs = rollbook.load(STORE.with_name("v2-additions"))
    fork, parent = runs.infos()
    assert (fork.status, fork.lineage[0].run, fork.lineage[0].step) == ("unknown", "parent", 2)
    assert (parent.algo, parent.config, parent.corrections[0].old) == ("ppo", {"lr": 2}, "pop")
    assert runs.members[1].details().traceback == "ValueError: It diverged."
    points = ["fork,1,1.0", "fork,2,4.0", "fork,3,5.0", "parent,1,1.0", "parent,2,4.0", "parent,3,3.0"]
    assert lines(runs.scalars(), "run step value") == points
