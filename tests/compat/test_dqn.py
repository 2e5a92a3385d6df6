import numpy as np
import pytest
import torch

import rollbook
from rollbook.compat.dqn import Logger
from tests.sinks.reading import board_scalars


@pytest.fixture
def new_logger(tmp_path):
    made = []

    def make(**options):
        made.append(Logger("ALE/Pong-v5", str(tmp_path / "new" / "log.csv"), str(tmp_path / "tb"), **options))
        return made[-1]

    yield make
    for logger in made:
        logger.writer.close()


def test_each_save_adds_only_what_is_new_and_events_are_on_disk(new_logger, tmp_path):
    train, test = new_logger(), new_logger(split="test")
    for logger, reward in [(train, 3), (train, np.float32(0.1)), (test, torch.tensor([-2.0]))]:
        logger.log_ep_reward(reward)
        logger.save()
        logger.save()
    assert (tmp_path / "new" / "log.csv").read_text().splitlines() == [
        ",0,1,2,3",
        "0,train,ALE/Pong-v5,1,3",
        "1,train,ALE/Pong-v5,2,0.1",
        "0,test,ALE/Pong-v5,1,-2.0",
    ]
    assert train.log_dir != test.log_dir
    assert board_scalars(test.log_dir) == {"EposideReward/test": [(1, -2)]}


@pytest.mark.parametrize("minibatch_size", [1, 2, 3, 10])
@pytest.mark.parametrize("container", [list, np.array, torch.tensor])
def test_log_q_takes_any_minibatch_size(new_logger, minibatch_size, container):
    states = container(np.array([[255, 0], [51, 102], [0, 0]], np.uint8))
    agent, logger = torch.nn.Dropout(), new_logger()
    logger.log_q(agent, states, minibatch_size, 7)
    assert board_scalars(logger.log_dir) == {
        "AverageMaxQ/train": [(7, pytest.approx(1.4 / 3))],
        "AverageMinQ/train": [(7, pytest.approx(0.2 / 3))],
    }
    assert agent.training


def test_log_q_sends_the_states_to_the_agents_device(new_logger):
    seen = []

    class Agent(torch.nn.Linear):
        def forward(self, states):
            seen.append((states.device.type, states.dtype, torch.is_grad_enabled()))
            return torch.zeros(len(states), 2)

    new_logger().log_q(Agent(2, 2, device="meta"), np.zeros((1, 2), np.uint8), 1, 0)
    assert seen == [("meta", torch.float32, False)]


def test_a_bad_reward_is_named_and_not_counted(new_logger):
    logger = new_logger()
    with pytest.raises(ValueError, match="EposideReward/train"):
        logger.log_ep_reward([1, 2])
    assert (logger.ep, logger.ep_rewards, board_scalars(logger.log_dir)) == (0, [], {})


def test_a_run_gets_episodes_without_invented_lengths_or_env_steps(new_logger, tmp_path):
    with rollbook.start(tmp_path / "runs") as run:
        logger = new_logger(split="eval", run=run)
        logger.log_ep_reward(0.1)
        logger.log_ep_reward(-3)
        assert run.env_step == 0
        logger.log_scalar("Epsilon", 0.05, 1000)
    runs = rollbook.load(run.path)
    episodes = runs.episodes("eval")
    assert episodes[["step", "return"]].to_numpy().tolist() == [[1, 0.1], [2, -3]]
    assert episodes.length.isna().all()
    assert dict(runs.metrics()[["metric", "clock"]].to_numpy()) == {
        "eval/return": "episode",
        "Epsilon/eval": "env_step",
    }
