import zipfile
from itertools import combinations

import numpy as np
import pytest

import rollbook
from rollbook import stats
from tests.support import cli

PROMPTS, SAMPLES = 5, 6
OUTCOMES = np.random.default_rng(0).random((3, 2, PROMPTS, SAMPLES)) < [[[[0.1]], [[0.4]]]]  # seed, step


def by_enumeration(outcomes, k):
    return np.mean([any(chosen) for row in outcomes for chosen in combinations(row, k)])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("rollouts")
    for seed, steps in enumerate(OUTCOMES):
        with rollbook.start(root, algo="grpo", env="math", seed=seed) as run:
            for step, outcomes in zip((10, 20), steps, strict=True):
                for sample in outcomes.T:  # A prompt's samples come in different calls.
                    sources = ["easy"] * 2 + ["hard"] * 3
                    run.log_rollouts(
                        sample, None, step, prompt_ids=range(PROMPTS), split="eval", level=sources
                    )
    return root


@pytest.mark.parametrize("k", range(1, SAMPLES + 1))
def test_pass_at_k_is_the_share_of_all_choices_that_pass(root, k):
    points = rollbook.load(root).scalars(f"eval/pass@{k}").sort_values(["seed", "step"])
    assert points["value"].tolist() == pytest.approx(
        [by_enumeration(one, k) for own in OUTCOMES for one in own]
    )


def test_seeds_are_never_pooled(root):
    runs = rollbook.load(root)
    with pytest.raises(KeyError, match="pass@6"):
        runs.scores("eval/pass@7")
    with pytest.raises(ValueError, match="only 6"):
        stats.pass_at_k(runs.rollouts(step=20), 7)
    found = []
    row = stats.pass_at_k(runs.rollouts(), 3, found=found).iloc[0]
    assert row["value"] == pytest.approx(np.mean([by_enumeration(own[1], 3) for own in OUTCOMES]))
    assert (row["seeds"], row["completions"]) == (3, 6) and "last step" in found[0].message


def test_they_are_ordinary_metrics(root, tmp_path):
    runs, last = rollbook.load(root), [by_enumeration(own[1], 3) for own in OUTCOMES]
    names = ["no_advantage", "pass@1", "pass@2", "pass@4", "pass@6", "return"]
    assert runs.metrics()["metric"].tolist() == [f"eval/{name}" for name in names]
    assert runs.sql("select count(*) from scalars where metric like '%pass@%'").iloc[0, 0] == 4 * 6
    assert runs.scores("eval/pass@3", how="last").sort_values("seed")["score"].tolist() == pytest.approx(last)
    assert cli("export", root, "-m", "eval/pass@3", "-o", tmp_path / "out.csv").status == 0
    assert (tmp_path / "out.csv").read_text().count("eval/pass@3") == 6
    smoothed = runs.smoothed(0.5).where(seed=0).scalars("eval/pass@3")["value"].tolist()
    assert smoothed[1] == pytest.approx((0.5 * by_enumeration(OUTCOMES[0, 0], 3) + last[0]) / 1.5)
    hard = runs.where(seed=0).scores("eval/pass@3", how="last", by=["algo", "level"])["score"].tolist()[1]
    assert hard == pytest.approx(by_enumeration(OUTCOMES[0, 1, 2:], 3))
    assert cli("pack", root, "-m", "eval/pass@3", "--how", "last", "-o", tmp_path / "s.zip").status == 0
    zipfile.ZipFile(tmp_path / "s.zip").extractall(tmp_path)
    assert sorted(rollbook.Study.load(tmp_path / "study.toml").analyze().scores["score"]) == pytest.approx(
        sorted(last)
    )
    columns = ["seed", "step", "prompt_id", "return"]
    unpacked = rollbook.Study.load(tmp_path / "study.toml").analyze().runs.rollouts(texts=False)
    assert unpacked[columns].equals(runs.rollouts()[columns])


def test_groups_without_advantage_and_what_counts_as_success(tmp_path):
    with rollbook.start(tmp_path) as run:
        rewards = [0.5, 0.5, 0.5, 0.7, 0.2, np.nan, 0.2, 0.9]
        run.log_rollouts(rewards, None, 1, prompt_ids=0, groups=[*"aabbcccd"])
        run.log_rollouts([0.3, 0.9, 0.2], None, 1, prompt_ids=[0, 0, 1], success=[0, 1, 0], split="eval")
        run.log_rollouts([0.3, 0.9], None, 2, prompt_ids=0, success=[0, 1], split="eval")
    runs = rollbook.load(tmp_path)
    assert runs.scalars("train/no_advantage")["value"].tolist() == [2 / 3]
    assert runs.scalars("eval/pass@1")["value"].tolist() == [0.25, 0.5]
    assert runs.scalars("eval/pass@2")["step"].tolist() == [2]
    with pytest.raises(KeyError, match="success="):
        runs.scores("train/pass@1")
