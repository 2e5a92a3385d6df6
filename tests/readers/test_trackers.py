"""MLflow, Sacred, marl-eval, Hugging Face's Trainer and d3rlpy."""

import json
import math
import sqlite3
import sys
from contextlib import closing

import pytest

import rollbook
from tests.readers.files import event_file, labels, points, scalar, told, write


def dump(path, content):
    return write(path, json.dumps(content, indent=2))


def clocks(path):
    return {each.metric: each.clock for _, counts in rollbook.load(path).metrics_by_run() for each in counts}


def mlflow_run(folder, metrics, stage="active"):
    write(
        folder / "meta.yaml",
        f"experiment_id: '1'\nrun_id: {folder.name}\nlifecycle_stage: {stage}\nstatus: 4\n",
    )
    for name, value in {"algo": "ppo", "env.id": "Pong-v5", "seed": "2", "lr": "1e-3"}.items():
        write(folder / "params" / name, value)
    for name, text in metrics.items():
        write(folder / "metrics" / name, text)
    write(folder / "artifacts" / "table.csv", "step,reward\n1,1\n2,2\n")


def test_mlflows_file_store(tmp_path):
    text = "1000 1.5 1000\r\n2000 inf 2000 data digest\nnonsense\n3000 2.5 30"
    mlflow_run(tmp_path / "1" / "a", {"eval/reward": text})
    mlflow_run(tmp_path / "1" / "b", {"reward": "1 1 1\n"}, "deleted")
    (info,) = rollbook.load(tmp_path).infos()
    assert (info.algo, info.env, info.seeds, info.status) == ("ppo", "Pong-v5", (2,), "failed")
    assert info.config["lr"] == 0.001
    found, said = told(lambda: points(tmp_path))
    assert found == {"eval/reward": [(1000, 1.5), (2000, math.inf)]} and "line 3" in said and "at 4" in said


def test_a_watched_mlflow_run_gains_a_metric(tmp_path):
    mlflow_run(tmp_path / "a", {"loss": "1 1 10\n"})
    runs = rollbook.load(tmp_path)
    assert set(runs.scalars().metric) == {"loss"}
    write(tmp_path / "a" / "metrics" / "eval" / "reward", "2 5 20\n")
    assert set(runs.scalars().metric) == {"loss", "eval/reward"}


@pytest.mark.parametrize(
    ("steps", "counter", "clock", "placed"),
    [
        ((0, 0, 0), None, "log_call", [0, 1, 2]),
        ((1, 2, 3), None, "step", [1, 2, 3]),
        ((1, 2, 3), "timesteps_total", "env_step", [10, 20, 30]),
        ((10, 20, 30), "episode", "episode", [10, 20, 30]),
    ],
)
def test_what_a_passed_step_counts(tmp_path, steps, counter, clock, placed):
    text = "".join(f"{index} {10 * index} {step}\n" for index, step in enumerate(steps, 1))
    mlflow_run(tmp_path / "a", {"x": text, counter or "y": text})
    assert clocks(tmp_path)["x"] == clock and [step for step, _ in points(tmp_path)["x"]] == placed


@pytest.mark.parametrize(("journal", "still_open"), [("delete", False), ("wal", False), ("wal", True)])
def test_mlflows_database_is_left_as_it_is(tmp_path, journal, still_open):
    folder = tmp_path / "a #1?"
    folder.mkdir()
    with closing(sqlite3.connect(folder / "mlflow.db")) as database:
        database.executescript(f"""
            PRAGMA journal_mode = {journal};
            CREATE TABLE experiments (experiment_id, name, lifecycle_stage);
            CREATE TABLE runs (run_uuid, name, status, start_time, lifecycle_stage, experiment_id);
            CREATE TABLE metrics (key, value, timestamp, run_uuid, step, is_nan);
            CREATE TABLE params (key, value, run_uuid);
            CREATE TABLE tags (key, value, run_uuid);
            INSERT INTO experiments VALUES (1, 'Default', 'active');
            INSERT INTO runs VALUES ('a', 'sac_seed4', 'FINISHED', 1, 'active', 1),
                ('b', '', '', 1, 'deleted', 1);
            INSERT INTO params VALUES ('env', 'Ant-v4', 'a');
            INSERT INTO metrics VALUES ('x', -{sys.float_info.max}, 1, 'a', 10, 0), ('x', 0, 2, 'a', 20, 1),
                ('x', 5, 3, 'a', 30, 0), ('x', 1, 1, 'b', 10, 0);
        """)
        if not still_open:
            database.close()
        before = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
        assert list(labels(folder).values()) == [("sac", "Ant-v4", 4)]
        low, missing, last = points(folder)["x"]
        assert low == (10, -math.inf) and math.isnan(missing[1]) and last == (30, 5)
        assert {path: path.stat().st_mtime_ns for path in folder.iterdir()} == before


def sacred_run(folder, seed, **files):
    dump(folder / "run.json", {"experiment": {"name": "pymarl"}, "status": "COMPLETED"})
    config = {"name": "qmix", "agent": "rnn", "learner": "q", "runner": "episode", "env": "sc2"}
    dump(folder / "config.json", config | {"env_args": {"map_name": "3m"}, "seed": seed})
    for name, content in ({"metrics": {}} | files).items():
        dump(folder / f"{name}.json", content)


