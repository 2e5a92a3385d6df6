"""Tianshou PPO on CartPole. Kill it and run it again: it goes on from its last checkpoint."""

import argparse

import gymnasium as gym
import numpy as np
import torch
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OnPolicyTrainerParams
from tianshou.utils.net.common import Net
from tianshou.utils.net.discrete import DiscreteActor, DiscreteCritic

import rollbook
from rollbook.integrations.tianshou import RollbookLogger

ENV = "CartPole-v1"


def make_ppo() -> PPO:
    actor_body, critic_body = (
        Net(state_shape=4, hidden_sizes=[64, 64], activation=torch.nn.Tanh) for _ in "ab"
    )
    actor = DiscreteActor(preprocess_net=actor_body, action_shape=2, softmax_output=False)
    policy = DiscreteActorPolicy(actor=actor, action_space=gym.spaces.Discrete(2), deterministic_eval=False)
    critic, optimizer = DiscreteCritic(preprocess_net=critic_body), AdamOptimizerFactory(lr=1e-3)
    return PPO(policy=policy, critic=critic, optim=optimizer, ent_coef=0.0, max_grad_norm=0.5)


def make_envs(count: int, seed: int) -> DummyVectorEnv:
    envs = DummyVectorEnv([lambda: gym.make(ENV)] * count)
    envs.seed(seed)
    return envs


def train(root: str, seed: int, steps: int) -> None:
    np.random.seed(seed)
    torch.manual_seed(seed)
    ppo = make_ppo()
    with rollbook.start(root, algo="tianshou-ppo", env=ENV, seed=seed, resume=True) as run:
        if saved := run.restore():
            ppo.load_state_dict(torch.load(run.path / saved.counters["path"]))

        def save(epoch: int, env_step: int, update_step: int) -> str:
            # A file for each epoch, so that a kill in the middle of saving spoils no checkpoint.
            torch.save(ppo.state_dict(), run.path / f"epoch-{epoch}.pt")
            return f"epoch-{epoch}.pt"

        params = OnPolicyTrainerParams(
            training_collector=Collector(ppo, make_envs(4, seed), VectorReplayBuffer(256, 4)),
            test_collector=Collector(ppo, make_envs(5, seed + 1000)),
            max_epochs=steps // 1024,
            epoch_num_steps=1024,
            collection_step_num_env_steps=256,
            update_step_num_repetitions=4,
            test_step_num_episodes=5,
            show_progress=False,
            logger=RollbookLogger(run),
            save_checkpoint_fn=save,
            resume_from_log=True,
        )
        ppo.run_training(params)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=20_480)
    train(**vars(parser.parse_args()))
