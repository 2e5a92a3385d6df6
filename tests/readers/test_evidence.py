"""Runs are averaged only where something shows that they are seeds of one experiment."""

import json

import numpy as np
import pytest

import rollbook
from tests.board.helpers import Board
from tests.readers.files import event_file, monitor, scalar, told, write
from tests.support import cli, collected

SETTINGS = {"algo": "ppo", "env_id": "Hopper-v4", "lr": 0.1, "gamma": 0.9, "total_timesteps": 100}


def table(path, *flags):
    """{(algo, env): (seeds, score)}, and the codes of the findings."""
    done = cli("table", path, "--how", "last", "--json", *flags)
    assert done.status == 0, done.err
    rows = json.loads(done.out)
    found = {(row["algo"], row["env"]): (row["n"], row["score"]) for row in rows}
    return found, {finding["code"] for finding in rows[0]["findings"]}


def seeds(path, *flags):
    return {algo: count for (algo, _), (count, _) in table(path, *flags)[0].items()}


def logs(root, names, configs=None):
    for value, name in enumerate(names):
        event_file(root / name, [scalar("reward", 10, value)])
        if configs:
            write(root / name / "config.json", json.dumps(SETTINGS | configs[value]))
    return root


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            "baseline big_net no_entropy ppo_tuned",
            {"baseline": 1, "big_net": 1, "no_entropy": 1, "ppo_tuned": 1},
        ),
        ("lr0.1_seed0 lr0.1_seed1 lr0.001_seed0 lr0.001_seed1", {"lr0.1": 2, "lr0.001": 2}),
        ("ppo/lr_3e-4/seed0 ppo/lr_3e-4/seed1 ppo/lr_1e-3/seed2", {"ppo lr_3e-4": 2, "ppo lr_1e-3": 1}),
        ("PPO_1 PPO_2", {"PPO": 1, "PPO #2": 1}),
        ("version_0 version_1", {"version_0": 1, "version_1": 1}),
        ("sac/layers_1 sac/layers_2", {"sac layers_1": 1, "sac layers_2": 1}),
        (
            "sac/2024-01-02_03-04-05 sac/2024-01-03_03-04-05",
            {"sac 2024-01-02_03-04-05": 1, "sac 2024-01-03_03-04-05": 1},
        ),
        ("sac/2024-01-02_03-04-05_seed0 sac/2024-01-03_03-04-05_seed1", {"sac": 2}),
        ("sac/seed0_4812345 sac/seed1_4812346", {"sac": 2}),
        ("sac/run1 sac/run2 sac/run7", {"sac": 3}),
        ("ours_1 ours_2 theirs_1 theirs_2", {"ours": 2, "theirs": 2}),
    ],
)
def test_what_names_show(tmp_path, names, expected):
    assert seeds(logs(tmp_path, names.split())) == expected


@pytest.mark.parametrize(
    ("configs", "expected"),
    [
        ([{"seed": 1}, {"seed": 2}, {"seed": 3, "total_timesteps": 200}], {"ppo": 3}),
        ([{"seed": 1}, {"seed": 2}, {"seed": 3, "lr": 0.2}], {"ppo lr=0.1": 2, "ppo lr=0.2": 1}),
        ([{"seed": 1}, {"seed": 1}, {"seed": 1}], {"ppo calm": 1, "ppo brave": 1, "ppo witty": 1}),
    ],
)
def test_what_configs_show(tmp_path, configs, expected):
    assert seeds(logs(tmp_path, ["calm", "brave", "witty"], configs)) == expected


def test_grouping_by_the_setting_names_it_once(tmp_path):
    configs = [{"lr": lr, "seed": seed} for lr in (0.1, 0.2) for seed in (0, 1)]
    logs(tmp_path, [f"lr{each['lr']}/seed{each['seed']}" for each in configs], configs)
    assert seeds(tmp_path) == {"ppo lr0.1": 2, "ppo lr0.2": 2}
    assert seeds(tmp_path, "--by", "lr") == {"ppo lr=0.1": 2, "ppo lr=0.2": 2}


