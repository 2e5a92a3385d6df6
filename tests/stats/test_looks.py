import numpy as np
import pytest
from scipy import special

from rollbook import RollbookWarning, stats
from rollbook.stats.sequential import level_of_look

NOISE = np.random.default_rng(0).normal(size=(2, 20))


def look(seeds, gain=0.0, **options):
    return stats.compare({"a": NOISE[0, :seeds] + gain, "b": NOISE[1, :seeds]}, "a", "b", reps=500, **options)


@pytest.mark.parametrize("planned", [3, 5, 20])
def test_all_looks_together_spend_the_error_rate(planned):
    seeds = np.arange(2, planned + 1)
    edges = [special.ndtri((1 + level_of_look(np.full(20, n), planned, 0.95)) / 2) for n in seeds]
    walks = np.random.default_rng(0).normal(size=(100_000, planned)).cumsum(axis=1)[:, 1:] / np.sqrt(seeds)
    crossed = np.logical_or.accumulate(abs(walks) > edges, axis=1).mean(axis=0)
    np.testing.assert_allclose(crossed[1:], 0.05 * (seeds[1:] / planned) ** 2, atol=0.002)


def test_a_look_partway_through_a_round_is_stricter():
    assert level_of_look(np.array([5, 6]), 20, 0.95) > level_of_look(np.array([5, 5]), 20, 0.95)


def test_an_early_look_needs_more_than_a_single_one():
    once, planned = look(8, 1.0), look(8, 1.0, max_seeds=20)
    assert planned.low < once.low < once.high < planned.high
    assert once.stop is None
    assert "for one look" in once.advice


def test_the_advice_is_to_go_on_until_a_verdict_or_the_last_seed():
    early, clear, spent = look(5, max_seeds=20), look(5, 30, max_seeds=20), look(20, max_seeds=20)
    assert [(each.stop, each.better) for each in (early, clear, spent)] == [
        (False, None),
        (True, "a"),
        (True, None),
    ]
    assert "Go on: 5 of 20 planned seeds have run. Bring both to 6" in early.sentence
    assert "Stop: the verdict holds at 5 of 20" in clear.sentence


def test_seeds_past_the_plan_are_a_finding():
    with pytest.warns(RollbookWarning, match="12 seeds, and 10 were planned"):
        assert look(12, max_seeds=10).stop


@pytest.mark.parametrize("planned", [0, 2.5, "ten", 10**6])
def test_a_plan_is_a_modest_whole_number(planned):
    with pytest.raises(ValueError, match="max_seeds must be a whole number from 1 to 1,000"):
        look(5, max_seeds=planned)


def test_three_successes_against_three_failures_do_not_end_a_long_plan():
    scores = {"a": [1.0, 1.1, 0.95], "b": [0.0, 0.1, -0.05]}
    assert stats.compare(scores, "a", "b", reps=500, max_seeds=3).better == "a"
    assert stats.compare(scores, "a", "b", reps=500, max_seeds=10).stop is False


def test_a_baseline_with_fewer_seeds_than_planned_does_not_go_on_for_ever():
    def against_three(seeds, **options):
        scores = {"new": NOISE[0, :seeds], "paper": NOISE[1, :3]}
        return stats.compare(scores, "new", "paper", reps=500, max_seeds=10, **options)

    assert "Bring new to 7" in against_three(6, fixed=["paper"]).advice
    assert "all 10 planned seeds have run" in against_three(10, fixed=["paper"]).advice
    assert against_three(10).stop
    assert "unless paper can get more than its 3 of 10" in against_three(10).advice
    assert against_three(10, fixed=["paper"]).high < against_three(10).high
