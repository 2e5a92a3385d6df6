import numpy as np
import pytest
import scipy.stats

from rollbook import RollbookWarning, stats
from tests.stats.tables import A, B, frame


def test_the_percentile_improvement_is_rliables():
    found = stats.improvement({"a": A, "b": B}, "a", "b", interval="percentile", reps=20_000)
    assert found.value == pytest.approx(0.57667, abs=1e-5)
    assert (found.low, found.high) == pytest.approx((0.41667, 0.72333), abs=0.015)


def test_improvement_with_ties_unequal_seeds_and_raw_scores():
    a, b = {"x": [500, 500, 300], "y": [1, 2]}, {"x": [500, 100], "y": [2, 2, 0, 7, 1]}
    shares = [scipy.stats.mannwhitneyu(a[env], b[env]).statistic / len(a[env]) / len(b[env]) for env in a]
    scores = frame(a=a, b=b, unrelated={"z": [np.nan]})
    forward, back = stats.improvement(scores, "a", "b"), stats.improvement(scores, "b", "a")
    assert forward.value == pytest.approx(np.mean(shares))
    assert (back.value, back.low, back.high) == pytest.approx(
        (1 - forward.value, 1 - forward.high, 1 - forward.low)
    )


@pytest.mark.parametrize("seeds", [2, 3, 4, 5])
def test_a_clean_sweep_convinces_only_when_the_exact_rank_test_does(seeds):
    a, b = np.arange(seeds) + 10, np.arange(seeds)
    found = stats.improvement({"a": a, "b": b}, "a", "b")
    assert found.value == found.high == 1
    assert (found.low > 0.5) == (scipy.stats.mannwhitneyu(a, b, method="exact").pvalue < 0.05)


def test_with_many_seeds_the_difference_has_welchs_interval():
    generator = np.random.default_rng(0)
    a, b = generator.normal(1, 1, 60), generator.normal(0, 2, 90)
    found = stats.compare({"a": a, "b": b}, "b", "a", statistic="mean")
    assert found.difference == pytest.approx(b.mean() - a.mean())
    welch = scipy.stats.ttest_ind(b, a, equal_var=False).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(welch), abs=0.025)
    assert found.better == "a"
    assert found.sentence.startswith("a is better than b")


def test_a_smaller_optimality_gap_is_better():
    found = stats.compare({"a": A / 10, "b": A / 10 + 0.5}, "a", "b", statistic="optimality_gap", reps=500)
    assert (found.difference, found.better) == (pytest.approx(0.5), "b")


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ([0.1, 0.5, 0.9], [0.2, 0.4, 0.7]),
        ([0.1] * 30, [0.1] * 70),
        ([1, 1, 1], [0, 0, 0]),
        ([500] * 5, [500] * 5),
    ],
)
def test_runs_that_cannot_tell(a, b):
    found = stats.compare({"a": a, "b": b}, "a", "b", reps=500)
    assert found.better is None
    assert "cannot tell them apart" in found.sentence


def test_enough_unanimous_seeds_do_tell():
    assert stats.compare({"a": [1] * 6, "b": [0] * 6}, "a", "b", reps=50).better == "a"


def test_a_single_seed_cannot_tell():
    with pytest.warns(RollbookWarning, match="single seed"):
        found = stats.compare({"a": [9], "b": [0, 1]}, "a", "b", reps=50)
    assert (found.better, found.seeds_needed) == (None, None)
    assert "single seed" in found.sentence


def test_many_equal_algorithms_rarely_yield_a_winner():
    generator = np.random.default_rng(0)
    corrected = uncorrected = 0
    for _ in range(40):
        scores = dict(enumerate(generator.normal(size=(8, 5, 3))))
        corrected += any(each.better is not None for each in stats.compare_all(scores, reps=200))
        # At this level Bonferroni's rule is left with 5% for each of a baseline's seven comparisons.
        uncorrected += any(
            each.better is not None for each in stats.compare_all(scores, baseline=0, reps=200, level=0.65)
        )
    assert corrected <= 3 < uncorrected


def test_the_correction_is_bonferronis():
    scores = {"a": A, "b": B, "c": B / 2}
    together = stats.compare_all(scores, reps=500)
    alone = stats.compare(scores, "a", "b", level=1 - 0.05 / 3, reps=500)
    assert [(each.a, each.b) for each in together] == [("a", "b"), ("a", "c"), ("b", "c")]
    assert (together[0].low, together[0].high) == pytest.approx((alone.low, alone.high))
    assert "corrected for 3 comparisons" in together[0].sentence


@pytest.mark.parametrize(("effect", "cohens_table"), [(0.5, 64), (0.8, 26), (1.0, 17)])
def test_seeds_needed_agree_with_the_textbook(effect, cohens_table):
    runs = scipy.stats.zscore(np.arange(10.0), ddof=1)
    found = stats.seeds_needed({"a": runs, "b": runs}, "a", "b", effect, statistic="mean", reps=50_000)
    assert abs(found - cohens_table) <= 1


def test_the_seeds_asked_for_do_detect_the_difference():
    generator = np.random.default_rng(0)

    def experiment(seeds):
        return {"a": generator.normal(0.5, 1, (seeds, 4)), "b": generator.normal(0, 1, (seeds, 4))}

    seeds = stats.seeds_needed(experiment(200), "a", "b", 0.5, reps=2_000)
    detected = [stats.compare(experiment(seeds), "a", "b", reps=200).better == "a" for _ in range(120)]
    assert 0.7 <= np.mean(detected) <= 0.9


def test_bad_requests():
    scores = {"ppo": A, "sac": B}
    with pytest.raises(KeyError, match="did you mean 'ppo'"):
        stats.improvement(scores, "pp0", "sac")
    with pytest.raises(KeyError, match="'td3'"):
        stats.compare_all(scores, baseline="td3")
    with pytest.raises(ValueError, match="twice"):
        stats.compare(scores, "ppo", "ppo")
    with pytest.raises(ValueError, match="one of mean, median"):
        stats.compare(scores, "ppo", "sac", statistic="max")
    with pytest.raises(ValueError, match="only ppo"):
        stats.compare_all({"ppo": A})
    with pytest.raises(ValueError, match="Not even"):
        stats.seeds_needed(scores, "ppo", "sac", 0, reps=50)
    with pytest.raises(ValueError, match="spread between runs"):
        stats.seeds_needed({"a": [1, 1], "b": [0, 0]}, "a", "b", reps=50)
