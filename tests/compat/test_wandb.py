import argparse
import json
import pickle
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rollbook
from rollbook.compat import wandb
from tests.integrations.support import example, kill_example_at_log
from tests.support import python


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    wandb.finish()


def points(metric, **options):
    return rollbook.load("wandb").scalars(metric, **options)[["step", "value"]].values.tolist()


def attached():
    found = rollbook.load("wandb").one().source.attachments()
    return {one.name: one for one in found if not one.superseded}


def test_init_labels_the_run_and_config_follows_changes():
    arguments = argparse.Namespace(env_id="Pong", lr=0.1, secret="x")
    run = wandb.init(
        project="p", name="a/b", tags=["t"], notes="why", config=arguments, config_exclude_keys=["secret"]
    )
    assert wandb.run is run is wandb.init()
    wandb.config.seed = 3
    wandb.config.update({"lr": 0.2, "algo": "dqn"}, allow_val_change=True)
    wandb.config.setdefaults({"lr": 9, "gamma": 0.99})
    run.tags += ("later",)
    assert (wandb.config.lr, run.config["gamma"], run.name) == (0.2, 0.99, "a/b")
    assert pickle.loads(pickle.dumps(wandb.config)) == dict(wandb.config)
    wandb.finish()
    (info,) = rollbook.load("wandb/p").infos()
    assert (info.algo, info.env, info.seeds, info.status) == ("dqn", "Pong", (3,), "finished")
    assert info.config == {"env_id": "Pong", "lr": 0.2, "seed": 3, "algo": "dqn", "gamma": 0.99}
    assert (info.tags, info.notes) == (("t", "later"), ("why",))
    assert wandb.run is None
    for late in (wandb.log, run.log, wandb.config.update):
        with pytest.raises(wandb.Error, match=r"wandb.init\(\)"):
            late({"a": 1})


@pytest.mark.filterwarnings("ignore:Runs that nothing shows")
def test_reinit_failure_and_disabled(tmp_path):
    with wandb.init(mode="disabled", config={"a": 1}, sync_tensorboard=True) as run:
        wandb.log({"x": 1, "image": wandb.Image(np.zeros((2, 2)))})
        wandb.watch(None)
        wandb.summary["best"] = wandb.config.a
        assert (run.disabled, run.summary["best"]) == (True, 1)
    assert not list(tmp_path.iterdir())
    first = wandb.init(id="same")
    beside = wandb.init(reinit="create_new")
    assert wandb.run is first is not beside
    with pytest.raises(ZeroDivisionError), wandb.init(id="same", reinit=True):
        wandb.log({"x": 1 / 0})
    assert sorted(info.status for info in rollbook.load("wandb").infos()) == [
        "failed",
        "finished",
        "finished",
    ]


def test_a_step_that_went_backwards_is_kept():
    with wandb.init() as run:
        for step in (10, 30, 20, 40):
            wandb.log({"x": step / 10}, step=step)
        assert run.step == 40
    assert points("x") == [[10, 1], [20, 2], [30, 3], [40, 4]]


def test_a_kill_loses_no_uncommitted_row_and_a_resume_goes_on():
    code = """
        import os, sys
        from rollbook.compat import wandb
        wandb.init(id="job", name="n", config={"algo": "ppo", "seed": 1})
        wandb.summary["best"] = 7
        for step in range(10, 160, 10):
            wandb.log({"x": 0, "other": 0}, step=step)
        assert not {"wandb", "pandas", "pyarrow", "torch"} & set(sys.modules)
        os.kill(os.getpid(), 9)
    """
    python(code, status=-signal.SIGKILL)
    assert len(points("x")) == 15
    with pytest.raises(wandb.Error, match="has a run with the id"):
        wandb.init(id="job", resume="never")
    with pytest.raises(wandb.Error, match="has no run"):
        wandb.init(id="other", resume="must")
    with wandb.init(resume="auto") as run:
        assert (run.resumed, run.id, run.name, run.step) == (True, "job", "n", 151)
        assert (run.config.seed, run.summary["best"], run.summary["x"]) == (1, 7, 0)
        with pytest.warns(rollbook.RollbookWarning, match="from step 110 again"):
            wandb.log({"x": 1}, step=110)
        wandb.log({"x": 1}, step=120)
    assert points("x") == [[step, step > 100] for step in range(10, 130, 10)]
    assert len(points("other")) == 15
    assert rollbook.load("wandb").infos()[0].algo == "ppo"


