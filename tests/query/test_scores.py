import math

import pytest

import rollbook
from rollbook import RollbookWarning


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (2 + 1 + 3) / 3),
        ({"share": 0.5}, (8 + 2 + 1 + 3) / 4),
        ({"how": "last"}, 2),
        ({"how": "best"}, 8),
        # Trapezoids through the means 0, 8, 2 and 2.
        ({"how": "auc"}, (50 * 4 + 45 * 5 + 5 * 2) / 100),
    ],
)
def test_each_definition(tmp_path, record, options, expected):
    record([0, 8, 2, 1, 3], [0, 50, 95, 100, 100], seed=7)
    scores = rollbook.load(tmp_path).scores("x", **options)
    assert scores[["algo", "env", "seed", "score"]].values.tolist() == [
        ["a", "e", 7, pytest.approx(expected)]
    ]
    assert scores.attrs["how"] == options.get("how", "final")


def test_best_takes_an_evaluation_and_not_its_luckiest_episode(tmp_path):
    with rollbook.start(tmp_path) as run:
        run.log_episodes([0, 100], None, 1, split="eval")
        run.log_episodes([60, 62], None, 2, split="eval")
    assert rollbook.load(tmp_path).scores("eval/return", how="best")["score"].tolist() == [61]


def test_config_keys_join_the_label(tmp_path, record):
    for lr in (0.01, 0.001):
        record([lr], algo="ppo", seed=0, config={"lr": lr})
    scores = rollbook.load(tmp_path).scores("x", by=("algo", "env", "lr"))
    assert scores[["algo", "score"]].values.tolist() == [["ppo lr=0.001", 0.001], ["ppo lr=0.01", 0.01]]


def test_a_run_that_diverged_scores_nan_and_not_its_last_good_value(tmp_path, record):
    record([5] * 80 + [math.nan] * 20)
    with pytest.warns(RollbookWarning, match="20 NaN"):
        assert math.isnan(rollbook.load(tmp_path).scores("x")["score"].item())


def test_a_run_without_the_metric_is_reported(tmp_path, record):
    record([1], seed=0)
    rollbook.start(tmp_path, name="empty").close()
    with pytest.warns(RollbookWarning, match="1 of 2 runs have no 'x'.*empty"):
        assert len(rollbook.load(tmp_path).scores("x")) == 1


def test_past_the_limit_neighbouring_steps_are_merged(tmp_path, record, monkeypatch):
    monkeypatch.setattr("rollbook.query.scores._MOST_STEPS", 1000)
    record(range(20_000), range(20_000))
    runs = rollbook.load(tmp_path)
    assert runs.scores("x", how="auc")["score"].item() == pytest.approx(9999.5)
    assert 19_960 < runs.scores("x", how="best")["score"].item() < 19_999


def test_runs_on_different_clocks_are_reported(tmp_path):
    for seed, clock in enumerate(["env_step", "episode"]):
        with rollbook.start(tmp_path, seed=seed) as run:
            run.log({"x": 1}, 1, clock=clock)
    with pytest.warns(RollbookWarning, match="different clocks, env_step, episode"):
        rollbook.load(tmp_path).scores("x")
