"""A store of format version 1 opens whole. Neither the store nor these values may change."""

import shutil
from pathlib import Path

import pytest

import rollbook
from rollbook.query.details import details
from tests.support import cli

STORE = Path(__file__).with_name("v1")

SCALARS = """\
killed,5,loss,env_step,1,1.0,False
killed,5,loss,env_step,2,2.0,False
killed,5,loss,env_step,3,5.0,False
killed,5,lr,env_step,0,0.1,False
killed,5,lr,env_step,1,0.2,False
killed,5,lr,env_step,2,0.3,False
killed,5,lr,env_step,5,9.0,True
killed,6,loss,env_step,1,3.0,False
killed,6,loss,env_step,2,4.0,False
killed,6,loss,env_step,4,6.0,False
killed,6,lr,env_step,0,0.1,False
killed,6,lr,env_step,1,0.2,False
killed,6,lr,env_step,2,0.3,False
killed,6,lr,env_step,5,9.0,True
resumed,3,Reward / best (é),env_step,10,-inf,False
resumed,3,loss,env_step,10,0.5,False
resumed,3,loss,env_step,1099511627776,nan,False
resumed,3,loss,env_step,20,0.25,False
resumed,3,loss,env_step,20,9.0,True
resumed,3,loss,env_step,30,8.0,True
resumed,3,q,gradient_step,1,1.5,False
resumed,3,q,gradient_step,2,9.0,True
sac-Hopper-seed1,1,loss,env_step,1,0.75,False
sac-Hopper-seed1,1,loss,env_step,2,0.5,False
"""
EPISODES = """\
killed,5,train,4,10.0,2.0,nan
killed,6,train,4,20.0,2.0,nan
killed,6,train,4,30.0,2.0,nan
resumed,3,eval,20,7.0,nan,nan
resumed,3,train,10,2.0,6.0,1.0
resumed,3,train,4,1.0,4.0,0.0
"""


def lines(frame, columns):
    return sorted(",".join(map(str, row)) for row in frame[columns.split()].values.tolist())


def test_every_point_and_episode():
    runs = rollbook.load(STORE)
    scalars = runs.scalars(superseded=True)
    assert lines(scalars, "run seed metric clock step value superseded") == SCALARS.splitlines()
    assert lines(runs.episodes(), "run seed split step return length success") == EPISODES.splitlines()
    assert scalars.query("algo == 'sac'")["time"].tolist() == [1700000000.5, 1700000001.5]


def test_labels_configs_remarks_and_attachments():
    runs = rollbook.load(STORE)
    killed, resumed, imported = map(details, runs.members)
    assert (killed.info.seeds, killed.info.last_step, killed.info.excluded) == ((5, 6), 4, "It crashed.")
    assert (resumed.info.status, resumed.info.tags, resumed.info.notes) == (
        "finished",
        ("paper",),
        ("A note.",),
    )
    assert resumed.info.config == {"gamma": 0.99, "lr": 0.001, "net": {"sizes": [64, 64]}}
    assert [resume["config"] for resume in resumed.resumes] == [{"lr": 0.002}]
    assert [(mark["step"], mark["counters"]) for mark in resumed.checkpoints] == [(10, {"epoch": 1})]
    assert resumed.provenance["command"] == ["train.py"]
    assert (imported.info.algo, imported.info.env) == ("sac", "Hopper")
    (note,) = runs.members[1].source.placed_notes("attachment")
    assert (STORE / "resumed" / "attachments" / note["file"]).read_text() == "It moves."


@pytest.mark.parametrize(("name", "step"), [("killed", 4), ("resumed", 10)])
@pytest.mark.filterwarnings("ignore:the run killed is excluded")
def test_its_runs_resume(tmp_path, name, step):
    store = shutil.copytree(STORE, tmp_path / "store")
    with rollbook.start(store, name=name, resume=True) as run:
        assert run.restore().step == step
        run.log({"loss": 0}, step + 1)
    assert rollbook.load(run.path).scalars("loss")["step"].max() == step + 1
    assert cli("check", store).status == 0
