"""Published curves, packed and space-separated tables, and trainers with conventions of their own."""

import gzip
import json

import numpy as np
import pytest

import rollbook
from rollbook.analysis.default_metric import default_metric
from rollbook.readers.tabular import files
from tests.readers.files import event_file, labels, points, scalar, told, write

pytestmark = pytest.mark.filterwarnings("ignore::rollbook.RollbookWarning")


def returns(path):
    """The default metric, its clock, and the points of all runs."""
    runs, metric, _ = default_metric(rollbook.load(path))
    frame = runs.scalars(metric)
    return metric, *set(frame.clock), list(zip(frame.step, frame.value, strict=True))


def test_records_of_xs_and_ys(tmp_path):
    record = {"task": "dmc_dog_run", "method": "ours", "xs": [0.0, 10.0, 20.0]}
    records = [record | {"seed": "a", "ys": [None, 1, 2]}, record | {"seed": "b", "ys": [3, 4]}]
    write(tmp_path / "dmc-ours.json.gz", gzip.compress(json.dumps(records).encode()))
    assert list(labels(tmp_path).values()) == [("ours", "dmc_dog_run", 0), ("ours", "dmc_dog_run", 1)]
    found, said = told(lambda: points(tmp_path))
    assert found == {"ys": [(10, 1), (20, 2)]} and "record 2: 'ys' has 3 steps for 2 values" in said


def test_dopamine_runs_are_the_repeats_of_an_iteration(tmp_path):
    rows = [
        {"Iteration": step, "Value": 10 * run + step, "Agent": "DQN"} for step in (0, 1) for run in (0, 1)
    ]
    write(tmp_path / "pong.json", json.dumps(rows, indent=1))
    assert list(labels(tmp_path).values()) == [("DQN", "pong", 0), ("DQN", "pong", 1)]
    assert returns(tmp_path) == ("Value", "iteration", [(0, 0), (1, 1), (0, 10), (1, 11)])


def test_json_whose_keys_name_the_runs(tmp_path):
    seeds = {f"seed_{seed}": {"million_steps": [0.01], "return": [seed]} for seed in (3, 4)}
    write(tmp_path / "all.json", json.dumps({"push": {"SAC": seeds, "a/b": seeds}}))
    assert sorted(labels(tmp_path).values()) == [
        (algo, "push", seed) for algo in ("SAC", "a/b") for seed in (3, 4)
    ]
    assert sorted(returns(tmp_path)[2]) == [(10_000, 3), (10_000, 3), (10_000, 4), (10_000, 4)]


def test_arrays_named_after_their_metric_are_one_run(tmp_path):
    np.save(tmp_path / "dqn_seed1_rewards.npy", [[1.0], [2.0]])
    np.savetxt(tmp_path / "dqn_seed1_losses.txt", [5, 6, 7, 8])
    np.save(tmp_path / "dqn_seed1_weights.npy", [9.0, 9.0])
    assert labels(tmp_path) == {"dqn_seed1": ("dqn", None, 1)}
    assert points(tmp_path) == {"rewards": [(0, 1), (1, 2)], "losses": [(0, 5), (1, 6), (2, 7), (3, 8)]}


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


@pytest.mark.parametrize("damage", ["objects", "cut", "matrix", "huge"])
def test_an_array_that_is_no_curve_costs_only_itself(tmp_path, damage):
    np.save(tmp_path / "good.npy", [1.0, 2.0])
    bad = tmp_path / "bad.npy"
    np.save(bad, {"objects": np.array([Trap()]), "matrix": np.ones((3, 3))}.get(damage, np.ones(99)))
    content = bad.read_bytes()
    bad.write_bytes(
        {"cut": content[:200], "huge": content.replace(b"(99,), }" + b" " * 9, b"(99999999999,), }")}.get(
            damage, content
        )
    )
    found, said = told(lambda: points(tmp_path))
    assert found == {"value": [(0, 1), (1, 2)]} and "bad.npy" in said


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("progress.csv.gz", "step,x\n1,2\n3,4\n"),
        ("metrics.jsonl.gz", '{"step": 1, "x": 2}\n{"step": 3, "x": 4}\n'),
        ("log.txt", "step x\n1 2\n3 4\n"),
        ("log.txt", "My first run\n#   step      x \r\n       1    2.0 \r\n       3    4.0 \r\n"),
    ],
)
def test_packed_and_spaced_tables(tmp_path, name, content):
    write(tmp_path / "ppo/seed0" / name, gzip.compress(content.encode()) if name.endswith(".gz") else content)
    assert labels(tmp_path) == {"ppo/seed0": ("ppo", None, 0)} and points(tmp_path) == {"x": [(1, 2), (3, 4)]}


