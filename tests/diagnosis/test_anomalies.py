import numpy as np
import pytest

from rollbook.stats import anomalies

STEPS = np.arange(1000)
RISE = np.minimum(STEPS / 300, 1)


def noise(size=1.0, seed=0):
    return np.random.default_rng(seed).normal(0, size, len(STEPS))


@pytest.mark.parametrize(
    ("pattern", "may_be_empty", "expected"),
    [
        ("111n11", False, 3),
        ("nnnnnn", False, 0),
        ("nn1111", False, None),
        ("nn111n", False, 5),
        ("1n1n1n", True, None),
        ("1n1nnn", True, 3),
        ("nnnnnn", True, None),
    ],
)
def test_nan_that_means_no_value_is_no_fault(pattern, may_be_empty, expected):
    finite, nonfinite = (np.flatnonzero([mark == wanted for mark in pattern]) for wanted in "1n")
    index = anomalies.first_nonfinite(finite, nonfinite, may_be_empty=may_be_empty)
    assert (None if index is None else nonfinite[index]) == expected


@pytest.mark.parametrize(
    ("factor", "onset", "slack"),
    [
        (np.where(STEPS >= 613, 1000, 1), 613, 0),
        (np.where(STEPS >= 613, -1000, 1), 613, 0),
        (np.where(STEPS >= 990 - 40, 1000, 1), 950, 0),
        (np.where(STEPS >= 70, 1e9, 1), 70, 0),
        (1.03 ** np.maximum(STEPS - 600, 0), 600, 30),
    ],
)
def test_an_explosion_is_placed_where_it_began(factor, onset, slack):
    assert abs(anomalies.explosion(np.exp(noise(0.3)) * factor).index - onset) <= slack


@pytest.mark.parametrize(
    "values",
    [
        np.zeros(1000),
        1 - STEPS / 1000,
        np.exp(-STEPS / 50),
        np.where(STEPS == 700, 1e6, 1.0),
        np.where(STEPS > 700, 0.3, 0.0),
        np.where((STEPS > 300) & (STEPS < 800), 1e-5, 50.0),
    ],
    ids=["zero", "schedule", "decay", "spike", "late reward", "back from a lull"],
)
def test_ordinary_losses_do_not_explode(values):
    assert anomalies.explosion(values) is None


def test_a_loss_may_grow_with_the_square_of_the_return():
    returns = 10 + 290 * (STEPS / 1000) ** 3
    assert anomalies.explosion(returns**2) is not None
    assert anomalies.explosion(returns**2, returns) is None


@pytest.mark.parametrize("offset", [0, -120])
def test_a_collapse_must_last(offset):
    healthy = offset + 100 * RISE + noise(15)
    assert anomalies.collapse(STEPS, healthy) is None
    assert anomalies.collapse(STEPS, healthy - 95 * ((STEPS > 600) & (STEPS < 750))) is None
    assert anomalies.collapse(STEPS, healthy - 95 * (STEPS > 970)) is None
    assert anomalies.collapse(STEPS, healthy - 95 * (STEPS >= 640)).index == 640


def test_one_lucky_episode_is_no_level_to_collapse_from():
    assert anomalies.collapse(STEPS, np.where(STEPS == 300, 100.0, 0)) is None


def test_noise_neither_collapses_nor_departs():
    for seed in range(50):
        assert anomalies.collapse(STEPS, noise(seed=seed)) is None
        assert anomalies.departures(noise(seed=seed)[:200].reshape(5, 40)) == {}


def test_a_seed_departs_where_it_stops_learning_but_not_by_being_young():
    curves = np.linspace(0, 100, 40) + noise(2)[:200].reshape(5, 40)
    curves[1, 15:] = np.nan
    assert anomalies.departures(curves) == {}
    curves[3, 20:] = 5
    assert {row: change.index for row, change in anomalies.departures(curves).items()} == {3: 20}


def test_a_trend_is_no_shift():
    assert anomalies.shift(np.linspace(0, 1, 200), 50) is None
    assert anomalies.shift(np.where(STEPS >= 777, 0.01, 0.6) + noise(0.01), 500) == 777
