import math
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.coverage import coverage
from rollbook import RollbookWarning, stats
from tests.stats.tables import A, B, by_statistic, frame


def test_the_published_atari_table_is_reproduced(atari, samples):
    rows = re.findall(r"^\| (\S+) ((?:\| 0\.\d{4} ){4})\|$", (samples / "README.md").read_text(), re.M)
    assert len(rows) == 6
    result = stats.aggregate(atari, reps=10)
    for algo, cells in rows:
        assert [f"{value:.4f}" for value in result[result.algo == algo].value] == re.findall(r"[\d.]+", cells)


def test_percentile_intervals_are_rliables():
    result = stats.aggregate({"a": A}, interval="percentile", reps=20_000)
    assert list(result.statistic) == ["mean", "median", "iqm", "optimality_gap"]
    assert list(result.value) == pytest.approx([0.84, 0.85, 0.75729, 0.34722], abs=1e-5)
    assert list(result.low) == pytest.approx([0.64999, 0.60833, 0.53646, 0.24056], abs=0.012)
    assert list(result.high) == pytest.approx([1.04444, 1.06667, 1.04583, 0.455], abs=0.012)


@settings(max_examples=40)
@given(st.lists(st.lists(st.floats(-2, 2), min_size=2, max_size=6), min_size=1, max_size=4))
def test_tasks_weigh_the_same_whatever_their_seed_counts(tasks):
    # Repeating each task's runs up to a common count gives a plain array with the same weights.
    equal = len({len(task) for task in tasks}) == 1
    count = len(tasks[0]) if equal else 4 * math.lcm(*map(len, tasks))
    array = np.array([np.repeat(task, count // len(task)) for task in tasks])
    expected = {
        "mean": array.mean(),
        "median": np.median(array.mean(axis=1)),
        "iqm": scipy.stats.trim_mean(array, 0.25, axis=None),
        "optimality_gap": 1 - np.minimum(array, 1).mean(),
    }
    result = stats.aggregate(frame(a=dict(enumerate(tasks))), reps=50)
    assert by_statistic(result) == pytest.approx(expected, abs=1e-9)
    assert not (result.low > result.value).any() and not (result.value > result.high).any()


def test_unequal_tasks_are_resampled_at_their_own_sizes():
    generator = np.random.default_rng(0)
    few, many = generator.normal(size=20), generator.normal(size=200)
    row = stats.aggregate(frame(a={"x": few, "y": many}), interval="percentile").iloc[0]
    error = math.sqrt(few.var() / 20 + many.var() / 200) / 2
    assert row.high - row.low == pytest.approx(2 * 1.96 * error, rel=0.04)
    assert (row.seeds, row.tasks) == (20, 2)


def test_the_calibrated_interval_stretches_the_percentile_one_as_documented():
    scores = frame(a={"x": [0.1, 0.5, 0.2, 0.9], "y": [0.3, 0.4, 0.35]})
    plain = stats.aggregate(scores, interval="percentile").iloc[0]
    wide = stats.aggregate(scores).iloc[0]
    sizes = np.array([4, 3])
    shares = scores.groupby("env").score.var().to_numpy() / sizes
    freedom = shares.sum() ** 2 / (shares**2 / (sizes - 1)).sum()
    stretch = scipy.stats.t.isf(0.025 * freedom / (freedom + 1), freedom) / scipy.stats.norm.isf(0.025)
    stretch *= math.sqrt(shares.sum() / (shares * (sizes - 1) / sizes).sum())
    assert wide.value - wide.low == pytest.approx(stretch * (plain.value - plain.low))
    assert wide.high - wide.value == pytest.approx(stretch * (plain.high - plain.value))


@pytest.mark.parametrize("tasks", [1, 5])
def test_three_seeds_of_atari_are_covered_where_the_percentile_interval_is_not(atari, tasks):
    tables = (rows.pivot(index="env", columns="seed", values="score") for _, rows in atari.groupby("algo"))
    pools = np.array([table.to_numpy()[:, :100] for table in tables if table.shape[1] >= 100])
    found = coverage(pools, tasks, seeds=3, rounds=6)
    for statistic in ("mean", "iqm"):
        assert 90 <= found[statistic, "calibrated"] <= 99
        assert found[statistic, "percentile"] < 85


def test_one_seed_gives_one_result_whatever_the_order_and_company():
    scores = stats.normalize({"a": A, "b": B}, "none")
    np.random.seed(1)
    first = stats.aggregate(scores, reps=300, seed=7).query("algo == 'b'").reset_index(drop=True)
    assert np.random.random() == np.random.RandomState(1).random()
    alone = scores[scores.algo == "b"].sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(first, stats.aggregate(alone, reps=300, seed=7))
    assert not first.equals(stats.aggregate(alone, reps=300, seed=8))


def test_episodes_of_a_seed_count_as_one_score():
    generator = np.random.default_rng(0)
    returns = generator.normal(size=(5, 1)) + generator.normal(size=(5, 100))
    episodes = pd.DataFrame(
        {"algo": "a", "env": "x", "seed": np.repeat(range(5), 100), "score": returns.ravel()}
    )
    expected = stats.aggregate(frame(a={"x": returns.mean(axis=1)}), reps=500)
    for table in (episodes, pd.concat([episodes, episodes])):
        with pytest.warns(RollbookWarning, match="share a seed"):
            pd.testing.assert_frame_equal(stats.aggregate(table, reps=500), expected)


def test_runs_with_no_seed_or_env_stay_apart():
    result = stats.aggregate(
        pd.DataFrame({"algo": "a", "env": None, "seed": None, "score": [1, 2, 6]}), reps=50
    )
    assert (result.value[0], result.seeds[0]) == (3, 3)


def test_nullable_and_categorical_columns_give_the_same_result():
    scores = frame(a={"x": [0.1, 0.4, 0.2]}, b={"x": [0.3, 0.5]}, unused={"y": [1.0]})
    typed = scores.astype({"algo": "category", "env": "category", "seed": "Int64", "score": "Float64"})
    pd.testing.assert_frame_equal(stats.aggregate(typed[:5], reps=50), stats.aggregate(scores[:5], reps=50))


def test_the_optimality_gap_takes_a_target():
    result = stats.aggregate({"a": [100, 400, 700]}, target=500, reps=200)
    assert by_statistic(result)["optimality_gap"] == pytest.approx((400 + 100 + 0) / 3)
    assert by_statistic(result, "low")["optimality_gap"] == 0


def test_a_single_seed_gives_a_value_but_no_interval():
    with pytest.warns(RollbookWarning, match="single seed.*a on y.*more seeds"):
        result = stats.aggregate(frame(a={"x": [0, 1], "y": [1]}, b={"x": [0, 1], "y": [0, 1]}), reps=50)
    assert result.value[0] == 0.75
    assert list(result.low.isna()) == list(result.high.isna()) == [True] * 4 + [False] * 4


def test_raw_scores_over_several_envs_are_noticed(atari_raw):
    raw = frame(a={"CartPole": [500, 400], "Lake": [0.2, 0.6]})
    games = atari_raw[atari_raw.algo == "SimPLe"].pivot(index="seed", columns="env", values="score")
    for scores in (raw, {"SimPLe": games.to_numpy()}):
        with pytest.warns(RollbookWarning, match="raw scores.*normalize"):
            stats.aggregate(scores, reps=10)
    assert stats.aggregate(stats.normalize(raw, "none"), reps=10).value[0] == pytest.approx(225.2)
    assert stats.aggregate(raw[raw.env == "CartPole"], reps=10).value[0] == 450


def test_a_missing_task_is_refused_with_a_way_out():
    scores = frame(a={"x": [0, 1], "y": [1, 1]}, b={"x": [1, 1]})
    with pytest.raises(ValueError, match=r"b is missing env y.*common_tasks"):
        stats.aggregate(scores)
    assert list(stats.aggregate(stats.common_tasks(scores), reps=10).query("statistic == 'mean'").value) == [
        0.5,
        1,
    ]


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (frame(a={"x": [1, np.nan]}), {}, "a on x, seed 1: nan"),
        ({"a": [[1, np.inf], [0, 0]]}, {}, "a on 1, seed 0: inf"),
        ({"a": A, "b": B[:, :4]}, {}, "b is missing env 4, 5"),
        ({"a": [[1, 2], [3]]}, {}, "unequal seed counts"),
        ({"a": np.zeros((2, 2, 2))}, {}, "sample_efficiency"),
        ({"a": []}, {}, "shape"),
        ({}, {}, "no scores"),
        (frame(a={"x": ["high", 1]}), {}, "must be a number"),
        (pd.DataFrame({"algo": ["a"], "value": [1]}), {}, "no column 'score'"),
        ({"a": A}, {"level": 95}, "between 0 and 1"),
        ({"a": A}, {"reps": 10**9}, "1,000,000"),
        ({"a": A}, {"interval": "bca"}, "'bca'"),
        ({"a": A}, {"seed": -1}, "seed"),
    ],
)
def test_bad_input_names_the_cause(scores, options, message):
    with pytest.raises(ValueError, match=message):
        stats.aggregate(scores, **options)


def test_resamples_are_not_all_held_at_once():
    scores = {"a": np.random.default_rng(0).random((100, 57))}
    tracemalloc.start()
    stats.aggregate(scores, reps=2_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000 * 5_700 * 8 / 10
