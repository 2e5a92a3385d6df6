from dataclasses import asdict

import gymnasium as gym
import numpy as np
import pytest
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, CollectStats, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams, OnPolicyTrainerParams
from tianshou.utils import BaseLogger
from tianshou.utils.net.common import Net

import rollbook
from rollbook.integrations.tianshou import RollbookLogger
from tests.integrations.envs import Corridor, as_witnessed, witnessed_cartpole
from tests.integrations.support import assert_one_curve, example, kill_example


@pytest.fixture(autouse=True)
def seeded():
    np.random.seed(0)
    torch.manual_seed(0)


def collector(algorithm, **options):
    envs = DummyVectorEnv([witnessed_cartpole] * 2)
    envs.seed(0)
    return Collector(algorithm, envs, VectorReplayBuffer(1000, 2), **options)


def seen_by(collector):
    return sorted(episode for worker in collector.env.workers for episode in worker.env.seen)


def train_ppo(run, *, epochs=2, tests=True, hook=None, **options):
    ppo = example("tianshou_ppo")["make_ppo"]()
    params = OnPolicyTrainerParams(
        training_collector=collector(ppo, on_step_hook=hook),
        test_collector=collector(ppo) if tests else None,
        max_epochs=epochs,
        epoch_num_steps=120,
        collection_step_num_env_steps=60,
        test_step_num_episodes=2,
        show_progress=False,
        **{"logger": RollbookLogger(run), **options},
    )
    ppo.run_training(params)
    return params


@pytest.mark.parametrize("tests", [True, False])
def test_on_policy_episodes_agree_with_a_count_at_each_env(run, episodes, tests):
    hooked = []
    params = train_ppo(run, tests=tests, hook=lambda actions, batch: hooked.append(len(batch)))
    train = episodes("train")
    assert as_witnessed(train) == seen_by(params.training_collector)
    assert sum(hooked) == 240
    # Tianshou's own count, which is short for the episodes that an update interrupts.
    theirs = rollbook.load(run.path).scalars("training/lens_stat/min")["value"].min()
    assert theirs < train["length"].min()
    if tests:
        assert sorted(episodes("eval")["length"]) == [one[1] for one in seen_by(params.test_collector)]
        assert list(episodes("eval")["step"]) == [0, 0, 120, 120, 240, 240]
        workers = params.training_collector.env.workers
        ends = [np.cumsum([one[1] for one in worker.env.seen]) for worker in workers]
        assert list(train["step"]) == sorted(2 * np.concatenate(ends))


def make_dqn(inputs):
    model = Net(state_shape=inputs, action_shape=2, hidden_sizes=[8])
    policy = DiscreteQLearningPolicy(model=model, action_space=gym.spaces.Discrete(2), eps_training=0.5)
    return DQN(policy=policy, optim=AdamOptimizerFactory(lr=0.01), gamma=0.9)


@pytest.mark.parametrize("warm_up_first", [True, False])
@pytest.mark.parametrize("tests_too", [True, False])
def test_steps_from_outside_the_training_join_no_episode(run, episodes, warm_up_first, tests_too):
    dqn, envs = make_dqn(1), DummyVectorEnv([lambda: Corridor(7)] * 2)
    training = Collector(dqn, envs, VectorReplayBuffer(1000, 2))
    params = OffPolicyTrainerParams(
        training_collector=training,
        test_collector=training if tests_too else None,
        test_step_num_episodes=2,
        max_epochs=2,
        epoch_num_steps=20,
        collection_step_num_env_steps=20,
        update_step_num_gradient_steps_per_sample=0.05,
        show_progress=False,
        logger=RollbookLogger(run),
    )
    trainer = None if warm_up_first else dqn.create_trainer(params)
    training.collect(n_step=20, random=True, reset_before_collect=True)
    (trainer or dqn.create_trainer(params)).run()
    second = 34 if tests_too else 28  # A test resets the envs.
    found = episodes("train")[["step", "return", "length"]].values.tolist()
    assert found == [[14, 7, 7]] * 2 + [[second, 7, 7]] * 2


