"""REINFORCE on CartPole with two learning rates and two seeds, in turns, until its input closes."""

import itertools
import select
import sys

import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.wrappers import TimeLimit

import rollbook
from rollbook.integrations.gymnasium import RecordEpisodes, evaluate


class DrawnCartPole(CartPoleEnv):
    """Gymnasium's own drawing needs pygame."""

    def render(self):
        frame = np.full((48, 64, 3), 255, np.uint8)
        place, _, angle, _ = self.state
        for height in range(30):
            frame[40 - height, int(32 + 10 * place + height * np.tan(angle)) % 64] = (200, 100, 0)
        return frame


def train(root, lr, seed):
    run = rollbook.start(
        root, algo="reinforce", env="CartPole", seed=seed, config={"lr": lr}, system_metrics=True
    )
    env = RecordEpisodes(TimeLimit(DrawnCartPole(), 100), run)
    filmed = TimeLimit(DrawnCartPole(render_mode="rgb_array"), 100)
    random, weights = np.random.default_rng(seed), np.zeros(4)

    def greedy(state):
        return int(state @ weights > 0)

    for episode in itertools.count():
        (state, _), scores, done = env.reset(seed=int(random.integers(2**31))), [], False
        while not done:
            chance = 1 / (1 + np.exp(-state @ weights))
            action = int(random.random() < chance)
            scores.append((action - chance) * state)
            state, _, terminated, truncated, _ = env.step(action)
            done = terminated or truncated
        gradient = np.arange(len(scores), 0, -1) @ np.array(scores) / len(scores)
        weights += lr * gradient
        run.log({"losses/gradient_norm": np.linalg.norm(gradient)}, run.env_step)
        if episode in (0, 200):
            evaluate(greedy, filmed, 2, run=run, video=True)
        yield


if __name__ == "__main__":
    trainings = [train(sys.argv[1], lr, seed) for lr in (0.02, 0.1) for seed in (0, 1)]
    for _ in range(220):
        for training in trainings:
            next(training)
    print("under way", flush=True)
    while not select.select([sys.stdin], [], [], 0.25)[0]:
        for training in trainings:
            next(training)
