import itertools

import numpy as np
import pandas as pd
import pytest

from rollbook import RollbookWarning, stats

OUTCOMES = [[1, 0, 0, 0], [0, 0, 0], [1, 1, 0, 1, 0], [1, 1, 1]]
FRAME = pd.DataFrame(
    [(f"q{place}", bool(each)) for place, row in enumerate(OUTCOMES) for each in row],
    columns=["prompt", "correct"],
)


@pytest.mark.parametrize("outcomes", [OUTCOMES, FRAME, {"model": OUTCOMES}])
def test_it_is_the_share_of_all_sets_of_k_that_hold_a_correct_one(outcomes):
    expected = [
        np.mean([np.mean([any(some) for some in itertools.combinations(row, k)]) for row in OUTCOMES])
        for k in (1, 2, 3)
    ]
    np.testing.assert_allclose(stats.pass_at_k(outcomes, [1, 2, 3])["value"], expected)


def test_thousands_of_completions_do_not_overflow():
    one_correct = np.eye(2, 5_000)
    assert stats.pass_at_k(one_correct, 2_000)["value"].item() == pytest.approx(2_000 / 5_000)


def test_more_completions_of_the_same_prompts_do_not_narrow_the_interval():
    outcomes = np.random.default_rng(0).random((40, 4)) < np.linspace(0, 1, 40)[:, None]
    few, many = (stats.pass_at_k(np.tile(outcomes, copies)).iloc[0] for copies in (1, 25))
    assert (many.low, many.high) == pytest.approx((few.low, few.high))
    assert few.high - few.low == pytest.approx(
        2 * 2.02 * outcomes.mean(axis=1).std(ddof=1) / 40**0.5, rel=0.1
    )


def test_no_success_gives_clopper_and_pearsons_bound():
    found = stats.pass_at_k(np.zeros((30, 8)), 4).iloc[0]
    assert (found.value, found.low, found.high) == pytest.approx((0, 0, 1 - 0.025 ** (1 / 30)))


def test_of_several_steps_only_the_last_counts():
    steps = pd.concat([FRAME.assign(step=2), FRAME.assign(step=1, correct=True)])
    with pytest.warns(RollbookWarning, match="last step"):
        assert stats.pass_at_k(steps, 2).equals(stats.pass_at_k(FRAME, 2))


@pytest.mark.parametrize(
    ("outcomes", "k", "message"),
    [
        (OUTCOMES, 4, "some have only 3"),
        (OUTCOMES, 0, "k must be"),
        ([[0.5, 1]], 1, "got 0.5"),
        ([[np.nan, 1]], 1, "got nan"),
        ([1, 0, 1], 1, "a row of outcomes for each prompt"),
        (FRAME.drop(columns="prompt"), 1, "no column 'prompt'"),
    ],
)
def test_bad_input_is_refused(outcomes, k, message):
    with pytest.raises(ValueError, match=message):
        stats.pass_at_k(outcomes, k)
