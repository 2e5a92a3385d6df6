import math

import numpy as np
import pytest
import scipy.stats

from rollbook import stats
from tests.stats.tables import A, B, by_statistic, frame

FUNCTIONS = {
    "mean": np.mean,
    "median": lambda table: np.median(table.mean(axis=0)),
    "iqm": lambda table: scipy.stats.trim_mean(table, 0.25, axis=None),
    "optimality_gap": lambda table: 1 - np.minimum(table, 1).mean(),
}
OVER_TASKS = {"task_bootstrap": True, "interval": "percentile"}


def test_a_task_bootstrap_agrees_with_plain_indexing():
    generator, reps = np.random.default_rng(1), 20_000
    tables = A[generator.integers(5, size=(reps, 5, 6)), generator.integers(6, size=(reps, 1, 6))]
    draws = [
        tables.mean(axis=(1, 2)),
        np.median(tables.mean(axis=1), axis=1),
        scipy.stats.trim_mean(tables.reshape(reps, -1), 0.25, axis=1),
        1 - np.minimum(tables, 1).mean(axis=(1, 2)),
    ]
    result = stats.aggregate({"a": A}, reps=reps, **OVER_TASKS)
    assert (
        pytest.approx(np.quantile(draws, [0.025, 0.975], axis=1), abs=0.015)
        == result[["low", "high"]].to_numpy().T
    )
    share = stats.profile({"a": A}, 0.7, reps=reps, **OVER_TASKS).iloc[0]
    expected = np.quantile((tables > 0.7).mean(axis=(1, 2)), [0.025, 0.975])
    assert [share.low, share.high] == pytest.approx(expected, abs=0.034)


def test_drawn_tasks_weigh_the_same_whatever_their_seed_counts():
    scores = frame(a={f"t{task}": [task % 2] * (1 + 9 * (task % 2)) for task in range(40)})
    row = stats.aggregate(scores, reps=4_000, **OVER_TASKS).iloc[0]
    assert [row.low, row.high] == pytest.approx(
        scipy.stats.binom.ppf([0.025, 0.975], 40, 0.5) / 40, abs=0.026
    )


def test_one_seed_on_many_tasks_gets_about_the_t_interval():
    scores = np.random.default_rng(0).normal(size=(1, 30))
    row = stats.aggregate({"a": scores}, task_bootstrap=True).iloc[0]
    low, high = scipy.stats.ttest_1samp(scores[0], 0).confidence_interval()
    assert row.high - row.low == pytest.approx(high - low, rel=0.04)
    assert (row.seeds, row.tasks) == (1, 30)


def test_comparisons_over_tasks_are_paired():
    generator = np.random.default_rng(0)
    difficulty, gain = generator.normal(size=(1, 30)), generator.normal(0.1, 0.05, (1, 30))
    scores = {"a": difficulty + gain, "b": difficulty}
    found = stats.compare(scores, "a", "b", statistic="mean", task_bootstrap=True)
    expected = scipy.stats.ttest_1samp(gain[0], 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=0.002)
    assert (found.better, found.seeds_needed) == ("a", None)


def test_improvement_over_tasks_counts_the_tasks_won():
    wins = np.tile(np.arange(40) % 2, (3, 1))
    found = stats.improvement({"a": wins, "b": 1 - wins}, "a", "b", **OVER_TASKS)
    assert [found.low, found.high] == pytest.approx([14 / 40, 26 / 40], abs=0.026)


@pytest.mark.parametrize("task_bootstrap", [False, True])
def test_functions_give_what_the_built_in_statistics_give(task_bootstrap):
    for interval, names in (("percentile", list(FUNCTIONS)), ("calibrated", ["mean"])):
        options = {"reps": 100, "interval": interval, "task_bootstrap": task_bootstrap}
        ours = stats.aggregate({"a": A}, statistics=names, **options)
        theirs = stats.aggregate({"a": A}, statistics={name: FUNCTIONS[name] for name in names}, **options)
        assert list(theirs.statistic) == names
        for column in ("value", "low", "high"):
            assert list(theirs[column]) == pytest.approx(list(ours[column]))


def test_a_function_sees_the_array_as_it_was_given_and_cannot_spoil_it():
    table = np.random.default_rng(0).random((4, 12))

    def cells(given):
        seen = given.copy()
        given[:] = 0
        return seen

    shuffled = stats.normalize({"a": table}, "none").sample(frac=1, random_state=0)
    result = stats.aggregate(shuffled, statistics=cells, reps=20)
    assert list(result.value) == list(table.ravel())
    assert result.statistic[1] == "cells[1]"


def test_the_rows_of_a_resample_are_independent_across_tasks():
    table = np.random.default_rng(0).normal(size=(20, 25))
    result = stats.aggregate(
        {"a": table}, statistics=lambda x: x[0].mean(), interval="percentile", reps=1_000
    )
    assert result.high[0] - result.low[0] == pytest.approx(2 * 1.96 / math.sqrt(25), rel=0.15)


def test_functions_serve_comparisons_and_curves():
    found = stats.compare({"a": A, "b": B}, "a", "b", statistic=np.std, reps=100)
    assert found.difference == pytest.approx(A.std() - B.std())
    assert "difference in std" in found.sentence
    curve = stats.sample_efficiency({"a": np.dstack([A, B])}, [5, 10], x="frames", statistic=np.std, reps=20)
    assert dict(zip(curve.frames, curve.value, strict=True)) == pytest.approx({5: A.std(), 10: B.std()})
    mixed = stats.aggregate({"a": A}, statistics=["mean", np.std], reps=20)
    assert by_statistic(mixed) == pytest.approx({"mean": A.mean(), "std": A.std()})


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ({"a": A[:, :1]}, {"task_bootstrap": True}, "two tasks"),
        (frame(a={"x": [0, 1], "y": [0, 1, 1]}), {"statistics": np.std}, "2 to 3 seeds"),
        ({"a": A}, {"statistics": lambda x: None}, "no finite number"),
        ({"a": A}, {"statistics": lambda x: x[x > 1]}, "as many numbers"),
        ({"a": A}, {"statistics": ["mean", np.mean]}, "different names"),
        ({"a": A}, {"target": math.nan}, "target"),
    ],
)
def test_what_cannot_work_names_the_cause(scores, options, message):
    with pytest.raises(ValueError, match=message):
        stats.aggregate(scores, reps=20, **options)
