import pytest

import rollbook
from tests.readers.files import by_metric, event_file, labels, points, scalar, told, write

TABLE = "step,x\n1,2\n"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("ppo/CartPole-v1/seed3/progress.csv", ("ppo", "CartPole-v1", 3)),
        ("Hopper-v4/ours/seed_12.csv", ("ours", "Hopper-v4", 12)),
        ("sac/Hopper-v4/2/metrics.csv", ("sac", "Hopper-v4", 2)),
        ("dqn/pong/seed=1/log.csv", ("dqn", "pong", 1)),
        ("ppo_lstm_LunarLander-v2_seed4.csv", ("ppo_lstm", "LunarLander-v2", 4)),
        ("td3-HalfCheetah-v4-seed0.csv", ("td3", "HalfCheetah-v4", 0)),
        ("ppo/MiniGrid-Empty-8x8-v0/seed0.csv", ("ppo", "MiniGrid-Empty-8x8-v0", 0)),
        ("sac/AntMaze_UMaze-v4/seed0.csv", ("sac", "AntMaze_UMaze-v4", 0)),
        ("runs/Ant-v4__ppo_continuous__2__1712859765/progress.csv", ("ppo_continuous", "Ant-v4", 2)),
        ("PG_fast_env_Acrobot-v1_number_1_seed_10/progress.csv", ("PG_fast", "Acrobot-v1", 10)),
        ("vpg/vpg_s20/progress.csv", ("vpg", None, 20)),
        ("logs/prms_0-Maze____prms_1-QLearning/seed2_logs.csv", ("QLearning", "Maze", 2)),
        ("PPO_CartPole-v1_a1b2c_00000_0_seed=5_2024-01-02_03-04-05/progress.csv", ("PPO", "CartPole-v1", 5)),
        ("sac/cheetah_run/seed0.csv", ("sac", "cheetah_run", 0)),
        ("ours/ALE/Pong-v5/seed0.csv", ("ours", "ALE/Pong-v5", 0)),
        ("ALE/Pong-v5__ours__1__1712859765/progress.csv", ("ours", "ALE/Pong-v5", 1)),
        ("ours/Hopper-v4/lr0.01/seed0.csv", ("ours", "Hopper-v4", 0)),
        ("ours/Hopper-v4/7/logs/progress.csv", ("ours", "Hopper-v4", 7)),
        ("ppo_wide/seed0/PPO_1/progress.csv", ("ppo_wide", None, 0)),
        ("experiment/progress.csv", (None, None, None)),
    ],
)
def test_labels_from_paths(tmp_path, path, expected):
    write(tmp_path / path, TABLE)
    assert list(labels(tmp_path).values()) == [expected]


def test_a_run_or_its_file_named_directly_keeps_its_labels_and_config(tmp_path):
    path = write(tmp_path / "ppo/Pong-v5/seed3/progress.csv", TABLE)
    write(path.with_name("config.json"), '{"lr": 0.5}')
    for named in (path, path.parent):
        assert labels(named) == {"seed3": ("ppo", "Pong-v5", 3)}
        assert rollbook.load(named).infos()[0].config == {"lr": 0.5}


def test_each_table_gets_its_own_config_and_the_shared_one(tmp_path):
    write(tmp_path / "config.yaml", "env: {name: Pong}\n")
    for name, suffix in (("a", "json"), ("b", "yml")):
        write(tmp_path / f"{name}.csv", TABLE)
        write(tmp_path / f"{name}.{suffix}", f'{{"Algorithm": "{name}", "seed": "7"}}')
    assert labels(tmp_path) == {"a": ("a", "Pong", 7), "b": ("b", "Pong", 7)}


@pytest.mark.parametrize(
    "content",
    [
        "a: [1\n",
        "[" * 100_000,
        "a: &a [*a]\n",
        "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40)),
        "- 1\n",
    ],
    ids=["cut off", "deep", "endless", "expanding", "list"],
)
def test_a_bad_config_costs_only_itself(tmp_path, content):
    write(tmp_path / "progress.csv", TABLE)
    write(tmp_path / "config.yaml", content)
    found, said = told(lambda: points(tmp_path))
    assert found == {"x": [(1, 2)]} and "config.yaml" in said


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("{algo}/{env}/{seed}", "mine/maze/3/logs/progress.csv"),
        ("{algo}/{env}/{seed}/progress.csv", "mine/maze/3/progress.csv"),
        ("{env}-{algo}/r{seed}", "maze-mine/r3.csv"),
        ("{algo}+{env}.*.{seed}.csv", "old/mine+maze.x.3.csv"),
        ("**/{algo}_{env}_{seed}", "a/b/mine_maze_3/metrics.csv"),
    ],
)
def test_patterns(tmp_path, pattern, path):
    write(tmp_path / path, TABLE)
    assert list(labels(tmp_path, pattern=pattern).values()) == [("mine", "maze", 3)]


def test_a_pattern_beats_inference_and_its_other_fields_are_config(tmp_path):
    event_file(tmp_path / "ppo/lr0.01/big", [scalar("x", 1, 1)])
    (info,) = rollbook.load(tmp_path, pattern="*/lr{lr}/{algo}").infos()
    assert (info.algo, info.config) == ("big", {"lr": 0.01})


