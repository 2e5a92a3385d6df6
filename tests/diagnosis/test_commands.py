import io
import json
import os
import subprocess
import time
from contextlib import suppress

import numpy as np
import pytest
from rich.console import Console

import rollbook
from rollbook.analysis import diagnosis
from rollbook.analysis.diagnosis.traces import read_traces
from rollbook.cli.watch_screen import screen
from rollbook.live.monitor import Monitor
from rollbook.live.overview import overview_of
from rollbook.live.states import states_of
from rollbook.live.watcher import Watcher
from tests.support import cli

STEPS = np.arange(1, 201) * 100


def curves(seed):
    random = np.random.default_rng(seed)
    return {
        "rollout/ep_rew_mean": 100 * np.minimum(STEPS / 6000, 1) + seed + random.normal(0, 2, 200),
        "train/loss": random.uniform(1, 2, 200),
        "train/entropy": random.uniform(0.6, 0.7, 200),
    }


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Seed 3 blows up step by step, seed 4 never learns, and seed 5 raises an error."""
    root = tmp_path_factory.mktemp("runs")
    for seed in range(6):
        config = {"lr": 0.1 if seed == 3 else 0.001, "total_timesteps": 20_000, "log_dir": f"logs/{seed}"}
        labels = {"name": f"s{seed}", "algo": "ppo", "env": "Pong", "seed": seed}
        with suppress(MemoryError), rollbook.start(root, config=config, **labels) as run:
            values, count = curves(seed), 100 if seed == 5 else 200
            if seed == 3:
                values["train/entropy"][STEPS >= 11_000] = 0.01
                values["train/loss"][STEPS >= 12_000] *= 1e4
                values["rollout/ep_rew_mean"][STEPS >= 13_000] = 1
                values["train/loss"][STEPS >= 16_000] = np.nan
            if seed == 4:
                values["rollout/ep_rew_mean"] /= 50
            for start in range(0, count, 50):
                part = slice(start, start + 50)
                run.log_many({name: own[part] for name, own in values.items()}, STEPS[part])
                run.checkpoint(int(STEPS[part][-1]))
            if seed == 5:
                raise MemoryError
    return root


def as_json(*arguments):
    done = cli(*arguments, "--json")
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_diagnose_tells_the_order_of_events(store):
    found = as_json("diagnose", store)
    assert [(one["seed"], one["kind"], one["metric"], one["checkpoint"]) for one in found] == [
        (3, "explosion", "train/loss", 10_000),
        (3, "collapse", "rollout/ep_rew_mean", 10_000),
        (3, "nan", "train/loss", 15_000),
        (4, "departure", "rollout/ep_rew_mean", None),
        (5, "crashed", None, 10_000),
    ]
    assert [one["step"] for one in found if one["seed"] != 4] == [12_000, 13_000, 16_000, 10_000]
    assert [(move["metric"], move["step"]) for move in found[0]["moved"]] == [
        ("train/entropy", 11_000),
        ("train/loss", 12_000),
        ("rollout/ep_rew_mean", 13_000),
    ]
    assert "lr=0.1." in found[0]["message"] and found[3]["config"] == {}


def test_faults_set_the_exit_code_only_when_asked(store):
    assert cli("diagnose", store).status == 0
    assert cli("diagnose", store, "--exit-code").status == 3
    assert cli("diagnose", store, "--exit-code", "-w", "seed=0,1,2").status == 0
    assert "no metric 'retrun'" in cli("diagnose", store, "-m", "retrun").err


def test_a_poor_setting_with_seeds_of_its_own_is_no_departure(tmp_path):
    for seed in range(10):
        with rollbook.start(tmp_path, algo="ppo", seed=seed, config={"lr": seed < 3}) as run:
            run.log_many({"return": curves(seed)["rollout/ep_rew_mean"] / (50 if seed < 3 else 1)}, STEPS)
    assert as_json("diagnose", tmp_path) == []


def test_one_seed_of_a_vectorised_run_and_another_clock(tmp_path):
    with rollbook.start(tmp_path, seeds=[7, 8]) as run:
        for update in range(1, 11):
            run.log({"entropy": [1, 1]}, 100 * update)
            run.log({"loss": [1, np.inf if update == 6 else 1]}, update, clock="gradient_step")
            if update % 2:
                run.checkpoint(100 * update)
    (fault,) = diagnosis.diagnose(rollbook.load(tmp_path)).faults
    assert (fault.seed, fault.step, fault.clock, fault.checkpoint) == (8, 6, "gradient_step", 500)


def test_another_tools_log_that_stops_early(tmp_path):
    rows = [f"ppo,Pong,{seed},{step},{step}" for seed in range(4) for step in range(50 if seed == 2 else 100)]
    (tmp_path / "log.csv").write_text("\n".join(["algo,env,seed,step,return", *rows]))
    assert as_json("diagnose", tmp_path) == []  # It may still be growing.
    os.utime(tmp_path / "log.csv", (1e9, 1e9))
    (found,) = as_json("diagnose", tmp_path)
    assert (found["seed"], found["kind"], found["step"]) == (2, "stalled", 49)


def state_of(runs):
    (state,) = states_of(runs.infos(), diagnosis.diagnose(runs)).values()
    return state


def test_a_running_job_has_a_time_left_until_it_stalls(tmp_path):
    with rollbook.start(tmp_path, config={"total_timesteps": 1000}) as run:
        runs = rollbook.load(tmp_path)
        assert state_of(runs).speed is None
        run.log({"return": 1}, 100)
        time.sleep(0.05)
        run.log({"return": 2}, 250)
        state = state_of(runs)
        assert (state.progress, state.faults) == (0.25, [])
        assert state.speed == pytest.approx(150 / np.ptp(runs.members[0].points("return").stretches[0].time))
        assert state.seconds_left == pytest.approx(750 / state.speed)
        examined = [(state.info, diagnosis.examine(runs.members[0]))]
        (fault,) = diagnosis.conclude(examined, now=time.time() + 3600)
        assert (fault.kind, fault.step) == ("stalled", 250)


def test_a_long_run_is_thinned_and_keeps_the_step_of_its_nan(tmp_path):
    loss = np.ones(100_000)
    loss[83_001:] = np.nan
    with rollbook.start(tmp_path) as run:
        run.log_many({"loss": loss}, np.arange(len(loss)))
    runs = rollbook.load(tmp_path)
    assert len(read_traces(runs.members[0])[0][0].finite.step) <= 4096
    assert [fault.step for fault in diagnosis.diagnose(runs).faults] == [83_001]


def test_ls_and_show_tell_a_nan_seed(store):
    assert [line.split()[0] for line in cli("ls", store).out.splitlines() if "(NaN)" in line] == ["s3"]
    assert "finished (explosion, collapse, nan)" in cli("show", store, "s3").out
    latest = {one["metric"]: one["latest"] for one in as_json("show", store, "s3")["metrics"]}
    assert latest == {"rollout/ep_rew_mean": 1, "train/entropy": 0.01, "train/loss": None}


def test_ls_sorts_by_a_metric_with_nan_last(store):
    # The final score is the mean from step 18,010 on; seed 5 ends at 10,000.
    finals = {f"s{seed}": curves(seed)["train/loss"][180:].mean() for seed in (0, 1, 2, 4)}
    finals["s5"] = curves(5)["train/loss"][90:100].mean()
    listed = as_json("ls", store, "--sort", "train/loss")
    assert [one["run"] for one in listed] == [*sorted(finals, key=finals.get, reverse=True), "s3"]
    assert {one["run"]: one["metrics"]["train/loss"] for one in listed[:-1]} == pytest.approx(finals)
    lines = cli("ls", store, "--sort", "train/loss", "--reverse").out.splitlines()
    assert [line.split()[0] for line in lines[1:]] == [*sorted(finals, key=finals.get), "s3"]
    assert as_json("ls", store, "--sort", "lr")[-1]["run"] == "s3"


def test_diff(tmp_path, monkeypatch):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words], check=True)

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ROLLBOOK_GIT_DIFF", raising=False)
    (script := tmp_path / "train.py").write_text("gamma = 0.99\n")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "First")
    for name, lr in (("a", 1), ("b", 2)):
        with rollbook.start("runs", name=name, config={"optimizer": {"lr": lr}, "clip": 0.2}) as run:
            run.log({"return": 10 * lr}, 5)
        script.write_text("gamma = 0.5\n")
    found = as_json("diff", "runs/a", "runs/b")
    assert (found["config"], found["metrics"]) == ({"optimizer.lr": [1, 2]}, {"return": [10, 20]})
    assert found["provenance"] == {"uncommitted changes": [False, True]}
    assert "only B has" in (out := cli("diff", "runs", "a", "b").out) and "\n+gamma = 0.5\n" in out
    assert cli("diff", "runs/a").status == 2


def test_watch_prints_once_without_a_terminal(store):
    done = cli("watch", store)
    assert "6 runs" in done.out and "s3: train/loss is NaN at step 16,000" in done.out
    assert " 50%" in next(line for line in done.out.splitlines() if line.startswith("s5 "))


@pytest.mark.parametrize(("width", "height"), [(80, 24), (80, 6), (200, 60)])
def test_watch_fits_the_terminal(store, width, height):
    monitor = Monitor(Watcher([str(store)]))
    while monitor.refresh() or monitor.unexamined:
        monitor.diagnose_some()
    overview = overview_of(monitor.watcher.study, monitor.opened, monitor.states.values())
    overview.states.extend(overview.states * 10)
    console = Console(file=io.StringIO(), width=width)
    console.print(screen(overview, width, height))
    lines = console.file.getvalue().splitlines()
    assert len(lines) == height and "explosion 12k +2" in lines[2]
    assert any("⠀" < mark <= "⣿" for line in lines for mark in line) == (height >= 24)


def test_a_later_diagnosis_reads_only_the_runs_that_changed(tmp_path):
    with rollbook.start(tmp_path, name="still") as run:
        run.log({"loss": 1}, 1)
    with rollbook.start(tmp_path, name="growing") as run:
        run.log({"loss": 1}, 1)
        first = diagnosis.diagnose(runs := rollbook.load(tmp_path))
        run.log({"loss": np.nan}, 2)
        hurried = diagnosis.diagnose(runs, earlier=first, seconds=0)
        second = diagnosis.diagnose(runs, earlier=hurried, seconds=60)
    assert (hurried.faults, hurried.waiting, second.waiting) == ((), 1, 0)
    assert [(fault.run, fault.kind) for fault in second.faults] == [("growing", "nan")]
    assert second.examinations["still"] is first.examinations["still"]


GRID = [{"lr": lr, "gamma": gamma} for lr in (1, 2) for gamma in (0.9, 0.99) for _ in range(3)]
RATES = [{"lr": lr} for lr in (1, 2, 3, 4) for _ in range(3)]


@pytest.mark.parametrize(
    ("configs", "broken", "error", "named"),
    [
        (RATES, [4], MemoryError, [{}]),
        (RATES, [0, 4, 5, 11], MemoryError, [{}] * 4),
        (RATES, [9, 10, 11], MemoryError, [{"lr": 4}] * 3),
        (RATES[:4], [3], MemoryError, [{}]),
        (RATES, [4], None, [{}]),
        (RATES[::3], [3], None, [{}]),
        (RATES, [0, 6, 7, 8, 9, 10, 11], None, [{}, *[{"lr": 3}] * 3, *[{"lr": 4}] * 3]),
        (GRID, range(6, 12), None, [{"lr": 2}] * 6),
        (GRID, range(9, 12), None, [{"lr": 2, "gamma": 0.99}] * 3),
        (GRID, range(12), None, [{}] * 12),
    ],
)
def test_a_setting_is_named_only_where_faults_go_with_it(tmp_path, configs, broken, error, named):
    for number, config in enumerate(configs):
        labels = {"name": f"{number:02}", "algo": "a", "env": "e", "seed": number % 3}
        with suppress(MemoryError), rollbook.start(tmp_path, config=config, **labels) as run:
            run.log_many({"loss": [1, np.nan if number in broken and not error else 1]}, [1, 2])
            if number in broken and error:
                raise error
    assert [fault["config"] for fault in as_json("diagnose", tmp_path)] == named
