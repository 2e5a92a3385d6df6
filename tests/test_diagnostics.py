import copy
import random
import statistics
from collections import deque

import numpy as np
import pytest

from rollbook.diagnostics import episode_statistics, probe_q_values

NAN = np.nan
RETURNS = [[1.0, NAN, 3.0], [NAN, 8.0, NAN]]
LENGTHS = [[10, NAN, 30], [NAN, 50, NAN]]
EXPECTED = {
    "num_episodes": 3,
    "mean_episode_returns": 4,
    "std_episode_returns": statistics.pstdev([1, 3, 8]),
    "mean_episode_lengths": 30,
    "std_episode_lengths": statistics.pstdev([10, 30, 50]),
}
# With the identity as model, the rows' largest values are 2, 5, 0, 4, 9 and their smallest 1, -1, -3, 4, 0.
STATES = np.array([[1.0, 2], [5, -1], [0, -3], [4, 4], [9, 0]])
PROBED = {"q/mean_max": 4.0, "q/mean_min": 0.2}


def test_statistics_ignore_nan():
    assert episode_statistics(RETURNS, LENGTHS) == pytest.approx(EXPECTED)


def test_statistics_keep_a_seed_axis():
    found = episode_statistics(np.array(RETURNS), prefix="train", axis=1)
    assert {name: value.tolist() for name, value in found.items()} == {
        "train/num_episodes": [2, 1],
        "train/mean_episode_returns": [2, 8],
        "train/std_episode_returns": [1, 0],
    }


@pytest.mark.filterwarnings("error")
def test_statistics_of_no_episodes_are_nan_without_a_warning():
    found = episode_statistics(np.full(4, NAN))
    assert found["num_episodes"] == 0
    assert np.isnan([found["mean_episode_returns"], found["std_episode_returns"]]).all()


def test_statistics_work_under_jit_and_vmap():
    import jax

    arrays = jax.numpy.array(RETURNS), jax.numpy.array(LENGTHS)
    assert {k: float(v) for k, v in jax.jit(episode_statistics)(*arrays).items()} == pytest.approx(EXPECTED)
    assert jax.vmap(episode_statistics)(*arrays)["mean_episode_lengths"].tolist() == [20, 50]


@pytest.mark.parametrize("batch_size", [1, 2, 5, 100])
@pytest.mark.parametrize("container", [np.array, list, deque])
def test_probe_weighs_each_state_alike(batch_size, container):
    sizes = []

    def model(batch):
        sizes.append(len(batch))
        return batch

    assert probe_q_values(model, container(STATES), batch_size=batch_size) == pytest.approx(PROBED)
    assert max(sizes) == min(batch_size, 5)


def test_probe_takes_dict_states():
    states = {"a": STATES, "b": list(STATES)}
    assert probe_q_values(lambda s: 2 * s["a"] - s["b"], states, batch_size=2) == pytest.approx(PROBED)


def test_probe_leaves_states_and_random_streams_alone():
    import torch

    def draw():
        return random.random(), np.random.random(), torch.rand(1).item()

    def seed():
        random.seed(0), np.random.seed(0), torch.manual_seed(0)

    def model(batch):
        batch *= sum(draw())
        return batch

    states = STATES.copy()
    seed()
    expected = draw()
    seed()
    probe_q_values(model, states)
    assert draw() == expected
    assert (states == STATES).all()


@pytest.mark.parametrize("given", ["module", "method", "function"])
def test_probe_leaves_a_torch_model_alone(given):
    import torch

    class Counter(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, batch):
            assert not torch.is_grad_enabled()
            self.calls += 1
            return batch

    # Untrained batch normalisation and dropout are the identity, in evaluation mode only.
    net = torch.nn.Sequential(torch.nn.BatchNorm1d(2), torch.nn.Dropout(), Counter().eval())
    before = copy.deepcopy(net.state_dict())
    model = {"module": net, "method": net.forward, "function": lambda s: net(torch.tensor(s).float())}[given]
    assert probe_q_values(model, STATES, batch_size=2) == pytest.approx(PROBED, rel=1e-4)
    assert [module.training for module in net.modules()] == [True, True, True, False]
    torch.testing.assert_close(net.state_dict(), before)


def test_probe_leaves_a_flax_model_alone():
    import jax
    from flax import nnx

    net = nnx.Sequential(nnx.BatchNorm(2, rngs=nnx.Rngs(0)), nnx.Dropout(0.5, rngs=nnx.Rngs(0)))
    assert probe_q_values(net, jax.numpy.array(STATES), batch_size=2) == pytest.approx(PROBED, rel=1e-4)
    assert net.layers[0].mean[...].tolist() == [0, 0]
    assert not net.layers[1].deterministic


@pytest.mark.parametrize(
    ("model", "states", "batch_size", "message"),
    [
        (abs, [], 2, "no states"),
        (abs, STATES, 0, "at least 1"),
        (np.ravel, STATES, 2, r"shape \(2, actions\)"),
        (abs, {"a": STATES, "b": STATES[1:]}, 2, "differ in length"),
    ],
)
def test_probe_refuses(model, states, batch_size, message):
    with pytest.raises(ValueError, match=message):
        probe_q_values(model, states, batch_size=batch_size)


def test_masked_entries_are_no_episodes():
    found = episode_statistics(np.ma.array([1, 3, 100], mask=[0, 0, 1]))
    assert (found["num_episodes"], found["mean_episode_returns"]) == (2, 2)
