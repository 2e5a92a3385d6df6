"""What tells experiments apart is found wherever it is written, and reaches every result."""

import json

import pandas as pd
import pytest

import rollbook
from tests.readers.files import monitor, points, told, write
from tests.readers.test_evidence import logs, seeds, table
from tests.support import cli


@pytest.mark.parametrize(
    ("key", "values", "groups"),
    [
        ("model_name", ["resnet", "mlp"], 2),
        ("model_name_or_path", ["org/lm-0.5B", "org/lm-1.5B"], 2),
        ("dataset", ["d4rl/medium", "d4rl/expert"], 2),
        ("xml_file", ["assets/short.xml", "assets/tall.xml"], 2),
        ("hidden", ["1024,1024", "2048,2048"], 2),
        ("exp_name", ["base", "base", "no_entropy", "no_entropy"], 2),
        ("name", ["qmix_0", "qmix_1", "vdn_2", "vdn_3"], 2),
        ("name", ["brave-otter", "calm-heron", "shy-newt", "wise-owl"], 1),
        ("model_name", ["ppo_0", "ppo_1"], 1),
        ("model_name", ["ppo_20240102-1100", "ppo_20240103-1200"], 1),
        ("run_name", ["brave-otter", "calm-heron"], 1),
    ],
)
def test_a_name_or_path_may_be_a_setting(tmp_path, key, values, groups):
    configs = [{key: value, "seed": seed} for seed, value in enumerate(values)]
    assert len(seeds(logs(tmp_path, "abcd"[: len(values)], configs))) == groups


def test_rnd_counts_env_steps_as_tcount(tmp_path):
    write(tmp_path / "progress.csv", "n_updates,eprew,tcount\n1,0,500\n2,3,1100\n")
    assert points(tmp_path)["eprew"] == [(500, 0), (1100, 3)]


def test_a_refusal_says_why_files_were_passed_over(tmp_path):
    write(tmp_path / "curve.txt", "when,reward\n1,2\n2,3\n")
    done = cli("table", tmp_path)
    assert done.status == 1
    assert "curve.txt has no step column" in done.err


def test_a_network_called_agent_is_no_algo(tmp_path):
    for seed, name in enumerate(["coma", "coma", "vdn"]):
        write(tmp_path / f"{seed}/log.csv", "step,return\n1,2\n")
        write(tmp_path / f"{seed}/config.json", json.dumps({"name": name, "agent": "gru", "seed": seed}))
    assert seeds(tmp_path) == {"coma": 2, "vdn": 1}


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("lr", "0.1 0.1 0.5 0.5", {"ppo lr=0.1": 2, "ppo lr=0.5": 2}),
        ("optimizer", "adam adam adam sgd", {"ppo optimizer=adam": 3, "ppo optimizer=sgd": 1}),
        ("lr", "0.1 0.1 0.1 0.1", {"ppo": 4}),
        ("domain", "dog dog fish fish", {"ppo domain=dog": 2, "ppo domain=fish": 2}),
        ("solved", "0 0 1 1", {"ppo": 4}),
    ],
)
def test_a_column_of_settings_divides_seeds(tmp_path, column, values, expected):
    rows = [f"ppo,{own},{seed},{step},{step}" for seed, own in enumerate(values.split()) for step in range(3)]
    write(tmp_path / "all.csv", "\n".join([f"algo,{column},seed,step,return", *rows]))
    assert seeds(tmp_path) == expected


def test_points_carry_the_variant(tmp_path):
    root = logs(tmp_path / "logs", ["ppo/big/seed0", "ppo/small/seed0"])
    for name in ("big", "small"):
        monitor(root / f"ppo/{name}/seed0/monitor.csv", [(1, 10, 1)])
    runs, _ = told(lambda: rollbook.load(root))
    frames = [runs.scalars(), runs.episodes(), runs.sql("from scalars"), runs.sql("from episodes")]
    for number, flags in enumerate([[], ["--wide"]]):
        assert cli("export", root, "-o", tmp_path / f"{number}.csv", *flags).status == 0
        frames.append(pd.read_csv(tmp_path / f"{number}.csv"))
    for frame in frames:
        assert frame.columns[-1] == "variant"
        assert dict(zip(frame["run"], frame["variant"], strict=True)) == {
            "ppo/big/seed0": "big",
            "ppo/small/seed0": "small",
        }
    alone = rollbook.load(root / "ppo/big")
    assert "variant" not in [*alone.scalars(), *alone.episodes(), *alone.sql("from scalars")]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("", "", {"sac one": 1, "sac two": 1}),
        ("algo = 'sac'", "", {"sac": 1, "sac two": 1}),
        ("algo = 'sac'", "algo = 'sac'", {"sac": 2}),
    ],
)
def test_two_sources_are_two_experiments(tmp_path, first, second, expected):
    logs(tmp_path, ["one/sac/Hopper-v4/seed0", "two/sac/Hopper-v4/seed1"])
    text = f"[[sources]]\npath = 'one'\n{first}\n[[sources]]\npath = 'two'\n{second}\n"
    assert seeds(write(tmp_path / "study.toml", text)) == expected


def test_a_sweep_by_one_key_joins_no_other_variants(tmp_path):
    names = [f"{net}/{trial}/seed0" for net in ("narrow", "wide") for trial in "ab"]
    logs(tmp_path / "logs", names, [{"lr": lr} for lr in (0.1, 0.2, 0.1, 0.2)])
    assert "4 settings of lr, variant" in cli("sweep", tmp_path / "logs", "--by", "lr").out
    study = write(tmp_path / "study.toml", "paths = ['logs']\n[[methods]]\nlabel = 'ppo'\ntune = ['lr']\n")
    assert "joined-variants" in table(study)[1]