def test_patterns_that_are_wrong(tmp_path):
    write(tmp_path / "a.csv", TABLE)
    assert "does not match 1 of the 1 runs" in told(lambda: labels(tmp_path, pattern="{algo}/seed{seed}"))[1]
    for pattern, message in (("{algo", "brace"), ("algo", "no field"), ("{a b}", "plain name")):
        with pytest.raises(ValueError, match=message):
            rollbook.load(tmp_path, pattern=pattern)


def test_memorax_with_parameters_and_a_comma_in_a_name(tmp_path):
    for seed in (0, 1):
        folder = tmp_path / f"logs/MemoryChain/10/small/ppo/GRUCell/20260102-030405/{seed}"
        write(folder / "training/a,b.csv", f"step,training/a,b\n1,{seed}\n")
        write(folder / "SPS.csv", "step,SPS\n1,9\n")
    runs = rollbook.load(tmp_path)
    assert list(labels(tmp_path).values()) == [("ppo", "MemoryChain", seed) for seed in (0, 1)]
    assert runs.infos()[0].config == {"cell": "GRUCell", "parameters": "10/small"}
    write(folder / "evaluation/late.csv", "step,evaluation/late\n2,3\n")
    assert by_metric(runs.where(seed=1).scalars()) == {
        "training/a,b": [(1, 1)],
        "SPS": [(1, 9)],
        "evaluation/late": [(2, 3)],
    }


def test_acme_actors_that_share_a_file(tmp_path):
    lines = ["actor_steps,return", "1,10", "actor_steps,extra,return", "2,7,20", "3,30", "4,8,40"]
    write(tmp_path / "logs/actor/logs.csv", "\r\n".join(lines))
    assert points(tmp_path) == {"return": [(1, 10), (2, 20), (3, 30), (4, 40)], "extra": [(2, 7), (4, 8)]}


def dqn_save(split, env, rewards):
    return ",0,1,2,3\n" + "".join(f"{n},{split},{env},{n + 1},{reward}\n" for n, reward in enumerate(rewards))


def test_the_dqn_logger_repeats_its_rows_and_shares_its_file(tmp_path):
    saves = [
        ("train", "Pong", [1]),
        ("test", "Pong", [9]),
        ("train", "Pong", [1, 1, 2]),
        ("train", "Qbert", [5]),
    ]
    write(tmp_path / "log.csv", "".join(dqn_save(*save) for save in [*saves, ("train", "Pong", [7, 8])]))
    frame, said = told(lambda: rollbook.load(tmp_path).episodes())
    assert "kept apart: dqn #2" in said
    found = {
        name: rows["return"].tolist()
        for name, rows in frame.groupby(["run", "algo", "env", "split"], observed=True)
    }
    assert found == {
        ("log/Pong", "dqn", "Pong", "train"): [1, 1, 2],
        ("log/Pong", "dqn", "Pong", "test"): [9],
        ("log/Pong,2", "dqn", "Pong", "train"): [7, 8],
        ("log/Qbert", "dqn", "Qbert", "train"): [5],
    }


def test_clocks_of_the_dqn_logger_and_tianshou(tmp_path):
    event_file(
        tmp_path / "Pong_25-12-2026_06-08-29",
        [scalar("EposideReward/train", 1, 1), scalar("loss/train", 9, 1)],
    )
    event_file(tmp_path / "t", [scalar(tag, 1, 1) for tag in ("train/n/ep", "loss", "save/epoch")])
    assert labels(tmp_path)["Pong_25-12-2026_06-08-29"] == ("dqn", "Pong", None)
    assert dict(rollbook.load(tmp_path).metrics()[["metric", "clock"]].values) == {
        "EposideReward/train": "episode",
        "loss/train": "env_step",
        "train/n/ep": "env_step",
        "loss": "gradient_step",
        "save/epoch": "epoch",
    }


@pytest.mark.parametrize("form", ["{algo}/{env}/seed{seed}", "{env}/{algo}/{seed}"])
def test_an_unknown_method_is_labelled_like_the_known_one_beside_it(tmp_path, form):
    names = [(algo, env, seed) for algo in ("ours", "ppo") for env in ("cliff", "maze") for seed in (1, 2)]
    for algo, env, seed in names:
        write(tmp_path / form.format(algo=algo, env=env, seed=seed) / "progress.csv", TABLE)
    assert sorted(labels(tmp_path).values()) == names


def test_numbered_runs_are_one_method_and_numbered_variants_are_not(tmp_path):
    for name in ("ppo_0", "ppo_1", "dqn_32", "dqn_64"):
        write(tmp_path / f"{name}.csv", TABLE)
    assert [algo for algo, _, _ in told(lambda: labels(tmp_path))[0].values()] == [
        "dqn_32",
        "dqn_64",
        "ppo",
        "ppo",
    ]


def test_a_config_knows_the_seed_better_than_a_bare_number(tmp_path):
    write(tmp_path / "ppo/Hopper-v4/1/progress.csv", TABLE)
    write(tmp_path / "ppo/Hopper-v4/1/config.json", '{"seed": 42}')
    assert list(labels(tmp_path).values()) == [("ppo", "Hopper-v4", 42)]


def test_a_wandb_folder(tmp_path):
    write(tmp_path / "wandb-history.jsonl", '{"_step": 0, "x": 1}\n')
    write(tmp_path / "config.yaml", "_wandb: {value: {cli_version: 0.19.1}}\nseed: {value: 3}\n")
    write(tmp_path / "conda-environment.yaml", "name: base\n")
    assert [info.config for info in rollbook.load(tmp_path).infos()] == [{"seed": 3}]