def test_a_resume_goes_on_counting_calls():
    for value in (1, 2):
        with wandb.init(id="job", resume="allow"):
            wandb.log({"x": value})
            wandb.log({"x": value})
    assert points("x") == [[0, 1], [1, 1], [2, 2], [3, 2]]


def test_texts_and_media_move_with_their_row_and_never_cost_a_number():
    import matplotlib.pyplot as plt

    table = wandb.Table(columns=["prompt", "reward"], data=[["007", 1.0]])
    table.add_data("=1", 0.5)
    plt.plot([1, 2])
    media = {
        "phase": "warm-up.png",
        "list": [1, "a"],
        "table": table,
        "frame": wandb.Table(dataframe=pd.DataFrame({"prompt": ["x"]})),
        "images": [wandb.Image(np.random.default_rng(0).normal(size=(3, 8, 8)), caption="seen")],
        "figure": wandb.Image(plt),
        "video": wandb.Video(np.zeros((2, 3, 16, 16), np.uint8), fps=2),
        "binned": wandb.Histogram(np_histogram=np.histogram([0, 1, 1, 4], bins=4)),
        "array": np.arange(100),
    }
    plt.close()
    with wandb.init():
        wandb.log(media, commit=False)
        with pytest.warns(rollbook.RollbookWarning, match="'broken' is not recorded"):
            wandb.log({"global_step": 64, "broken": wandb.Image("missing.png"), "x": 1})
    assert points("x") == [[64, 1]]
    found = attached()
    assert {(one.step, one.clock) for one in found.values()} == {(64, "env_step")}
    assert {name: one.kind for name, one in found.items()} == {
        **dict.fromkeys(["phase", "list", "images/0/caption"], "text"),
        **dict.fromkeys(["table", "frame"], "table"),
        **dict.fromkeys(["images/0", "figure"], "image"),
        **dict.fromkeys(["binned", "array"], "histogram"),
        "video": "video",
    }
    assert [found[name].content.read() for name in ("phase", "list")] == [b"warm-up.png", b'[1, "a"]']
    assert found["binned"].content.counts == [1, 2, 0, 1]
    assert rollbook.load("wandb").tables("table")[["prompt", "reward"]].values.tolist() == table.data


def test_a_text_that_repeats_takes_one_file():
    with wandb.init() as run:
        for _ in range(5):
            wandb.log({"phase": "train"})
    assert len(rollbook.load("wandb").one().source.attachments()) == 5
    assert len(list(run.rollbook.path.glob("attachments/*"))) == 1


def test_summary():
    with wandb.init() as run:
        wandb.define_metric("loss", summary="min,mean")
        for value in (3, 1, 2):
            wandb.log({"loss": value, "x": value, "nested": {"a": value}})
        run.summary.update({"best": 5})
        assert (run.summary["loss"], wandb.summary["x"]) == ({"min": 1, "mean": 2}, 2)
        assert run.summary["nested"] == {"a": 2}
    assert json.loads(attached()["summary"].content.read()) == {"best": 5}


def test_what_has_no_meaning_says_so_once():
    with pytest.warns(rollbook.RollbookWarning) as said, wandb.init() as run:
        for _ in range(2):
            assert wandb.login(key="k")
            wandb.watch(object(), log="all")
            run.save("*.pt")
            wandb.alert("title", "text", level=wandb.AlertLevel.WARN)
            artifact = wandb.Artifact("model", type="model")
            with artifact.new_file("f") as file:
                file.write("x")
            run.log_artifact(artifact).wait()
            wandb.log({"sound": wandb.Audio([0.0]), "x": 1})
    names = ["wandb.login", "wandb.watch", "wandb.save", "wandb.log_artifact", "'sound'"]
    assert [str(one.message).split()[0] for one in said] == names
    assert len(points("x")) == 2