def test_off_policy_training_after_a_warm_up(run, episodes):
    dqn = make_dqn(4)
    training = collector(dqn, exploration_noise=True)
    training.collect(n_step=10, random=True, reset_before_collect=True)
    params = OffPolicyTrainerParams(
        training_collector=training,
        test_collector=collector(dqn),
        max_epochs=2,
        epoch_num_steps=60,
        test_step_num_episodes=2,
        collection_step_num_env_steps=20,
        update_step_num_gradient_steps_per_sample=0.1,
        show_progress=False,
        logger=RollbookLogger(run),
    )
    dqn.run_training(params)
    runs = rollbook.load(run.path)
    assert as_witnessed(episodes("train")) == seen_by(training)
    assert list(runs.scalars("update/loss")["step"]) == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6]
    clocks = dict(runs.metrics()[["metric", "clock"]].values)
    names = ["update/loss", "info/best_reward", "training/collect_time", "test/returns_stat/mean"]
    assert [clocks[name] for name in names] == ["update_step", "epoch", "env_step", "env_step"]
    assert "training/returns" not in clocks
    settings = {"gamma": 0.9, "lr": 0.01, "eps_training": 0.5, "n_envs": 2, "epoch_num_steps": 60}
    assert runs.infos()[0].config.items() >= settings.items()


def test_checkpoints_follow_the_interval_and_logged_data_can_be_restored(run):
    saved = []
    options = {"save_checkpoint_fn": lambda *counts: saved.append(counts), "resume_from_log": True}
    for _ in range(2):
        train_ppo(run, epochs=3, logger=RollbookLogger(run, save_interval=2), **options)
    assert saved == [(2, 240, 4)]
    data = RollbookLogger.restore_logged_data(str(run.path))
    assert list(data["test"]["env_step"]) == [0, 120, 240, 360]
    assert list(data["info"]["epoch"]) == [1, 2, 3]
    means = rollbook.load(run.path).episodes("eval").groupby("step")["return"].mean()
    assert list(data["test"]["returns_stat"]["mean"]) == list(means)


def test_a_stop_between_saving_and_testing_leaves_one_test(run, episodes):
    def fail(epoch, step):
        if epoch == 1:
            raise InterruptedError

    options = {"save_checkpoint_fn": lambda *counts: "", "resume_from_log": True}
    with pytest.raises(InterruptedError):
        train_ppo(run, test_fn=fail, **options)
    train_ppo(run, **options)
    assert list(episodes("eval")["step"]) == [0, 0, 120, 120, 240, 240]


def test_starting_over_in_an_old_run_is_reported(run):
    run.log({"loss": 1}, 500)
    with pytest.warns(rollbook.RollbookWarning, match="resume_from_log=True"):
        train_ppo(run, epochs=0)


def test_a_checkpoint_with_no_epoch_is_reported(run):
    run.checkpoint(500)
    with pytest.warns(rollbook.RollbookWarning, match="names no epoch"):
        assert RollbookLogger(run).restore_data() == (0, 500, 0)


def test_returns_in_a_list_and_with_no_lengths(run, episodes):
    RollbookLogger(run).log_test_data({"returns": [4.0], "lens": [], "speed": 2}, 9)
    assert episodes("eval")[["step", "return"]].values.tolist() == [[9, 4]]
    assert set(rollbook.load(run.path).metrics()["metric"]) == {"eval/return", "test/speed"}


def test_a_loop_of_ones_own_with_several_agents(run, episodes):
    logger = RollbookLogger(run)
    assert isinstance(logger, BaseLogger)
    stats = CollectStats(returns=np.array([[1.0, 3.0], [0.0, 8.0]]), lens=np.array([4, 5]))
    logger.log_training_data(asdict(stats), 9)
    logger.finalize()
    found = episodes()[["step", "return", "length", "return_0", "return_1"]]
    assert found.values.tolist() == [[9, 2, 4, 1, 3], [9, 4, 5, 0, 8]]
    with pytest.raises(ValueError, match="save_interval"):
        RollbookLogger(run, save_interval=None)


def test_the_example_goes_on_after_a_kill(tmp_path):
    kill_example("tianshou_ppo", 1500, "--root", tmp_path, "--steps", 2048)
    example("tianshou_ppo")["train"](tmp_path, 0, 2048)
    runs = rollbook.load(tmp_path)
    assert_one_curve(runs, checkpoint=1024, steps=2048, envs=4)
    assert list(runs.scalars("update/loss/mean")["step"]) == list(range(1, 9))
    assert list(runs.scalars("info/best_reward")["step"]) == [1, 2]
    assert list(runs.episodes("eval")["step"]) == [0] * 5 + [1024] * 5 + [2048] * 5