def test_a_variant_keeps_its_label_where_it_is_alone(tmp_path):
    logs(tmp_path, ["wide/ppo/Ant-v4/seed0", "deep/ppo/Ant-v4/seed0", "wide/ppo/Hopper-v4/seed0"])
    assert set(table(tmp_path)[0]) == {
        ("ppo wide", "Ant-v4"),
        ("ppo deep", "Ant-v4"),
        ("ppo wide", "Hopper-v4"),
    }


def test_the_folders_of_two_paths_are_two_experiments(tmp_path):
    logs(tmp_path, [f"{folder}/ppo/seed{seed}" for folder in ("old", "new") for seed in (0, 1)])
    assert seeds(tmp_path / "old", tmp_path / "new") == {"ppo old": 2, "ppo new": 2}


def test_summary_writer_folders_are_judged_alike(tmp_path):
    for name in ("baseline", "big_net", "lr0.1_seed0", "lr0.1_seed1"):
        with rollbook.SummaryWriter(tmp_path / name) as writer:
            writer.add_scalar("reward", 1, 10)
    assert seeds(tmp_path) == {"baseline": 1, "big_net": 1, "lr0.1": 2}
    assert "kept-apart" in table(tmp_path)[1]
    assert {row["variant"] for row in json.loads(cli("ls", tmp_path, "--json").out)} == {
        "baseline",
        "big_net",
        "lr0.1",
    }


def test_an_import_keeps_them_apart(tmp_path):
    assert cli("import", logs(tmp_path / "old", ["baseline", "big_net"]), tmp_path / "store").status == 0
    assert seeds(tmp_path / "store") == {"baseline": 1, "big_net": 1}


def test_restarts_of_one_seed_are_one_run(tmp_path):
    for attempt in (1, 2, 3):
        event_file(
            tmp_path / f"ours/seed_0/tb/PPO_{attempt}",
            [scalar("reward", 10, attempt, 2e9 + attempt)],
            attempt,
        )
    assert table(tmp_path)[0] == {("ours", "unknown"): (1, 3)}


@pytest.mark.parametrize(
    ("events", "archive"),
    [("tb/ppo_seed{}_1", "eval/ppo_seed{}"), ("tensorboard/ppo/seed{}/PPO_1", "results/ppo/seed{}")],
)
def test_the_events_and_evaluations_of_a_seed_count_once(tmp_path, events, archive):
    for seed in (0, 1):
        event_file(tmp_path / events.format(seed), [scalar("eval/mean_reward", 10, seed)])
        (tmp_path / archive.format(seed)).mkdir(parents=True)
        np.savez(tmp_path / archive.format(seed) / "evaluations.npz", timesteps=[10], results=[[seed]])
    assert len(rollbook.load(tmp_path)) == 2
    assert table(tmp_path)[0] == {("ppo", "unknown"): (2, 0.5)}


def test_the_zoos_events_belong_to_the_monitors_above(tmp_path):
    monitor(tmp_path / "ppo/CartPole-v1_1/0.monitor.csv", [(1, 10, 1)])
    event_file(tmp_path / "ppo/CartPole-v1_1/CartPole-v1/PPO_1", [scalar("x", 10, 1)])
    assert len(rollbook.load(tmp_path)) == 1


def test_a_project_folder_above_the_path_is_no_env(tmp_path):
    logs(tmp_path / "proj-v1/logs", ["ppo/seed0"])
    assert set(table(tmp_path / "proj-v1/logs")[0]) == {("ppo", "unknown")}


def test_files_named_after_their_env(tmp_path):
    names = [(algo, env) for algo in ("sac", "ours") for env in ("walker-walk", "stack-blocks")]
    for algo, env in names:
        write(tmp_path / f"results/{algo}/{env}.csv", "step,reward,seed\n1,1,1\n1,3,2\n")
    assert table(tmp_path)[0] == dict.fromkeys(names, (2, 2))


def test_columns_of_the_users_own_that_tell_runs_apart(tmp_path):
    rows = [f"{lr},{kind},{step},{lr}" for lr in (0.5, 2) for kind in ("a", "b") for step in range(4)]
    write(tmp_path / "all.csv", "\n".join(["lr,kind,step,reward", *rows]))
    assert sorted(table(tmp_path)[0].values()) == [(1, 0.5), (1, 0.5), (1, 2), (1, 2)]
    assert len(told(lambda: rollbook.load(tmp_path))[0].where(lr=0.5)) == 2