def test_a_fork_adds_its_points_and_amends_none_of_its_parents():
    code = """
        import multiprocessing
        from rollbook.compat import wandb
        fork = multiprocessing.get_context("fork")
        wandb.init()
        wandb.log({"x": 1}, commit=False)
        child = fork.Process(target=wandb.log, args=[{"y": 2, "global_step": 5}])
        child.start()
        child.join()
        wandb.log({"global_step": 9})
    """
    python(code)
    assert (points("x"), points("y")) == ([[9, 1]], [[5, 2]])


@pytest.mark.parametrize("package", ["torch.utils.tensorboard", "tensorboardX"])
def test_sync_tensorboard(package):
    __import__(package)
    with sys.modules[package].SummaryWriter("events") as writer:
        with wandb.init(sync_tensorboard=True):
            writer.add_scalar("charts/return", 1.5, 100)
            writer.add_scalars("loss", {"a": 1, "b": 2}, 200)
            wandb.log({"eval": 3})
        writer.add_scalar("charts/return", 9, 300)
    # One package names the folders of add_scalars "loss_a", and the other "loss/a".
    frame = rollbook.load("wandb").scalars().replace("loss/", "loss_", regex=True)
    found = frame[["metric", "step", "value"]].values.tolist()
    assert sorted(found) == [
        ["charts/return", 100, 1.5],
        ["eval", 200, 3],
        ["loss_a/loss", 200, 1],
        ["loss_b/loss", 200, 2],
    ]


def test_install_stands_in_inside_libraries():
    code = """
        import importlib.metadata, importlib.util
        from rollbook.compat import wandb as ours
        ours.install()
        import wandb
        from wandb.integration.sb3 import WandbCallback
        from wandb.sdk.lib.config_util import ConfigError
        from wandb.sdk.wandb_run import Run
        from stable_baselines3 import A2C
        assert wandb is ours and importlib.util.find_spec("wandb") and issubclass(ConfigError, Exception)
        assert importlib.metadata.version("wandb") == wandb.__version__
        config = {"env_name": "CartPole-v1"}
        run = wandb.init(id=wandb.util.generate_id(), config=config, sync_tensorboard=True)
        assert isinstance(run, Run)
        model = A2C("MlpPolicy", "CartPole-v1", seed=4, tensorboard_log="events")
        model.learn(100, log_interval=10, callback=WandbCallback(model_save_path=run.dir))
    """
    python(code)
    (info,) = rollbook.load("wandb").infos()
    assert (info.algo, info.env, info.seeds, info.status) == ("A2C", "CartPole-v1", (4,), "finished")
    assert [step for step, _ in points("rollout/ep_rew_mean")] == [50, 100]


def test_the_example_survives_a_kill(tmp_path):
    kill_example_at_log("wandb_script", 1500, "--root", tmp_path)
    before = points("train/return")
    with pytest.warns(rollbook.RollbookWarning, match="superseded"):
        example("wandb_script")["train"](tmp_path, 0, 3000)
    steps = np.array([step for step, _ in points("train/return")])
    assert (np.diff(steps) > 0).all() and steps[-1] >= 3000
    assert [point for point in before if point[0] <= 1000] == points("train/return")[: (steps <= 1000).sum()]
    assert len(points("train/return", superseded=True)) > len(steps)


def test_resuming_without_an_id_leaves_the_run_of_another_seed_alone():
    for seed in (0, 1):
        assert not wandb.init(resume=True, config={"algo": "a", "seed": seed, "job": 1}).resumed
        wandb.log({"x": seed}, step=10)
        wandb.finish(exit_code=1)
    with pytest.warns(rollbook.RollbookWarning, match=r"other settings \(job\)"):
        assert wandb.init(resume=True, config={"seed": 0, "job": 2}).summary["x"] == 0
    wandb.finish()
    runs = [rollbook.load(folder).scalars("x") for folder in Path("wandb").glob("*/*")]
    assert sorted(one[["seed", "value"]].values.tolist() for one in runs) == [[[0, 0]], [[1, 1]]]


