"""Ten tasks that repeat one task's scores know no more than that task does."""

import numpy as np
import pytest

from rollbook import stats
from tests.stats.tables import frame

SCORES = {"a": [0.1, 0.5, 0.4, 0.9, 0.7, 0.2], "b": [0.3, 0.0, 0.6, 0.15, 0.45, 0.25]}
ONE = frame(**{algo: {"x": runs} for algo, runs in SCORES.items()})
APART = frame(**{algo: {f"x{task}": runs for task in range(10)} for algo, runs in SCORES.items()})
JOINT = APART.assign(run=APART["algo"] + APART["seed"].astype(str))


def width(result):
    return np.asarray(result.high - result.low)


@pytest.mark.parametrize(
    "interval",
    [
        lambda scores: stats.aggregate(scores, statistics="optimality_gap", reps=4_000),
        lambda scores: stats.aggregate(scores, statistics=np.mean, reps=2_000),
        lambda scores: stats.profile(scores, [0.35, 2.0]),
        lambda scores: stats.improvement(scores, "a", "b"),
        lambda scores: stats.compare(scores, "a", "b", statistic="mean", reps=4_000),
    ],
)
def test_copies_of_a_task_do_not_narrow_an_interval(interval):
    np.testing.assert_allclose(width(interval(JOINT)), width(interval(ONE)), rtol=0.08)
    assert (width(interval(APART)) < 0.6 * width(interval(ONE))).all()


def test_one_run_of_many_seeds_is_resampled_by_seed():
    assert stats.aggregate(APART.assign(run="all"), reps=200).equals(stats.aggregate(JOINT, reps=200))


def test_runs_of_one_env_each_stay_independent():
    own = APART.assign(run=APART["algo"] + APART["env"])
    assert stats.aggregate(own, reps=200).equals(stats.aggregate(APART, reps=200))


def test_the_order_of_the_rows_does_not_matter():
    shuffled = JOINT.sample(frac=1, random_state=0).sort_values("algo", kind="stable")
    assert stats.aggregate(shuffled, reps=200).equals(stats.aggregate(JOINT, reps=200))


def test_a_run_that_lacks_a_task_is_still_one_unit():
    ragged = stats.aggregate(JOINT.drop(index=[2, 70]), statistics="mean", reps=4_000)
    whole = stats.aggregate(JOINT, statistics="mean", reps=4_000)
    np.testing.assert_allclose(width(ragged), width(whole), rtol=0.08)


def test_a_function_sees_each_run_in_one_row():
    def spread_within_runs(table):
        return np.ptp(table, axis=1).max()

    found = stats.aggregate(JOINT, statistics=spread_within_runs, reps=100, interval="percentile")
    assert (found["high"] == 0).all()


def test_drawing_tasks_too_keeps_the_spread_between_runs():
    both = stats.aggregate(JOINT, statistics="mean", task_bootstrap=True, reps=4_000)
    np.testing.assert_allclose(width(both), width(stats.aggregate(JOINT, statistics="mean")), rtol=0.08)
