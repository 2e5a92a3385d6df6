"""Smoothing, thinning and distributions, against hand-worked and brute-force values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rollbook
from rollbook.analysis.distributions import distributions
from rollbook.analysis.results import analysis_of
from rollbook.board.api.downsample import spikes, thin
from rollbook.query.smoothing import smooth
from tests.board.helpers import record


def test_smoothing_has_no_start_up_bias():
    assert smooth([100, 0], 0.9) == pytest.approx([100, 90 / 1.9])
    assert smooth([7.3] * 50, 0.99).tolist() == [7.3] * 50
    assert smooth([3, 1, 2], 0).tolist() == [3, 1, 2]
    assert smooth([], 0.5).size == 0


@given(st.lists(st.floats(-1e6, 1e6), max_size=30), st.floats(0, 0.999))
def test_smoothing_is_the_weighted_mean_so_far(values, weight):
    expected = [
        np.average(values[: n + 1], weights=weight ** np.arange(n, -1, -1)) for n in range(len(values))
    ]
    assert smooth(values, weight) == pytest.approx(expected, abs=1e-6)


def test_nan_stays_in_place_and_does_not_spread():
    found = smooth([100, np.nan, -np.inf, 0], 0.9)
    np.testing.assert_allclose(found, [100, np.nan, -np.inf, 90 / 1.9])


@pytest.mark.parametrize("weight", [1, -0.1, float("nan")])
def test_a_weight_outside_its_range_is_refused(weight):
    with pytest.raises(ValueError, match="smoothing weight"):
        smooth([1], weight)


def test_runs_are_smoothed_seed_by_seed_in_step_order(tmp_path):
    record(tmp_path, "forwards", [100, 0], [1, 2], seed=0)
    record(tmp_path, "backwards", [19, 0], [2, 1], seed=1)
    runs = rollbook.load(tmp_path)
    assert runs.smoothed(0.9).curves("loss")["value"].tolist() == pytest.approx([50, (90 / 1.9 + 10) / 2])
    assert runs.curves("loss")["value"].tolist() == [50, 9.5]


@given(st.integers(0, 10_000), st.integers(1, 40), st.sampled_from([np.int64, np.float64]))
def test_thinning_keeps_the_ends_and_each_columns_extremes(seed, columns, kind):
    random = np.random.default_rng(seed)
    x = np.sort(np.r_[0, random.integers(0, 10 * columns, 500), 10 * columns]).astype(kind)
    y = random.normal(size=len(x))
    y[random.integers(0, len(y), 3)] = np.nan
    kept = thin(x, y, columns)
    assert kept[0] == 0 and kept[-1] == len(x) - 1 and (np.diff(kept) > 0).all()
    assert len(kept) <= 3 * columns + 2
    column = np.minimum(x // 10, columns - 1)
    for number in np.unique(column):
        whole, shown = y[column == number], y[kept][column[kept] == number]
        assert np.isnan(whole).any() == np.isnan(shown).any()
        for extreme in (np.fmin.reduce, np.fmax.reduce):
            np.testing.assert_equal(extreme(shown), extreme(whole))


@pytest.mark.parametrize("size", [150, 1000, 100_000])
def test_spikes_are_found_and_noise_is_not(size):
    x = np.arange(size)
    y = np.exp(-5 * x / size) + np.random.default_rng(0).normal(0, 0.01, size)
    assert not len(spikes(x, y, 100))
    y[[size // 3, size - 20]] += [1e6, -0.5]
    y[5] = np.nan
    assert sorted(spikes(x, y, 100)) == [size // 3, size - 20]


def test_a_jump_to_a_new_level_is_no_spike():
    x = np.arange(10_000)
    assert not len(spikes(x, (x > 5020) * 500.0, 100))


def test_a_spike_is_judged_against_its_neighbours():
    x, random = np.arange(20_000), np.random.default_rng(0)
    loss = 1e4 * np.exp(-x / 1000) * random.uniform(0.8, 1.2, len(x))
    loss[17_000] *= 1000
    assert spikes(x, loss, 100).tolist() == [17_000]
    for rate in (0.001, 0.02, 0.5, 0.999, x / len(x)):
        assert not len(spikes(x, 1.0 * (random.random(len(x)) < rate), 100))


def distribution_of(root, metric="loss", **options):
    (found,) = distributions(analysis_of(rollbook.Study([root], metric=metric)).binned, **options)
    return found


def test_a_late_second_peak_is_on_the_axis(tmp_path):
    values = np.random.default_rng(0).normal(size=10_000)
    values[-100::2] += 500
    record(tmp_path, "run", values)
    assert distribution_of(tmp_path).beyond == 0


def test_a_seed_with_many_episodes_weighs_no_more_in_a_distribution(tmp_path):
    for seed, returns in enumerate([[0] * 98, [10, 20]]):
        with rollbook.start(tmp_path, algo="a", env="e", seed=seed) as run:
            run.log_episodes(returns, None, 100)
            run.log_episodes([20], None, 300)
    found = distribution_of(tmp_path, "train/return")
    assert found.is_of_episodes
    assert found.x_edges.tolist() == [0, 200, 400]
    assert found.counts.tolist() == [100, 2]
    assert found.value_edges.tolist() == (np.arange(22) - 0.5).tolist()
    assert found.shares[0, [0, 10, 20]] == pytest.approx([0.5, 0.25, 0.25])
    assert found.quantiles.tolist() == [[0, 0, 20], [20, 20, 20]]


@pytest.mark.parametrize("values", [[5.5], [0.1, 0.1], [-1e308, 1e308, 0.5], [0, 1000], [1e-9, 3e-9]])
def test_every_value_lies_within_the_levels(tmp_path, values):
    record(tmp_path, "run", values)
    found = distribution_of(tmp_path)
    assert found.value_edges[0] <= min(values) <= max(values) <= found.value_edges[-1]
    assert len(found.value_edges) <= 32 and found.counts.sum() == len(values)


@pytest.mark.parametrize("size", [60, 1000, 100_000])
def test_a_decay_or_a_rise_is_no_spike_but_a_jump_at_an_end_is(size):
    x = np.arange(size)
    noise = np.random.default_rng(0).normal(0, 1e-3, size)
    for y in (
        1 / (1 + x),
        1 / (1 + x) ** 2,
        1 / (1 + x) ** 0.5,
        np.exp(-x / 3),
        np.exp(-x / 300),
        np.log1p(x),
    ):
        for shape in (y, y[::-1], y + noise, -y):
            assert not len(spikes(x, shape, 100))
    for at in (0, 1, size - 1):
        assert spikes(x, noise + 25 * (x == at), 100).tolist() == [at]


@pytest.mark.parametrize(
    ("far", "beyond"), [([-20_000], 1), ([-20_000, 9e9], 2), ([400], 0), ([-2000] * 600, 0)]
)
def test_only_a_few_far_values_are_left_off_the_axis(tmp_path, far, beyond):
    record(tmp_path, "run", [-100, 250] * 3000 + far)
    found = distribution_of(tmp_path)
    assert (found.beyond, distribution_of(tmp_path, whole_range=True).beyond) == (beyond, 0)
    assert not found.is_of_episodes
    assert found.counts.sum() == 6000 + len(far) and sorted(found.shares[0])[-2:] == pytest.approx(
        [0.5] * 2, abs=0.01
    )
