"""Envs whose episodes are known in advance, and a count of episodes that owes nothing to rollbook."""

import gymnasium as gym
import numpy as np


class Corridor(gym.Env):
    """Every episode lasts `length` steps, with reward 1 for each. A picture's shade tells the step."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = gym.spaces.Box(0, np.inf, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, length=3, final_info=None, render_mode=None):
        self.length, self.final_info, self.render_mode = length, final_info or {}, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.place += 1
        done = self.place >= self.length
        return np.array([self.place], np.float32), 1.0, done, False, dict(self.final_info) if done else {}

    def render(self):
        return np.full((32, 32, 3), 40 * self.place, np.uint8)


class Witness(gym.Wrapper):
    """Keeps (return, length, terminated, truncated) of each episode, and counts the steps."""

    def __init__(self, env):
        super().__init__(env)
        self.seen, self.steps = [], 0

    def reset(self, **options):
        self.rewards = []
        return self.env.reset(**options)

    def step(self, action):
        _, reward, terminated, truncated, _ = result = self.env.step(action)
        self.rewards.append(float(reward))
        self.steps += 1
        if terminated or truncated:
            self.seen.append((sum(self.rewards), len(self.rewards), bool(terminated), bool(truncated)))
        return result


def witnessed_cartpole():
    """Short enough for a poor policy to meet both endings."""
    return Witness(gym.make("CartPole-v1", max_episode_steps=25))


def as_witnessed(episodes):
    columns = episodes["return"], episodes["length"], episodes["terminated"] == 1, episodes["truncated"] == 1
    return sorted(zip(*columns, strict=True))