def test_an_evaluation_at_step_minus_one_does_not_stop_the_training():
    assert wandb.api.api_key
    with wandb.init():
        with pytest.warns(rollbook.RollbookWarning, match="at step 0"):
            wandb.log({"x": 1}, step=-1)
        wandb.log({"x": 2}, step=10)
    assert points("x") == [[0, 1], [10, 2]]


def test_a_script_that_fails_while_it_looks_at_a_finished_run_changes_nothing():
    with wandb.init(id="job", name="n", config={"seed": 1}) as run:
        wandb.log({"x": 1})
    before = {path: path.read_bytes() for path in run.rollbook.path.iterdir()}
    with pytest.raises(KeyError), wandb.init(id="job", resume="must", config={"seed": 1}):
        wandb.summary["y"]
    assert {path: path.read_bytes() for path in run.rollbook.path.iterdir()} == before


def train(steps, value, **options):
    run = wandb.init(id="job", resume="allow", reinit="create_new", config={"algo": "a"}, **options)
    for step in steps:
        run.log({"global_step": step, "loss": value, "eval/return": value})
    return run


@pytest.mark.filterwarnings("ignore::rollbook.RollbookWarning")
@pytest.mark.parametrize("first", [2, 4])
def test_jobs_that_linger_on_an_id_stop_counting(first):
    oldest, old = train([1, 2], 0), train([2, 3], 0)
    new = train([first, 5], 1)
    for job in oldest, old:
        job.log({"global_step": 6, "loss": -1})
    new.finish(), old.finish(exit_code=1), oldest.finish(exit_code=1)
    assert points("loss") == [*([step, 0] for step in range(1, first)), [first, 1], [5, 1]]
    assert rollbook.load("wandb").infos()[0].status == "finished"


@pytest.mark.parametrize("exit_code", [0, 1, None])
def test_scoring_old_checkpoints_replaces_only_their_points(exit_code):
    training = train([1, 2, 3, 4], 0)
    if exit_code is not None:
        training.finish(exit_code)
    with wandb.init(id="job", resume="must", reinit="create_new") as scoring:
        for step in 2, 3:
            scoring.log({"global_step": step, "eval/return": 9})
    assert sorted(points("eval/return")) == [[1, 0], [2, 9], [3, 9], [4, 0]]
    assert len(points("loss")) == 4
    if exit_code is None:
        assert not training.rollbook.superseded and rollbook.load("wandb").infos()[0].status == "running"
        training.finish()


def test_labels_survive_a_framework_but_follow_their_user():
    with wandb.init(config={"algo": "a", "env": {"name": "Ant-v4"}, "seed": 1}) as run:
        run.config.update({"env": {"torch": "2.9"}}, allow_val_change=True)
        exec(compile("run.config.update({'seed': 42})", "/lib/site-packages/trainer.py", "exec"))
        assert (run.rollbook.env, run.rollbook.seed) == ("Ant-v4", 1)
        run.config.update({"seed": 2}, allow_val_change=True)
    (info,) = rollbook.load("wandb").infos()
    assert (info.env, info.seeds) == ("Ant-v4", (2,))


def test_several_summaries_and_a_score_that_is_only_there():
    with wandb.init(id="job") as run:
        run.define_metric("x", summary="min"), run.define_metric("x", summary="max")
        for step, x in (10, 3), (20, 5), (30, 4):
            run.log({"x": x}, step=step)
        assert (run.summary["x"], run.summary["_step"]) == ({"min": 3, "max": 5}, 30)
        run.log({"once": 1}, step=30)
        run.summary.update({"test": 1, "x": 99, "once": 99})
        run.summary["test"] = 2
    assert (points("test"), points("once"), len(points("x"))) == ([[30, 2]], [[30, 1]], 3)
    with wandb.init(id="job", resume="must") as run:
        run.summary["test"] = 3
    assert (points("test"), points("once")) == ([[30, 3]], [[30, 1]])
