import numpy as np
import pandas as pd
import pytest
import scipy.stats

from rollbook import stats
from rollbook.stats.means import mean_interval, rate_interval
from rollbook.stats.suites import limits_of, suite_scale
from tests.stats.tables import A, B, frame


def of_metric(metric, **algos):
    scores = frame(**algos)
    scores.attrs["metric"] = metric
    return scores


def test_symmetric_raw_scores_have_students_interval_and_skewed_ones_a_longer_arm():
    def student(scores):
        return tuple(scipy.stats.ttest_1samp(scores, 0).confidence_interval())

    even, skewed = np.array([10.0, 20, 30, 40]), np.array([10.0, 11, 12, 40])
    assert mean_interval(even) == pytest.approx(student(even))
    low, high = mean_interval(skewed)
    assert low == pytest.approx(student(skewed)[0])
    assert high > student(skewed)[1]
    assert mean_interval(-skewed) == pytest.approx((-high, -low))


@pytest.mark.parametrize(
    "scores",
    [
        of_metric("eval/success_rate", a={"x": [0.0, 0.1, 0.9]}),
        stats.normalize(frame(a={"x": [3, 900, 20], "y": [5, 6, 90]}), "minmax"),
        stats.normalize(frame(a={"walker-walk": [3, 990, 970]}), "dmc"),
    ],
)
def test_intervals_stay_on_a_scale_from_0_to_1(scores):
    along = stats.sample_efficiency(scores.assign(step=1), reps=200)
    tuned = stats.tuned(pd.concat([scores.assign(config=name) for name in "pq"]), reps=200)
    for found in (stats.aggregate(scores, reps=200), along, tuned):
        assert ((found.low >= 0) & (found.low < found.high) & (found.high <= 1)).all()


def test_a_rate_in_percent_is_not_cut_at_1():
    assert mean_interval(np.array([40.0, 50, 60]), limits=limits_of("success"))[1] > 60


def test_seeds_that_all_succeed_get_the_binomial_bound():
    row = stats.aggregate(of_metric("success", a={"x": [1.0] * 5}), statistics="mean", reps=50).iloc[0]
    assert (row.low, row.high) == pytest.approx(tuple(scipy.stats.binomtest(5, 5).proportion_ci()))
    assert rate_interval(3, 8, 0.95) == pytest.approx(tuple(scipy.stats.binomtest(3, 8).proportion_ci()))


@pytest.mark.parametrize("seeds", [[500.0] * 4, [450.0, 460]])
def test_seeds_that_agree_or_are_two_get_no_interval(seeds):
    assert stats.aggregate({"a": seeds}, reps=50)[["low", "high"]].isna().all(axis=None)


def test_a_difference_of_seeds_that_agree_has_no_interval_and_says_why():
    found = stats.compare({"a": [500] * 6, "b": [9] * 6}, "a", "b", reps=50)
    assert (found.better, np.isnan(found.low)) == ("a", True)
    assert "no interval as the seeds agree" in found.sentence


def test_three_seeds_on_a_normalised_scale_leave_room_for_a_failure():
    generator = np.random.default_rng(0)
    runs = (generator.random((300, 3)) < 0.7) * 0.8 + generator.normal(0, 0.03, (300, 3))
    found = stats.aggregate(dict(enumerate(runs)), statistics="mean", reps=10)
    assert ((found.low <= 0.56) & (found.high >= 0.56)).mean() > 0.9


@pytest.mark.parametrize("task_bootstrap", [False, True])
def test_renaming_a_method_moves_no_interval(task_bootstrap):
    def numbers(first, second):
        scores, options = {first: A, second: B}, {"reps": 200, "task_bootstrap": task_bootstrap}
        found = stats.compare(scores, first, second, **options)
        tables = stats.aggregate(scores, **options), stats.profile(scores, 0.5, **options)
        return [found.low, found.high, found.improvement.low, *(list(table.low) for table in tables)]

    assert numbers("a", "b") == numbers("Zeta (ours)", "Alpha")


def test_methods_with_the_same_scores_are_resampled_apart():
    found = stats.compare({"a": A, "b": A}, "a", "b", reps=500)
    assert found.low < -0.2 < 0.2 < found.high


def test_raw_scores_get_no_optimality_gap_unless_it_has_a_target():
    scores = {"a": [100, 400, 700]}
    assert "optimality_gap" not in set(stats.aggregate(scores, reps=50).statistic)
    assert "optimality_gap" in set(stats.aggregate(scores, reps=50, target=500).statistic)


@pytest.mark.parametrize(
    ("envs", "metric", "is_return", "mode", "expected"),
    [
        (["ALE/Pong-v5", "atari_boxing"], "return", True, None, "atari-human"),
        (["ALE/Pong-v5"], "length", False, None, None),
        (["dmc_ball_in_cup_catch", "dog-run", "dm_control/walker-walk-v0"], "return", True, None, "dmc"),
        (["cheetah-run", "HalfCheetah-v4"], "return", True, None, None),
        (["procgen_bigfish", "procgen:procgen-maze-v0"], "return", True, "easy", "procgen-easy"),
        (["BigfishHard-v0"], "return", True, None, "procgen-hard"),
        (["bigfish", "maze"], "return", True, None, None),
        (["mw-assembly", "ALE/Pong-v5"], "eval/success_rate", False, None, "rate"),
    ],
)
def test_a_suites_scale_is_taken_only_where_it_fits(envs, metric, is_return, mode, expected):
    assert suite_scale(frame(a={env: [0.5] for env in envs}), metric, is_return, mode) == expected


def test_returns_that_deepmind_control_cannot_give_are_not_on_its_scale():
    assert suite_scale(frame(a={"cheetah-run": [4000]}), "return", True) is None


def test_procgens_modes_have_their_own_ranges():
    scores = frame(a={"starpilot": [35]})
    assert stats.normalize(scores, "procgen-hard").score[0] == 1
    assert stats.normalize(scores, "procgen-easy").score[0] == pytest.approx(32.5 / 61.5)


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_a_verdict_that_unfinished_runs_could_undo_is_withdrawn(better):
    sign = 1 if better == "higher" else -1
    scores = frame(a={"E": sign * np.array([90, 91, 92, 93])}, b={"E": sign * np.array([50, 51, 52, 53])})
    scores = scores.assign(unfinished_seeds=[0] * 4 + [6] * 4, worst=0.0)
    assert stats.compare(scores, "a", "b", reps=200, better=better).better == "a"
    scores["unfinished_seeds"] = [6] * 4 + [0] * 4
    assert stats.compare_per_env(scores, "a", "b", better=better)["better"].isna().all()
    with pytest.raises(ValueError, match="unfinished on E"):
        stats.gate(scores, "b", "a")
    found = stats.compare(stats.normalize(scores, "minmax", better=better), "a", "b", reps=200)
    assert found.better is None
    assert "unfinished runs could undo" in found.sentence
