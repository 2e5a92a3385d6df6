import warnings

import numpy as np
import pandas as pd
import pytest

from rollbook import RollbookWarning, stats
from tests.stats.tables import A, B, frame

RUNS = {"x": [0.1, 0.5, 0.3], "y": [0.2, 0.9]}
TIDY = frame(a=RUNS)


@pytest.mark.parametrize(
    "scores",
    [
        {"a": RUNS},
        {"a": np.ma.masked_equal([[0.1, 0.2], [0.5, 0.9], [0.3, -1]], -1)},
        TIDY.rename(columns={"env": "task"}),
        TIDY.rename(columns={"env": "Game", "algo": "Algorithm"}).drop(columns="seed"),
        TIDY.set_index(["algo", "env"]),
        TIDY.set_index("env", drop=False),
        TIDY.assign(seed=["b", "a", None, 1, 2]),
    ],
)
def test_other_forms_give_the_same_result(scores):
    pd.testing.assert_frame_equal(
        stats.aggregate(stats.common_tasks(scores), reps=50), stats.aggregate(TIDY, reps=50)
    )


def test_named_columns_are_matched_by_name():
    ours, theirs = pd.DataFrame({"x": [1, 2], "y": [20, 30]}), pd.DataFrame({"y": [5, 10], "x": [0, 0]})
    assert stats.improvement({"a": ours, "b": theirs}, "a", "b", reps=20).value == 1


@pytest.mark.parametrize(
    "table",
    [
        {"env": ["x", "y"], "low": [0, 0], "high": [2, 4]},
        {"x": {"high": 2, "low": 0}, "y": {"low": 0, "high": 4}},
        [("x", 0, 2), ("y", 0, 4)],
        pd.DataFrame({"low": [0, 0], "high": [2, 4]}, index=["x", "y"]),
        pd.DataFrame({"Game": ["x", "y"], "Random": [0, 0], "Human": [2, 4]}),
    ],
)
def test_forms_of_a_reference_table(table):
    assert list(stats.normalize(frame(a={"x": [1], "y": [1]}), table).score) == [0.5, 0.25]


def test_a_table_matches_an_atari_game_under_another_spelling():
    scores = frame(a={"ALE/BankHeist-v5": [1], "Pong-v4": [1]})
    table = {"bank_heist": (0, 2), "Pong-v4": (0, 4), "ALE/Pong-v5": (0, 8)}
    assert list(stats.normalize(scores, table).score) == [0.5, 0.25]


def test_another_suites_game_is_not_ataris():
    with pytest.raises(ValueError, match="no Atari human scores for MinAtar/Breakout-v1"):
        stats.normalize(frame(a={"MinAtar/Breakout-v1": [1], "ale_py:ALE/Pong-v5": [1]}), "atari-human")


def test_normalising_twice_is_noticed():
    once = stats.normalize(frame(a={"Pong": [1, 2]}), "atari-human")
    assert list(stats.normalize(once, "minmax").score) == [0, 1]
    with pytest.warns(RollbookWarning, match="twice"):
        stats.normalize(once, "atari-human")


def test_one_env_that_dwarfs_the_rest_is_noticed_at_the_callers_line():
    with pytest.warns(RollbookWarning, match="raw scores") as caught:
        stats.aggregate(frame(a={"CartPole": [500, 400], "x": [0, 1], "y": [0, 1], "z": [0, 1]}), reps=10)
    assert caught[0].filename == __file__


def test_steps_are_never_ignored():
    with pytest.raises(ValueError, match="third axis"):
        stats.sample_efficiency(TIDY.assign(step=0), steps=[10])
    with pytest.raises(ValueError, match="no 'step'"):
        stats.sample_efficiency(TIDY.assign(step=[0, 0, None, 0, 0]))


def test_the_sentence_has_readable_numbers():
    large = stats.compare({"a": [7000, 8000, 9000], "b": [1, 2, 3]}, "a", "b", reps=200)
    assert f"is 7998 (95% interval {large.low:.0f} to {large.high:.0f})" in large.sentence
    tight = stats.compare({"a": [100.01, 100.02, 100.03], "b": [0, 0, 0]}, "a", "b", reps=200)
    assert f"interval {round(tight.low, 3)} to {round(tight.high, 3)})" in tight.sentence
    assert tight.seeds_needed == 3


def test_a_comparison_of_optimality_gaps_takes_a_target():
    found = stats.compare({"a": A, "b": B}, "a", "b", statistic="optimality_gap", target=9, reps=20)
    assert found.difference == pytest.approx(B.mean() - A.mean())


def test_findings_go_to_a_list_in_place_of_warnings_and_stay_with_the_result():
    scores = {"a": [[0.1]], "b": [[0.2]]}
    found = []
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        table = stats.aggregate(scores, found=found)
        comparison = stats.compare(scores, "a", "b", found=[])
    assert [one.code for one in found] == ["single-seed"]
    assert [one["message"] for one in table.attrs["findings"]] == [found[0].message]
    assert comparison.findings == tuple(found)
