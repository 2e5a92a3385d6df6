import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy_stats

from benchmarks.prompt_verdicts import Setting, draw, margins, verdicts
from rollbook import stats


def frame_of(sides, env="sums"):
    return pd.DataFrame(
        {"algo": algo, "env": env, "seed": seed, "prompt_id": f"p{prompt}", "score": score}
        for algo, side in zip("ab", sides, strict=True)
        for (seed, prompt), score in np.ndenumerate(side)
    )


def drawn(setting, gain=0.5, seed=1):
    return [side[0] for side in draw(np.random.default_rng(seed), setting, 1, gain)]


@pytest.mark.parametrize("seeds", [(3, 3), (2, 5), (1, 3), (1, 1)])
def test_the_interval_is_that_of_the_analysis_of_variance(seeds):
    sides = drawn(Setting(0.3, 0.5, seeds, prompts=40))
    found = stats.compare(frame_of(sides).sample(frac=1, random_state=0), "a", "b")
    assert found.difference == pytest.approx(sides[0].mean() - sides[1].mean())
    assert found.high - found.difference == pytest.approx(margins([side[None] for side in sides])[-1, 0])
    assert (found.statistic, found.prompts.prompts, found.findings) == ("mean", 40, ())
    assert stats.compare_per_env(frame_of(sides), "a", "b")["low"].item() == pytest.approx(found.low)


def test_few_false_verdicts_and_no_less_power():
    setting = Setting(0.1, 1.5)
    paired, over_seeds, _, ours = verdicts(setting, 0, 2_000)
    assert ours <= 6 < min(paired, over_seeds)
    *_, both, ours = verdicts(setting, 0.5, 1_000)
    assert ours >= both


def test_one_seed_a_side_is_the_paired_t_test_and_about_two_models():
    sides = drawn(Setting(0, 0.5, (1, 1)), gain=1)
    found = stats.compare(frame_of(sides).drop(columns="seed"), "a", "b")
    expected = scipy_stats.ttest_rel(sides[0][0], sides[1][0]).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))
    assert found.better == "a" and "these two models" in found.sentence
    assert stats.compare(frame_of(sides), "a", "b", better="lower").better == "b"
    assert not stats.compare(frame_of(sides), "a", "b", max_seeds=5, found=[]).stop


@pytest.mark.parametrize(
    ("setting", "more"), [(Setting(1, 0), "seeds"), (Setting(0, 2, (5, 5), 30), "prompts")]
)
def test_it_says_what_would_help(setting, more):
    assert f"More {more} would help" in stats.compare(frame_of(drawn(setting)), "a", "b").sentence


def test_prompts_that_one_side_lacks_do_not_make_a_difference():
    frame = frame_of([np.tile(np.arange(20) >= 15, (3, 1))] * 2)
    found = stats.compare(frame[(frame["algo"] == "a") | (frame["score"] == 0)], "a", "b", found=[])
    assert (found.difference, found.better) == (0, None)
    assert [one.code for one in found.findings] == ["unshared-prompts"]


def test_sides_with_different_prompts_are_unpaired():
    sides = drawn(Setting(0, 0, (1, 1)))
    frame = frame_of(sides)
    found = stats.compare(frame.assign(prompt_id=frame["algo"] + frame["prompt_id"]), "a", "b", found=[])
    expected = scipy_stats.ttest_ind(sides[0][0], sides[1][0]).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-3)


def test_several_samples_of_a_prompt_count_once():
    frame = frame_of(drawn(Setting(0.3, 0.5, prompts=20)))
    once, often = (stats.compare(own, "a", "b") for own in (frame, pd.concat([frame, frame[:30]] * 2)))
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


def test_one_training_on_two_envs_is_one_seed():
    frame = frame_of(drawn(Setting(1, 0))).assign(run=lambda own: own["algo"] + own["seed"].astype(str))
    one, two = (stats.compare(own, "a", "b") for own in (frame, pd.concat([frame, frame.assign(env="more")])))
    assert two.high - two.low == pytest.approx(one.high - one.low, rel=0.05)


@pytest.mark.parametrize(("prompts", "better"), [(3, None), (20, "a")])
def test_prompts_that_all_agree_go_by_their_signs(prompts, better):
    found = stats.compare(frame_of([np.ones((1, prompts)), np.zeros((1, prompts))]), "a", "b")
    assert found.better == better and np.isnan(found.low)


@pytest.mark.parametrize(("column", "words"), [("score", "NaN"), ("prompt_id", "no 'prompt_id'")])
def test_gaps_are_refused(column, words):
    frame = frame_of(drawn(Setting(0, 0, prompts=5)))
    frame.loc[3, column] = np.nan
    with pytest.raises(ValueError, match=words):
        stats.compare(frame, "a", "b")


def test_an_id_is_the_same_as_a_number_and_as_text():
    frame = frame_of(drawn(Setting(0.3, 0.5)))
    ids = [int(name[1:]) if algo == "a" else name[1:] for algo, name in frame[["algo", "prompt_id"]].values]
    assert stats.compare(frame.assign(prompt_id=ids), "a", "b").low == stats.compare(frame, "a", "b").low
