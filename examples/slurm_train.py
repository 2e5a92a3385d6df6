"""Q-learning that can be killed at any moment. Started again, it goes on from its last checkpoint."""

import argparse
import os
import pickle

import gymnasium as gym
import numpy as np

import rollbook


def episode(env, q, random, lr):
    state, _ = env.reset(seed=int(random.integers(2**31)))
    total, length, over = 0.0, 0, False
    while not over:
        action = int(random.integers(q.shape[1]) if random.random() < 0.1 else q[state].argmax())
        after, reward, terminated, truncated, _ = env.step(action)
        q[state, action] += lr * (reward + 0.99 * (not terminated) * q[after].max() - q[state, action])
        state, total, length, over = after, total + reward, length + 1, terminated or truncated
    return total, length


def save(run, step, model):
    """The model first, under a name of its own: a kill in between leaves the last checkpoint whole."""
    path = run.path / f"model-{step}.pickle"
    with path.open("wb") as file:
        pickle.dump(model, file)
        file.flush()
        os.fsync(file.fileno())
    run.checkpoint(step)
    for older in set(run.path.glob("model-*.pickle")) - {path}:
        older.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lr", type=float, default=0.5)
    parser.add_argument("--steps", type=int, default=200_000)
    parser.add_argument("--save-every", type=int, default=10_000)
    args = parser.parse_args()

    # The labels and config find the run again, so they hold nothing that a requeue changes.
    labels = {"algo": "q-learning", "env": "FrozenLake8x8-v1", "seed": args.seed}
    config = {"lr": args.lr, "steps": args.steps}
    with rollbook.start(args.root, **labels, config=config, resume=True) as run:
        if run.previous_status == "finished":
            print(f"{run.id} is finished already")
            return
        env = gym.make(labels["env"])
        step, q, random = 0, np.ones((64, 4)), np.random.default_rng(args.seed)
        if checkpoint := run.restore():
            step = checkpoint.step
            q, random = pickle.loads((run.path / f"model-{step}.pickle").read_bytes())
            print(f"{run.id} goes on from step {step:,}", flush=True)

        saved_at = step
        while step < args.steps:
            total, length = episode(env, q, random, args.lr)
            step += length
            run.log_episodes(total, length, step)
            if step - saved_at >= args.save_every:
                save(run, step, (q, random))
                saved_at = step


if __name__ == "__main__":
    main()
