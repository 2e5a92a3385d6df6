"""Stable-Baselines3 PPO on CartPole. Kill it and run it again: it goes on from its last checkpoint."""

import argparse

from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env

import rollbook
from rollbook.integrations import sb3

ENV = "CartPole-v1"


def train(root: str, seed: int, steps: int) -> None:
    with rollbook.start(root, algo="sb3-ppo", env=ENV, seed=seed, resume=True) as run:
        model = PPO("MlpPolicy", make_vec_env(ENV, 4), n_steps=64, n_epochs=4, learning_rate=1e-3, seed=seed)
        # SB3 counts eval_freq in steps of the vector env: this is every 1,024 env steps.
        evaluation = EvalCallback(make_vec_env(ENV, 5, seed + 1000), eval_freq=256, deterministic=False)
        sb3.learn(run, model, steps, checkpoint_every=1024, callback=evaluation)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=20_480)
    train(**vars(parser.parse_args()))