def test_a_packed_file_that_is_cut_or_too_large_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_DECOMPRESSED", 1 << 20)
    write(tmp_path / "a.csv", "step,x\n1,2\n")
    write(tmp_path / "b.csv.gz", gzip.compress(b"step,x\n1,3\n")[:-9])
    write(tmp_path / "c.csv.gz", gzip.compress(b"step,x\n" + b"1,3\n" * (1 << 19)))
    found, said = told(lambda: points(tmp_path))
    assert found == {"x": [(1, 2)]} and "b.csv.gz is not a whole gzip" in said and "limit of 1 MB" in said


def test_a_file_that_is_not_one_table_is_refused(tmp_path):
    write(tmp_path / "a.csv", "step,x\n" + "1,2,3\n" * 99 + "2,2\n")
    with pytest.raises(ValueError, match="is not one table"):
        rollbook.load(tmp_path)


@pytest.mark.parametrize(
    ("columns", "metric"),
    [
        (
            "evaluation/num steps total,exploration/num steps total,evaluation/Average Returns,reward",
            "evaluation/Average Returns",
        ),
        ("Epoch,Number of env steps total,AverageReturn,Test Rewards Mean", "AverageReturn"),
        (
            "Evaluation/Iteration,TotalEnvSteps,Evaluation/AverageReturn,Evaluation/AverageDiscountedReturn",
            "Evaluation/AverageReturn",
        ),
        ("total/epochs,total/steps,eval/return,rollout/return", "eval/return"),
        ("episodes,steps,mean 100 episode reward,% time spent exploring", "mean 100 episode reward"),
        ("Train/Epoch,TotalEnvSteps,Metrics/EpRet,Value/reward", "Metrics/EpRet"),
        ("eval/total_steps,step,avg_return,critic/reward", "avg_return"),
    ],
)
def test_the_step_and_return_of_a_trainers_table(tmp_path, columns, metric):
    write(tmp_path / "progress.csv", f"{columns}\n1,100,5,0\n2,200,6,0\n")
    assert returns(tmp_path) == (metric, "env_step", [(100, 5), (200, 6)])


@pytest.mark.parametrize(
    ("tags", "clocks"),
    [
        ("rewards/step rewards/iter rewards/time", "env_step iteration second"),
        (
            "Train/mean_reward Train/mean_reward/time Perf/total_fps Perf/learning_time",
            "iteration second iteration iteration",
        ),
        ("ray/tune/env_runners/episode_return_mean", "iteration"),
        ("ray/tune/episode_reward_mean ray/tune/timesteps_total", "env_step env_step"),
        ("Eval/AverageReturns Train/AverageReturns Train/NumEpisodes", "iteration iteration iteration"),
    ],
)
def test_the_clocks_and_return_of_a_trainers_events(tmp_path, tags, clocks):
    event_file(tmp_path, [scalar(tag, 1, 1) for tag in tags.split()])
    found = dict(rollbook.load(tmp_path).metrics()[["metric", "clock"]].values)
    assert found == dict(zip(tags.split(), clocks.split(), strict=True))
    assert returns(tmp_path)[0] == tags.split()[0]


def test_ml_agents_labels(tmp_path):
    event_file(tmp_path / "first/Walker", [scalar("Environment/Cumulative Reward", 1, 1)])
    write(
        tmp_path / "first/configuration.yaml",
        "behaviors: {Walker: {trainer_type: sac}}\nenv_settings: {seed: 4}",
    )
    assert labels(tmp_path) == {"first/Walker": ("sac", "Walker", 4)}


def test_a_space_in_a_monitors_header(tmp_path):
    write(tmp_path / "0.monitor.csv", '# {"t_start": 1.5e9, "env_id": "Hopper-v2"} \nr,l,t\n5,8,1\n')
    assert rollbook.load(tmp_path).episodes()[["env", "time", "return"]].values.tolist() == [
        ["Hopper-v2", 1.5e9 + 1, 5]
    ]


def test_events_logged_by_iteration_beside_a_counter_of_env_steps(tmp_path):
    points = [("Eval_AverageReturn", 0, 5), ("Eval_AverageReturn", 1, 6), ("Eval_AverageReturn", 2, 7)]
    points += [("Train_EnvstepsSoFar", step, 1000 * step + 1000) for step in range(3)]
    event_file(tmp_path / "pg_rtg_CartPole-v0_28-07-2020_00-18-04", [scalar(*point) for point in points])
    assert list(labels(tmp_path).values()) == [("pg_rtg", "CartPole-v0", None)]
    assert returns(tmp_path) == ("Eval_AverageReturn", "env_step", [(1000, 5), (2000, 6), (3000, 7)])


def test_an_array_of_steps_and_values(tmp_path):
    np.save(tmp_path / "eval_rewards.npy", [[40, 0.5], [80, 1.5], [120, 1.0]])
    assert returns(tmp_path) == ("eval_rewards", "step", [(40, 0.5), (80, 1.5), (120, 1)])