def test_pymarls_two_records_of_a_run_count_once(tmp_path):
    for seed in (1, 2):
        values = [{"py/object": "numpy.float64", "value": seed + index / 4} for index in range(3)]
        pickled = [{"py/reduce": [{"py/function": "os.abort"}, {"py/tuple": []}]}]
        info = {
            "test_return_mean": values,
            "test_return_mean_T": [0, 10, 20],
            "grad_norm": pickled,
            "grad_norm_T": [5],
        }
        sacred_run(tmp_path / "sacred" / str(seed), seed, info=info)
        events = [scalar("test_return_mean", 10 * index, seed + index / 4) for index in range(4)]
        event_file(tmp_path / "tb_logs" / f"qmix__2020-01-0{3 - seed}", events)
    assert labels(tmp_path) == {"sacred/1": ("qmix", "3m", 1), "sacred/2": ("qmix", "3m", 2)}
    assert points(tmp_path) == {"test_return_mean": [(10 * i, s + i / 4) for s in (1, 2) for i in range(4)]}


def test_two_records_are_matched_where_steps_repeat(tmp_path):
    steps = [0] + [10 * (index // 2) for index in range(2, 40)]
    sacred_run(tmp_path / "sacred" / "1", 1, info={"x": list(range(39)), "x_T": steps})
    event_file(tmp_path / "tb_logs" / "a", [scalar("x", step, index) for index, step in enumerate(steps[:8])])
    assert list(labels(tmp_path)) == ["sacred/1"]


def test_sacreds_metrics_survive_a_cut_info_file(tmp_path):
    times = ["2020-01-01T00:00:00.500000", "2020-01-01T00:00:02"]
    sacred_run(tmp_path, 1, metrics={"x": {"steps": [10, 20], "timestamps": times, "values": [1, 2]}})
    write(tmp_path / "info.json", '{"y": [1], "y_T": [')
    frame, said = told(lambda: rollbook.load(tmp_path).scalars())
    assert frame.time.tolist() == [1577836800.5, 1577836802] and "info.json is not valid JSON" in said


def test_marl_eval_with_a_merged_copy(tmp_path):
    run = {"absolute_metrics": {"return": [9, 11]}}
    run |= {f"step_{n}": {"step_count": 100 * n, "return": [n, n + 2]} for n in (10, 2)}
    for name in ("run/metrics.json", "merged.json"):
        dump(tmp_path / name, {"vmas": {"balance": {"mappo": {"seed_7": run}}}})
    assert list(labels(tmp_path).values()) == [("mappo", "balance", 7)]
    assert points(tmp_path) == {"return": [(200, 3), (1000, 11)], "absolute/return": [(1000, 10)]}


def checkpoint(folder, step, scale=1):
    history = [{"reward": scale * each / 10, "step": each} for each in range(10, step + 1, 10)]
    dump(folder / f"checkpoint-{step}" / "config.json", {"sizes": [1, 2]})
    return dump(
        folder / f"checkpoint-{step}" / "trainer_state.json", {"global_step": step, "log_history": history}
    )


def test_a_trainers_checkpoints_and_events_are_one_run(tmp_path):
    for step in (20, 100):
        checkpoint(tmp_path, step)
    event_file(
        tmp_path / "runs" / "Jan01_host", [scalar("train/reward", step, step / 10) for step in (100, 110)]
    )
    assert points(tmp_path) == {"reward": [(10 * n, n) for n in range(1, 12)]}
    assert clocks(tmp_path) == {"reward": "gradient_step"}


def test_a_cut_checkpoint_gives_way_to_the_one_before(tmp_path):
    checkpoint(tmp_path, 20)
    newest = checkpoint(tmp_path, 30)
    newest.write_bytes(newest.read_bytes()[:-20])
    found, said = told(lambda: points(tmp_path))
    assert found == {"reward": [(10, 1), (20, 2)]} and "checkpoint-30" in said


def test_two_trainings_in_one_output_folder_stay_apart(tmp_path):
    checkpoint(tmp_path / "grpo", 30)
    checkpoint(tmp_path / "grpo", 20, scale=2)
    assert told(lambda: labels(tmp_path))[0].keys() == {"grpo/checkpoint-20", "grpo/checkpoint-30"}


@pytest.mark.parametrize(
    ("folder", "params", "metric", "found", "clock"),
    [
        (
            "CQL_hopper-v0_1_20210617091227",
            {"algorithm": "CQL"},
            "environment",
            ("CQL", "hopper-v0", 1),
            "gradient_step",
        ),
        (
            "AWAC_finetuning_ant-v0_2",
            {"config": {"type": "awac"}},
            "rollout_return",
            ("AWAC", "ant-v0", 2),
            "env_step",
        ),
        ("DiscreteCQL", {"config": {}}, "loss", ("DiscreteCQL", None, None), "gradient_step"),
    ],
)
def test_d3rlpy(tmp_path, folder, params, metric, found, clock):
    dump(tmp_path / folder / "params.json", params | {"observation_shape": [3], "action_size": 1})
    write(tmp_path / folder / f"{metric}.csv", "\ufeff1,1000,2.5\r\n2;2000;3.5")
    write(tmp_path / folder / "q.weight_grad.csv", "epoch,step,min,max\n1,1000,0,1\n")
    assert labels(tmp_path) == {folder: found} and clocks(tmp_path) == {metric: clock}
    assert points(tmp_path) == {metric: [(1000, 2.5), (2000, 3.5)]}
    write(tmp_path / folder / f"{metric}.csv", '"1","500","2.5"\n2,"1,000",3.5\n')
    found, said = told(lambda: points(tmp_path))
    assert found == {metric: [(500, 2.5)]} and "line 2" in said
