import numpy as np
import pytest

import rollbook
from rollbook import stats

PROMPTS, SAMPLES = 30, 4


def record(root, seeds, steps=(0, 50, 100)):
    generator = np.random.default_rng(0)
    for algo, gain in (("a", 0.3), ("b", 0)):
        chances = generator.random(PROMPTS).repeat(SAMPLES) * 0.6
        for seed in range(seeds):
            with rollbook.start(root, algo=algo, env="sums", seed=seed) as run:
                for step in steps:
                    right = generator.random(len(chances)) < (chances + gain) * step / 100
                    ids = np.arange(PROMPTS).repeat(SAMPLES)
                    run.log_rollouts(right * 1.0, [5] * len(ids), step, prompt_ids=ids, split="eval")


@pytest.mark.parametrize(
    ("seeds", "keys", "step", "reduce"),
    [
        (3, {}, 100, "mean"),
        (1, {"how": "best"}, 100, "mean"),
        (3, {"until": 50}, 50, "mean"),
        (3, {"metric": "eval/pass@4"}, 100, "max"),
    ],
)
def test_a_study_gives_the_verdict_of_the_prompts_that_are_scored(tmp_path, seeds, keys, step, reduce):
    record(tmp_path, seeds)
    rows = rollbook.load(tmp_path).rollouts(step=step, texts=False)
    cells = rows.groupby(["algo", "seed", "prompt_id"])["return"].agg(reduce).rename("score").reset_index()
    expected = stats.compare(cells, "a", "b")
    analysis = rollbook.Study([tmp_path], **keys).analyze()
    (found,) = analysis.comparison.compare(["a", "b"])
    assert (found.difference, found.low) == pytest.approx((expected.difference, expected.low))
    assert analysis.comparison.per_env["low"].item() == pytest.approx(expected.low)
    assert "single-seed" not in [one.code for one in analysis.findings]


def test_a_run_without_prompts_leaves_the_comparison_to_the_seeds(tmp_path):
    record(tmp_path, 3)
    with rollbook.start(tmp_path, algo="b", env="sums", seed=9) as run:
        for step in (0, 50, 100):
            run.log({"eval/return": 0.3}, step)
    assert rollbook.Study([tmp_path]).analyze().comparisons[0].prompts is None


@pytest.mark.filterwarnings("ignore:.*diverged")
def test_a_seed_that_diverged_still_counts(tmp_path):
    record(tmp_path, 3)
    with rollbook.start(tmp_path, algo="a", env="sums", seed=9) as run:
        for step, value in ((0, 0.0), (50, np.nan), (100, np.nan)):
            run.log({"eval/return": value}, step)
    analysis = rollbook.Study([tmp_path]).analyze()
    means = analysis.per_env.set_index("algo")["score"]
    (found,) = analysis.comparison.compare(["a", "b"])
    assert found.prompts and found.difference == pytest.approx(means["a"] - means["b"])
