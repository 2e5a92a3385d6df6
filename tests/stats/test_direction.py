import numpy as np
import pytest

from rollbook import stats
from tests.stats.tables import frame

COSTS = frame(cheap={"x": [1.0, 1.1, 1.2, 0.9, 0.8]}, dear={"x": [2.0, 2.1, 2.2, 1.9, 2.8]})


def test_the_lower_cost_wins_and_the_sentence_says_why():
    found = stats.compare(COSTS, "dear", "cheap", better="lower", statistic="mean", reps=500)
    assert (found.better, found.improvement.value) == ("cheap", 0)
    assert found.difference == pytest.approx(1.2)
    assert found.sentence.startswith("cheap is better than dear (lower is better)")


def test_a_frame_can_carry_its_direction():
    costs = COSTS.copy()
    costs.attrs["better"] = "lower"
    assert stats.compare_all(costs, reps=500)[0].better == "cheap"
    assert stats.compare_all(costs, reps=500, better="higher")[0].better == "dear"


@pytest.mark.parametrize("reference", ["minmax", "none", {"x": (0, 3)}, {"x": (3, 0)}])
@pytest.mark.parametrize("said_again", [None, "lower"])
def test_normalising_never_turns_a_cost_round_twice(reference, said_again):
    scaled = stats.normalize(COSTS, reference, better="lower")
    assert stats.compare(scaled, "cheap", "dear", better=said_again, reps=500).better == "cheap"
    again = stats.normalize(scaled, "minmax", better=said_again)
    assert again.loc[again["raw_score"].idxmin(), "score"] == 1


def test_profiles_and_gaps_count_from_the_other_side():
    shares = stats.profile(COSTS, [1.0, 2.05], better="lower", reps=100)
    np.testing.assert_allclose(shares["value"], [0.4, 1, 0, 0.4])
    gaps = stats.aggregate(COSTS, statistics="optimality_gap", better="lower", reps=100)
    np.testing.assert_allclose(gaps["value"], [0.3 / 5, 1.2])


def test_an_unknown_direction_is_refused():
    with pytest.raises(ValueError, match="'higher' or 'lower'; got 'min'"):
        stats.improvement(COSTS, "cheap", "dear", better="min")


@pytest.mark.parametrize(
    ("metric", "winner"),
    [
        *[(name, "cheap") for name in ("eval/cost", "Metrics/EpCost", "val_loss", "td_error", "regret")],
        *[
            (name, "dear")
            for name in ("losses/explained_variance", "neg_loss", "reward_ctrl_cost", "terrors")
        ],
    ],
)
def test_the_metrics_name_gives_the_direction_unless_told(metric, winner):
    scores = COSTS.copy()
    scores.attrs["metric"] = metric
    assert stats.compare_all(scores, reps=200)[0].better == winner
    assert stats.compare_all(scores, reps=200, better="higher")[0].better == "dear"
