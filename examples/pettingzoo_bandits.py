"""Three PettingZoo agents learn to take different roads. Kill it and run it again: it goes on."""

import argparse
from collections import Counter

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

import rollbook
from rollbook.integrations.pettingzoo import RecordParallelEpisodes


class Roads(ParallelEnv):
    """The drivers on a road share a reward of 1. Each drives for a number of days, and then leaves."""

    def __init__(self) -> None:
        self.days = {"ann": 6, "bob": 8, "cai": 10}
        self.possible_agents = list(self.days)

    def action_space(self, agent: str) -> Discrete:
        return Discrete(3)

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        self.agents, self.day = list(self.days), 0
        return dict.fromkeys(self.agents, 0), {agent: {} for agent in self.agents}

    def step(self, actions: dict) -> tuple[dict, ...]:
        self.day += 1
        traffic = Counter(actions.values())
        rewards = {agent: 1 / traffic[road] for agent, road in actions.items()}
        leaves = {agent: self.day == self.days[agent] for agent in actions}
        self.agents = [agent for agent in actions if not leaves[agent]]
        return (
            dict.fromkeys(actions, 0),
            rewards,
            leaves,
            dict.fromkeys(actions, False),
            {a: {} for a in actions},
        )


def train(root: str, seed: int, steps: int) -> None:
    with rollbook.start(root, algo="bandits", env="roads", seed=seed, resume=True) as run:
        env, saved = RecordParallelEpisodes(Roads(), run), run.restore()
        values = saved.counters["values"] if saved else {agent: [0.0] * 3 for agent in env.possible_agents}
        rng = np.random.default_rng([seed, env.env_step])
        while env.env_step < steps:
            env.reset()
            while env.agents:
                noise = 100 / (100 + env.env_step)
                actions = {agent: int(np.argmax(rng.normal(values[agent], noise))) for agent in env.agents}
                for agent, reward in env.step(actions)[1].items():
                    values[agent][actions[agent]] += 0.05 * (reward - values[agent][actions[agent]])
            if env.env_step % 200 == 0:
                run.checkpoint(env.env_step, values=values)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=2000)
    train(**vars(parser.parse_args()))
