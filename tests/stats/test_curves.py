import numpy as np
import pandas as pd
import pytest
import scipy.stats

from rollbook import RollbookWarning, stats
from tests.stats.tables import A, B, frame


@pytest.mark.parametrize(
    ("of", "rliables"),
    [
        ("runs", [[0.66667, 0.5, 0.83333], [0.33333, 0.16667, 0.5]]),
        ("tasks", [[1.0, 0.66667, 1.0], [0.16667, 0.0, 0.66667]]),
    ],
)
def test_percentile_profiles_are_rliables(of, rliables):
    result = stats.profile({"a": A}, [0.5, 1.0], of=of, interval="percentile", reps=20_000)
    np.testing.assert_allclose(result[["value", "low", "high"]], rliables, atol=1e-5)


def test_a_profile_counts_strictly_higher_scores_and_weighs_tasks_equally():
    result = stats.profile(frame(a={"x": [0, 1], "y": [0.5, 0.5, 0.5, 2]}), [1, -1, 0.5, 0, np.inf], reps=50)
    assert list(result.value) == [1 / 8, 1, 3 / 8, 3 / 4, 0]
    assert result.low.between(0, result.value).all() and result.high.between(result.value, 1).all()


def test_five_successes_in_five_do_not_prove_certainty():
    result = stats.profile({"a": [1, 2, 3, 4, 5]}, [0, 9])
    assert result.low[0] == pytest.approx(scipy.stats.binomtest(5, 5).proportion_ci().low)
    assert result.high[1] == pytest.approx(scipy.stats.binomtest(0, 5).proportion_ci().high)


@pytest.mark.parametrize("thresholds", [[], [np.nan], np.zeros(100_000)])
def test_bad_thresholds(thresholds):
    with pytest.raises(ValueError, match="thresholds"):
        stats.profile({"a": A}, thresholds)


def test_sample_efficiency_is_the_aggregate_at_each_step():
    result = stats.sample_efficiency({"a": np.stack([B, A], axis=2)}, [100, 200], reps=300)
    assert list(result.step) == [100, 200]
    assert list(result.value) == pytest.approx(
        [scipy.stats.trim_mean(each, 0.25, axis=None) for each in (B, A)]
    )
    last = stats.aggregate({"a": A}, reps=300).set_index("statistic").loc["iqm"]
    assert (result.low[1], result.high[1]) == (last.low, last.high)


def test_a_step_that_lacks_a_task_is_left_out_and_reported():
    early, late = frame(a={"x": [0, 0.2], "y": [0.4, 0.6]}), frame(a={"x": [1, 1]})
    with pytest.warns(RollbookWarning, match="lack a task for a"):
        result = stats.sample_efficiency(
            pd.concat([early.assign(step=1), late.assign(step=2)]), statistic="mean"
        )
    assert (list(result.step), list(result.value)) == ([1], [pytest.approx(0.3)])


def test_sample_efficiency_needs_steps():
    with pytest.raises(ValueError, match="column 'step'"):
        stats.sample_efficiency({"a": A})
    with pytest.raises(ValueError, match="3 steps, but a has 2"):
        stats.sample_efficiency({"a": np.zeros((2, 2, 2))}, [1, 2, 3])
