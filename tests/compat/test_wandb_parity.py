"""The same scripts, with the real package offline and with the drop-in."""

import numpy as np
import pandas as pd
import pytest

import rollbook
from rollbook.compat import wandb as drop_in
from tests.support import cli


def plain_calls(wandb):
    for step in range(300):
        wandb.log(
            {
                "loss": 1 / (step + 1),
                "done": step == 4,
            }
        )
    wandb.log({"loss": 0, "note": "text", "_private": 1})
    wandb.log({})
    wandb.log({"nested": {"a": np.float32(0.5), "b": {"c": np.array([2])}}, "nan": float("nan"), "no": None})


def given_steps(wandb):
    for step in range(0, 1000, 10):
        wandb.log({"loss": step / 2, "kept": 1}, step=step)
        wandb.log({"loss": step / 4}, step=step)
        wandb.log({"return": step}, step=step, commit=step == 20)
    wandb.log({"last": 1})
    wandb.log({"last": 2})


def counter_comes_last(wandb):
    for update in range(1, 300):
        wandb.log({"loss": update}, commit=False)
        wandb.log({"global_step": 128 * update, "return": -update})
        if update % 50 == 0:
            wandb.log({"eval/return": update})


def defined_metrics(wandb):
    wandb.define_metric("ret*", step_metric="env_steps")
    wandb.define_metric("val/*", step_metric=wandb.define_metric("val/epoch"))
    for epoch in range(4):
        wandb.log({"env_steps": 1000 * epoch, "return": epoch**2, "late": 1})
        wandb.log({"val/epoch": epoch})
        wandb.log({"val/accuracy": epoch / 4})
    wandb.define_metric("late", step_metric="val/epoch")


def step_is_an_episode(wandb):
    for episode, length in enumerate(np.random.default_rng(0).integers(10, 200, 40).tolist()):
        wandb.log({"episode": episode, "timesteps": length, "return": length / 2}, step=episode)


def steps_begin_late(wandb):
    wandb.log({"baseline": 3})
    for step in range(100, 500, 100):
        wandb.log({"return": step}, step=step)


@pytest.fixture(scope="module")
def real():
    import wandb

    yield wandb
    wandb.teardown()


def record(wandb, folder, script, **options):
    folder.mkdir(exist_ok=True)
    settings = {"silent": True, "console": "off", "x_disable_stats": True, "x_disable_meta": True}
    with wandb.init(dir=folder, mode="offline", settings=settings, **options) as run:
        script(wandb)
        return run.step


def history(folder):
    frame = rollbook.load(folder).scalars()[["metric", "clock", "step", "value"]]
    return frame.sort_values(["metric", "clock", "step"], kind="stable", ignore_index=True)


@pytest.mark.parametrize(
    "script",
    [plain_calls, given_steps, counter_comes_last, defined_metrics, step_is_an_episode, steps_begin_late],
)
def test_the_same_history(tmp_path, real, script):
    assert record(drop_in, tmp_path / "ours", script) == record(real, tmp_path / "theirs", script)
    assert len(history(tmp_path / "ours")) > 4
    pd.testing.assert_frame_equal(history(tmp_path / "ours"), history(tmp_path / "theirs"))


@pytest.mark.parametrize("labelled_by", ["config", "late config", "name", "group", "name"])
def test_the_same_table(tmp_path, real, labelled_by):
    tables = []
    for wandb in (drop_in, real):
        folder = tmp_path / wandb.__name__
        for algo, seed in [("ppo", 0), ("ppo", 1), ("sac", 0), ("sac", 1)]:
            config = {"algo": algo, "env_id": "Hopper-v4", "seed": seed}

            def script(wandb, config=config):
                if labelled_by == "late config":
                    wandb.config.update(config)
                for step in range(1000, 11_000, 1000):
                    wandb.log(
                        {"global_step": step, "eval/return": step * ord(config["algo"][0]) + config["seed"]}
                    )

            options = {
                "config": {"config": config},
                "name": {"name": f"Hopper-v4__{algo}__seed{seed}"},
                "group": {"config": config | {"algo": "ours"}, "group": f"with-{algo[0]}"},
            }
            record(wandb, folder, script, **options.get(labelled_by, {}))
        scores = rollbook.load(folder).scores("eval/return", how="last")
        assert sorted(scores["score"]) == [1_120_000, 1_120_001, 1_150_000, 1_150_001]
        assert scores["algo"].nunique() == 2
        shown = cli("table", folder, "--metric", "eval/return")
        assert "Hopper-v4" in shown.out
        tables.append((shown.out, scores[["algo", "env", "seed", "score"]].values.tolist()))
    assert tables[0] == tables[1]
