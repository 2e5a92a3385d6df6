import json

import pytest

from tests.report.stores import ramp, score_table
from tests.support import cli


def compared(*arguments):
    done = cli("compare", *arguments, "--reps", 300, "--json")
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_two_algorithms(store):
    lines = cli("compare", store, "a2c", "ppo", "--statistic", "mean", "--detect", 0.05).out.splitlines()
    assert lines[0].startswith(
        "ppo is better than a2c: the difference in mean (a2c − ppo) is -0.75 (95% interval"
    )
    assert "a run of a2c beats one of ppo: 0.00 [0.00, 0." in lines[3]
    assert lines[4].startswith("Seeds to detect a difference of 0.05")
    assert "mean over the last 10% of steps" in lines[6] and "min–max" in lines[6]


def test_one_env_is_compared_in_its_own_units(store):
    (found,) = compared(store, "ppo", "a2c", "--where", "env=Cart")
    assert (found["difference"], found["better"], found["normalization"]) == (80, "ppo", "raw")


def test_a_sweep_is_corrected_for_its_size(tmp_path):
    for lr, finals in {0.1: [1, 2, 3], 0.2: [1.5, 2, 3], 0.3: [101, 102, 103]}.items():
        ramp(tmp_path, "ppo", "Cart", finals, config={"lr": lr})
    found = compared(tmp_path, "--by", "lr")
    assert [each["better"] for each in found] == [None, "ppo lr=0.3", "ppo lr=0.3"]
    assert "cannot tell them apart" in found[0]["sentence"]
    assert (
        "Bonferroni-corrected for 2" in cli("compare", tmp_path, "--by", "lr", "--baseline", "ppo lr=0.1").out
    )


def test_published_scores(samples):
    folder = samples / "public/scores"
    for options in ([], ["--normalize", folder / "atari57-reference.csv"]):
        (found,) = compared(folder / "atari100k", "SPR", "SimPLe", *options)
        assert found["difference"] == pytest.approx(0.3366 - 0.1296, abs=1e-4)


def test_a_score_table_with_a_reference_saved_by_a_spreadsheet(tmp_path):
    (tmp_path / "scores.csv").write_text("algo,env,seed,score\na,x,0,2\na,x,1,4\nb,x,0,1\nb,x,1,2\na,y,0,1\n")
    (tmp_path / "reference.csv").write_bytes("\ufeffEnv;Low;High\r\nx;0,5;2,5\r\n".encode())
    done = cli(
        "compare", tmp_path / "scores.csv", "a", "b", "--normalize", tmp_path / "reference.csv", "--json"
    )
    assert json.loads(done.out)[0]["difference"] == 0.75
    assert "warning: Aggregates cover 1 of 2 envs. No score: b on y.\n" in done.err


def test_minmax_has_one_scale_whichever_pair_is_named(tmp_path):
    score_table("abc", "xy").to_csv(tmp_path / "scores.csv", index=False)
    assert compared(tmp_path, "a", "b")[0]["difference"] == compared(tmp_path)[0]["difference"]


def test_a_log_with_no_step_column_is_not_taken_for_scores(tmp_path):
    (tmp_path / "log.csv").write_text("mean_reward,policy_loss\n1,0.5\n2,0.4\n3,0.3\n")
    done = cli("compare", tmp_path)
    assert done.status == 1 and "step" in done.err and "--scores" in done.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ppo", "a2d"], "did you mean 'a2c'"),
        (["ppo"], "needs two algorithms"),
        (["--normalize", "human"], "did you mean 'atari-human'"),
        (["--normalize", "atari-human"], "no Atari human scores for Cart, Lake"),
        (["--where", "env=Pong"], "nothing matches env=Pong"),
        (["-w", "env=Cart", "--statistic", "optimality_gap"], "needs --normalize"),
    ],
)
def test_refusals(store, arguments, message):
    done = cli("compare", store, *arguments)
    assert (done.status, done.out) == (1, "") and message in done.err.splitlines()[-1]
