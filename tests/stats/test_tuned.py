import itertools

import numpy as np
import pandas as pd
import pytest

from rollbook import RollbookWarning, stats
from rollbook.stats.resampling import Method
from rollbook.stats.tuning.ranking import Ranking
from rollbook.stats.tuning.settings import Criterion, checked_settings
from rollbook.stats.tuning.winners import Contest, Noise


def sweep(scores):
    """From array[settings, tasks, seeds]."""
    scores = np.asarray(scores, dtype=float)
    config, env, seed = np.indices(scores.shape).reshape(3, -1)
    return pd.DataFrame({"algo": "a", "config": config, "env": env, "seed": seed, "score": scores.ravel()})


def best(scores, statistic="mean", **options):
    return stats.tuned(scores, statistic, reps=200, **options).iloc[0]


def ranking(scores):
    return Ranking(checked_settings(scores, False, []), Criterion("mean", Method(500, 0.95, "calibrated", 0)))


# Setting 0 wins by its last seed alone. Without that seed setting 1 wins, and scores 0.3 on it.
LUCKY = sweep([[[0.1, 0.2, 1.5]], [[0.4, 0.5, 0.3]]])
NOISE = np.random.default_rng(0).normal(0, 0.1, (12, 2, 5))


def test_each_seed_is_scored_by_the_setting_that_the_others_choose():
    found = best(LUCKY)
    assert (found.config, found.configs) == (0, 2)
    assert (found.naive, found.value) == pytest.approx((0.6, (0.1 + 0.2 + 0.3) / 3))
    assert found.low < found.value < found.high


def test_equal_settings_are_covered_without_bias():
    draws = np.random.default_rng(1).normal(0, 2, (60, 20, 1, 4))  # The standard error is 1.
    found = pd.DataFrame([best(sweep(scores)) for scores in draws])
    assert found["naive"].mean() > 1.5
    assert abs(found["value"].mean()) < 0.5
    assert ((found["low"] <= 0) & (found["high"] >= 0)).mean() >= 0.9


def test_a_clear_winner_gets_the_ordinary_interval():
    contest = Contest(
        settings=50, best=10.0, lead=40.0, field=-30.0, noise=Noise(1.0, 1e6), own_error=1.0, shared=0.0
    )
    assert contest.bounds(0.95) == pytest.approx((10 - 1.96, 10 + 1.96), abs=0.06)
    found = best(sweep(NOISE + np.arange(12)[:, None, None] / 4), "iqm")
    assert (found.config, found.value) == (11, found.naive)


def test_a_single_setting_is_an_ordinary_aggregate():
    found, plain = best(sweep(NOISE[:1])), stats.aggregate(sweep(NOISE[:1]), statistics="mean", reps=200)
    assert [found.value, found.low, found.high] == plain.loc[0, ["value", "low", "high"]].tolist()


def test_a_cost_mirrors_a_score():
    score, cost = best(sweep(NOISE)), best(sweep(-NOISE), better="lower")
    assert (cost.config, cost.value) == (score.config, pytest.approx(-score.value))
    assert (cost.low, cost.high) == pytest.approx((-score.high, -score.low), abs=0.01)


def test_the_order_of_the_rows_does_not_matter():
    assert best(sweep(NOISE).sample(frac=1, random_state=0)).equals(best(sweep(NOISE)))


def test_each_env_can_have_its_own_setting():
    scores = NOISE.copy()
    scores[3, 0] += 1
    scores[7, 1] += 1
    found = best(sweep(scores), per_env=True)
    assert found.config == {0: 3, 1: 7}
    assert found.value == pytest.approx((scores[3, 0].mean() + scores[7, 1].mean()) / 2)


def test_a_run_that_diverged_counts_against_its_setting():
    with pytest.warns(RollbookWarning, match=r"diverged or failed \(1\)"):
        found = best(sweep([[[1.0, 1.1, np.nan]], [[0.8, 0.9, 0.85]], [[0.0, 0.1, 0.2]]]))
    assert found.config == 1


def test_a_single_seed_gives_no_corrected_score():
    with pytest.warns(RollbookWarning, match="no corrected score and no interval"):
        found = best(sweep(NOISE[:, :, :1]))
    assert found.naive == pytest.approx(NOISE[:, :, 0].mean(axis=1).max())
    assert np.isnan([found.value, found.low, found.high]).all()


def test_settings_with_a_lone_seed_or_without_an_env_are_counted_but_not_chosen():
    scores = sweep(NOISE + np.array([2, 2, 1] + [0] * 9)[:, None, None])
    scores = scores.query("not (config == 0 and seed > 0) and not (config == 1 and env == 1)")
    with pytest.warns(RollbookWarning) as caught:
        found = best(scores.query("not (config == 5 and seed > 2)"))
    assert (found.config, found.configs) == (2, 12)
    assert {each.message.finding.code for each in caught} == {"missing-env", "uncorrected"}


def test_scores_need_a_config():
    with pytest.raises(ValueError, match="no column 'config'"):
        stats.tuned(LUCKY.drop(columns="config"))


def test_settings_far_behind_are_told_from_the_best():
    table = ranking(sweep(NOISE + (np.arange(12) < 4)[:, None, None])).table()
    assert set(table.loc[table["tied"].astype(bool), "config"]) == {0, 1, 2, 3}
    assert table["rank"].tolist() == list(range(1, 13))


def test_the_expected_best_is_the_mean_over_all_smaller_searches():
    means, found = NOISE[:5].mean(axis=(1, 2)), ranking(sweep(NOISE[:5])).expected_best()
    expected = [np.mean([max(some) for some in itertools.combinations(means, k)]) for k in range(1, 6)]
    np.testing.assert_allclose(found["naive"], expected)
    np.testing.assert_allclose(found["value"].iloc[[0, -1]], [means.mean(), best(sweep(NOISE[:5])).value])


def test_averaging_settings_does_not_average_away_the_luck_that_they_share():
    _, low, high = ranking(sweep(np.repeat(NOISE[:1], 12, axis=0))).average(range(12))
    _, own_low, own_high = ranking(sweep(NOISE[:1])).average([0])
    assert high - low == pytest.approx(own_high - own_low, rel=0.15)


def test_settings_that_always_fail_do_not_narrow_the_winners_interval():
    scores = np.zeros((12, 2, 5))
    scores[0] = 1 + NOISE[0]
    found, alone = best(sweep(scores)), best(sweep(scores[:1]))
    assert found.high - found.low == pytest.approx(alone.high - alone.low, rel=0.15)
