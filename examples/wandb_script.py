"""A W&B script with one changed import: Q-learning on FrozenLake. Kill it and run it again: it goes on."""

import argparse
from pathlib import Path

import gymnasium as gym
import numpy as np

from rollbook.compat import wandb  # Before: import wandb


def train(root: str, seed: int, steps: int) -> None:
    config = {"algo": "q-learning", "env_id": "FrozenLake-v1", "seed": seed, "lr": 0.2}
    with wandb.init(project="lake", id=f"seed{seed}", resume="allow", dir=root, config=config) as run:
        env, rng = gym.make(wandb.config.env_id), np.random.default_rng(seed)
        saved = Path(run.dir, "q.npz")
        q, step = np.load(saved).values() if saved.exists() else (np.ones((16, 4)), 0)
        step = saved_at = int(step)
        while step < steps:
            (state, _), done = env.reset(seed=seed + step), False
            while not done:
                action = rng.integers(4) if rng.random() < 0.05 else q[state].argmax()
                after, reward, terminated, truncated, _ = env.step(action)
                target = reward + 0.99 * q[after].max() * (not terminated)
                q[state, action] += wandb.config.lr * (target - q[state, action])
                state, done, step = after, terminated or truncated, step + 1
            wandb.log({"global_step": step, "train/return": reward})
            if step - saved_at >= 1000:
                np.savez(saved.with_name("draft.npz"), q=q, step=step)
                saved.with_name("draft.npz").replace(saved)
                saved_at = step


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=100_000)
    train(**vars(parser.parse_args()))
