"""The gate, differences by env, pairs, moments and times to reach a level."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from benchmarks.gate_rates import failures
from benchmarks.populations import families
from rollbook import RollbookWarning, stats
from rollbook.stats.env_differences import holm
from rollbook.stats.survival import median_time
from tests.stats.tables import frame

NOISE = np.random.default_rng(0).normal(size=(2, 4, 5))
SIZES = {"w": 1, "x": 100, "y": -50, "z": 4000}


def old_and_new(**factors):
    old, new = (
        {env: size * (1 + own / 30) for (env, size), own in zip(SIZES.items(), side, strict=True)}
        for side in NOISE
    )
    return frame(old=old, new={env: own * factors.get(env, 1) for env, own in new.items()})


def cell(scores, algo, env):
    return scores.query("algo == @algo and env == @env")["score"]


def test_the_gate_finds_a_drop_on_one_small_env_and_lets_gains_pass():
    found = stats.gate(old_and_new(w=0.4, z=2), "old", "new")
    assert not found.passed
    assert found.sentence == "Regression: the new runs are worse on w."
    assert stats.gate(old_and_new(w=2, x=2), "old", "new").passed
    assert not stats.gate(old_and_new(w=2), "old", "new", better="lower").passed


def test_the_gates_envs_have_welchs_one_sided_test_and_together_stouffers():
    scores = old_and_new()
    found = stats.gate(scores, "old", "new")
    p = [
        scipy.stats.ttest_ind(
            *(cell(scores, side, env) for side in ("new", "old")), equal_var=False, alternative="less"
        ).pvalue
        for env in SIZES
    ]
    assert [one.p for one in found.envs] == pytest.approx(p)
    assert found.p == pytest.approx(scipy.stats.combine_pvalues(p, method="stouffer").pvalue)


@pytest.mark.parametrize("loss", [{"x": 0.85}, {"y": 1.15}])
def test_a_margin_is_a_share_of_the_old_score_whatever_its_sign(loss):
    assert not stats.gate(old_and_new(**loss), "old", "new", 0.01).passed
    assert stats.gate(old_and_new(**loss), "old", "new", margin="20%").passed


def test_the_loss_that_the_gate_calls_detectable_is_found_about_four_times_in_five():
    size = stats.gate(old_and_new(), "old", "new").detectable
    pools = np.random.default_rng(0).normal(size=(150, 2, 5, 4))
    found = [not stats.gate({"old": old, "new": new - size}, "old", "new").passed for old, new in pools]
    assert 0.7 < np.mean(found) < 0.9
    assert failures(families([])[0], (0, 0, 0, 0), 1_000) < 5.5


def test_seeds_that_all_agree_are_gated_by_their_ranks():
    assert not stats.gate({"old": [500] * 5, "new": [9] * 5}, "old", "new").passed
    assert stats.gate({"old": [0.1] * 5, "new": [0.1] * 7}, "old", "new").passed


@pytest.mark.parametrize(
    ("scores", "margin", "message"),
    [
        (old_and_new().query("algo == 'old' or env != 'x'"), 0, "new is missing env x"),
        (old_and_new(x=np.nan), 0, "NaN"),
        (old_and_new().query("seed == 0"), 0, "single seed"),
        (old_and_new(), 5, "such as 5%"),
        (old_and_new(), "much", "such as 5%"),
    ],
)
def test_the_gate_never_passes_what_it_cannot_judge(scores, margin, message):
    with pytest.raises(ValueError, match=message):
        stats.gate(scores, "old", "new", margin)


def test_each_env_has_welchs_test():
    scores = old_and_new(x=0.8)
    found = stats.compare_per_env(scores, "new", "old").set_index("env")
    for env, row in found.iterrows():
        welch = scipy.stats.ttest_ind(cell(scores, "new", env), cell(scores, "old", env), equal_var=False)
        assert (row.low, row.high, row.p) == pytest.approx((*welch.confidence_interval(), welch.pvalue))
    assert found["better"].to_dict() == {"w": None, "x": "old", "y": None, "z": None}
    np.testing.assert_allclose(holm([0.04, np.nan, 0.01, 0.03, 0.6]), [0.09, np.nan, 0.04, 0.09, 0.6])


def test_two_checkpoints_of_the_same_runs_are_compared_as_pairs():
    early = np.array([100.0, 300, 200, 500, 400, 250])
    late = early + 10 + NOISE.ravel()[:6]
    scores = frame(late={"x": late}, early={"x": early})
    assert stats.compare(scores, "late", "early", reps=500).better is None
    scores["pair"] = scores["seed"]
    paired = scipy.stats.ttest_rel(late, early)
    row = stats.compare_per_env(scores, "late", "early").iloc[0]
    assert (row.low, row.high, row.p) == pytest.approx((*paired.confidence_interval(), paired.pvalue))
    found = stats.compare(scores.sample(frac=1, random_state=0), "late", "early", statistic="mean")
    assert (found.low, found.high) == pytest.approx(tuple(paired.confidence_interval()), abs=0.15)


OURS = np.array([950.0, 970, 940, 990, 965])
BESIDE_A_PAPER = pd.concat(
    [frame(ours={"x": OURS}), pd.DataFrame([{"algo": "paper", "env": "x", "score": 902, "std": 43, "n": 10}])]
)


@pytest.mark.parametrize("scale", [1, 1000])
def test_a_baseline_given_as_moments_is_compared_by_welchs_test(scale):
    scores = stats.normalize(BESIDE_A_PAPER, {"x": (0, scale)})
    with pytest.warns(RollbookWarning, match="paper: only means.*the IQM"):
        found = stats.compare(scores, "ours", "paper")
    like_the_paper = 902 + 43 * scipy.stats.zscore(np.arange(10), ddof=1)
    welch = scipy.stats.ttest_ind(OURS, like_the_paper, equal_var=False).confidence_interval()
    assert (found.low * scale, found.high * scale) == pytest.approx(tuple(welch))
    assert (found.statistic, found.better, found.seeds) == ("mean", "ours", 5)
    assert np.isnan(found.improvement.value)


def test_moments_give_a_mean_with_its_interval_and_no_iqm():
    with pytest.warns(RollbookWarning, match="no IQM"):
        found = stats.aggregate(BESIDE_A_PAPER, reps=50).set_index(["algo", "statistic"]).loc["paper"]
    mean = found.loc["mean"]
    assert (mean.low, mean.high) == pytest.approx(scipy.stats.t.interval(0.95, 9, 902, 43 / 10**0.5))
    assert mean.seeds == 10
    assert np.isnan(found.loc["iqm", "value"])


@pytest.mark.parametrize("seeds", [5, 9, 15, 41])
@pytest.mark.parametrize("budget", [6, 12, 100])
def test_the_median_time_is_lifelines(seeds, budget):
    lifelines = pytest.importorskip("lifelines")
    generator = np.random.default_rng([seeds, budget])
    needed, ends = generator.integers(1, 20, seeds), generator.integers(budget, 2 * budget, seeds)
    times, reached = np.minimum(needed, ends), needed <= ends
    fit = lifelines.KaplanMeierFitter().fit(times, reached)
    ends = lifelines.utils.median_survival_times(fit.confidence_interval_).iloc[0]
    assert median_time(times, reached) == (fit.median_survival_time_, *ends)