def test_an_algo_column_does_not_make_seeds_of_different_experiments(tmp_path):
    write(tmp_path / "a.csv", "algo,experiment,step,reward\nppo,wide,1,1\nppo,deep,1,3\n")
    assert seeds(tmp_path) == {"ppo wide": 1, "ppo deep": 1}


def test_other_names_with_other_settings_are_no_seeds(tmp_path):
    logs(tmp_path, ["baseline_seed0", "fast_seed1"], [{"seed": 0}, {"seed": 1, "lr": 0.2}])
    assert seeds(tmp_path) == {"ppo lr=0.1": 1, "ppo lr=0.2": 1}


def test_steps_that_start_over_are_pointed_out(tmp_path):
    write(tmp_path / "all.csv", "step,reward\n" + "".join(f"{step % 4},{step}\n" for step in range(12)))
    assert "steps start over" in cli("table", tmp_path).err


def test_a_total_row_is_no_algorithm(tmp_path):
    write(tmp_path / "a.csv", "algo,step,reward\nppo,1,1\nppo,2,2\nsac,1,3\nsac,2,4\nTotal,6,10\n")
    assert seeds(tmp_path) == {"ppo": 1, "sac": 1}
    assert "'Total' sums up" in cli("table", tmp_path).err


@pytest.mark.parametrize(
    ("pairs", "envs", "code"),
    [
        ("a:dog-run b:dog_run c:dmc_dog_run d:dog-run", {"dog-run"}, "joined-envs"),
        ("a:dog-run a:dog_run", {"dog-run", "dog_run"}, "similar-envs"),
        ("a:atari_maze b:procgen_maze", {"atari_maze", "procgen_maze"}, "similar-envs"),
        (
            "a:Hopper-v3 b:Hopper-v4 c:grid-1-10 d:grid-11-0",
            {"Hopper-v3", "Hopper-v4", "grid-1-10", "grid-11-0"},
            None,
        ),
    ],
)
def test_spellings_of_an_env(tmp_path, pairs, envs, code):
    rows = [f"{pair.replace(':', ',')},0,1,1" for pair in pairs.split()]
    write(tmp_path / "a.csv", "\n".join(["algo,env,seed,step,reward", *rows]))
    with collected() as found:
        assert {info.env for info in rollbook.load(tmp_path).infos()} == envs
    assert [finding.code for finding in found] == [code] * bool(code)


def test_a_baseline_takes_the_spelling_of_the_users_runs(tmp_path):
    with rollbook.start(tmp_path / "runs", algo="ours", env="dog_run", seed=0) as run:
        run.log({"reward": 1}, step=1)
    write(tmp_path / "paper/sac/dog-run.csv", "step,reward,seed\n1,1,1\n1,3,2\n")
    found, codes = table(tmp_path / "runs", tmp_path / "paper")
    assert set(found) == {("ours", "dog_run"), ("sac", "dog_run")} and "joined-envs" in codes


def test_one_method_in_several_sources_stays_apart_on_one_env(tmp_path):
    with rollbook.start(tmp_path / "runs", algo="sac", env="dog_run", seed=0) as run:
        run.log({"reward": 1}, step=1)
    write(tmp_path / "one/results/sac/dog-run.csv", "step,reward,seed\n1,2,1\n1,2,2\n")
    write(tmp_path / "two/results/sac/dmc_dog_run.csv", "step,reward,seed\n1,3,3\n1,3,4\n")
    own, one, two = (tmp_path / name for name in ("runs", "one/results", "two/results"))
    assert table(own, one)[0] == {("sac", "dog_run"): (1, 1), ("sac one", "dog_run"): (2, 2)}
    assert seeds(own, one, two) == {"sac": 1, "sac one": 2, "sac two": 2}


def test_the_board_draws_a_line_for_each(tmp_path):
    board = Board(logs(tmp_path, ["baseline", "big_net", "lr0.1_seed0", "lr0.1_seed1"]))
    means = board.curves("reward", "unknown")["means"]
    assert {mean["label"]: mean["seeds"] for mean in means} == {"baseline": 1, "big_net": 1, "lr0.1": 2}
