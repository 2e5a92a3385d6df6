import csv
import re

import numpy as np
import pandas as pd
import pytest

from rollbook import RollbookWarning, stats
from tests.stats.tables import frame


def test_all_57_games_under_every_usual_spelling(samples):
    with (samples / "public/scores/atari57-reference.csv").open() as file:
        games = list(csv.DictReader(file))
    assert len(games) == 57
    envs = {}
    for row in games:
        name = row["game"]
        snake = re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
        spellings = [name, snake, f"atari_{snake}", f"atari100k_{snake}", snake.replace("_", " ").title()]
        spellings += [f"ALE/{name}-v5", f"ale_py:ALE/{name}-v5", f"ALE_{name}-v5", f"{name}-ram-v4"]
        spellings += [f"{name}NoFrameskip-v4", f"{name}Deterministic-v0", f"{name}-ramNoFrameskip-v4"]
        envs |= dict.fromkeys(spellings, (float(row["random"]), float(row["human"])))
    result = stats.normalize(frame(a=envs), "atari-human")
    assert list(result.score) == list(result.seed)


def test_names_as_papers_print_them():
    envs = {
        "Montezuma's Revenge": [4753.3],
        "Ms. Pac-Man": [6951.6],
        "Q*bert": [13455],
        "Up and Down": [11693.2],
    }
    envs |= {"H.E.R.O.": [30826.4], "James Bond": [302.8], "Pitfall!": [6463.7], "Yars' Revenge": [54576.9]}
    assert list(stats.normalize(frame(a=envs), "atari-human").score) == [1] * 8


def test_minmax_spans_all_algorithms_and_leaves_the_input_alone():
    scores = frame(a={"x": [10, 20], "y": [-4, np.nan]}, b={"x": [50], "y": [0, -3]})
    before = scores.copy()
    result = stats.normalize(scores, "minmax")
    np.testing.assert_array_equal(result.score, [0, 0.25, 0, np.nan, 1, 1, 0.25])
    np.testing.assert_array_equal(result.raw_score, before.score)
    pd.testing.assert_frame_equal(scores, before)


@pytest.mark.parametrize("score", [0, 500, -1e20])
def test_minmax_of_an_env_where_all_runs_tie(score):
    with pytest.warns(RollbookWarning, match="same score on x"):
        assert list(stats.normalize(frame(a={"x": [score, score]}), "minmax").score) == [0.5, 0.5]


def test_a_users_table_in_each_form():
    table = pd.DataFrame({"env": ["x", "y", "unused"], "low": [10, 0, 0], "high": [20, 8, 0]})
    for reference in (table, table.set_index("env"), {"x": (10, 20), "y": (0, 8)}):
        assert list(stats.normalize(frame(a={"x": [15, 30], "y": [2]}), reference).score) == [0.5, 2, 0.25]


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("atari-human", "no Atari human scores for CartPole-v1"),
        ("human", "atari-human, dmc"),
        ({"CartPole-v1": (500, 0)}, "low is above high for CartPole-v1"),
        ({"Pong": (0, 1)}, "no row for CartPole-v1"),
        ({"CartPole-v1": (1, 1)}, "must be finite and differ"),
        (pd.DataFrame({"env": ["CartPole-v1"], "low": [0]}), "columns env, low and high"),
        (pd.DataFrame({"env": "CartPole-v1", "low": [0, 1], "high": 5}), "several different rows"),
    ],
)
def test_a_reference_that_does_not_fit(reference, message):
    with pytest.raises(ValueError, match=message):
        stats.normalize(frame(a={"CartPole-v1": [1, 2]}), reference)


def test_normalising_atari_twice_is_noticed(atari):
    with pytest.warns(RollbookWarning, match="normalised already"):
        stats.normalize(atari, "atari-human")
