"""Q-learning in Acme's environment loop, with an actor, a learner and an evaluator. Run it again to go on."""

import argparse

import acme
import dm_env
import gymnasium as gym
import numpy as np
from acme.utils.counting import Counter

import rollbook
from rollbook.integrations.acme import RollbookLogger


class Lake(dm_env.Environment):
    """Gymnasium's FrozenLake, in the interface that Acme takes."""

    def __init__(self, seed: int):
        self.env = gym.make("FrozenLake-v1", is_slippery=False)
        self.env.reset(seed=seed)

    def reset(self):
        return dm_env.restart(self.env.reset()[0])

    def step(self, action):
        state, reward, terminated, truncated, _ = self.env.step(action)
        kind = dm_env.termination if terminated else dm_env.truncation if truncated else dm_env.transition
        return kind(float(reward), state)

    def observation_spec(self):
        return dm_env.specs.DiscreteArray(16)

    def action_spec(self):
        return dm_env.specs.DiscreteArray(4)


class Agent(acme.Actor):
    """With a learner's counter and logger it explores and learns; without, it acts greedily."""

    def __init__(self, q, random, counter=None, logger=None):
        self.q, self.random, self.counter, self.logger = q, random, counter, logger

    def select_action(self, observation):
        explores = self.counter is not None and self.random.random() < 0.2
        return int(self.random.integers(4) if explores else self.q[observation].argmax())

    def observe_first(self, timestep):
        self.state = timestep.observation

    def observe(self, action, next_timestep):
        self.transition, self.state = (self.state, action, next_timestep), next_timestep.observation

    def update(self, wait=False):
        state, action, after = self.transition
        error = after.reward + 0.95 * after.discount * self.q[after.observation].max() - self.q[state, action]
        self.q[state, action] += 0.5 * error
        self.logger.write({"td_error": error, **self.counter.increment(steps=1)})


def train(root: str, seed: int, steps: int) -> None:
    with rollbook.start(root, algo="q-learning", env="FrozenLake-v1", seed=seed, resume=True) as run:
        q, shared = np.ones((16, 4)), Counter()
        if saved := run.restore():
            q = np.load(run.path / f"q-{saved.step}.npy")
            shared.increment(**saved.counters)
        random = np.random.default_rng([seed, run.env_step])

        def parts(label: str) -> dict:
            # With no delay in the counter, each record is at its exact step.
            return {"counter": Counter(shared, label, time_delta=-1), "logger": RollbookLogger(run, label)}

        actor = acme.EnvironmentLoop(Lake(seed), Agent(q, random, **parts("learner")), **parts("actor"))
        evaluator = acme.EnvironmentLoop(
            Lake(seed), Agent(q, random), should_update=False, **parts("evaluator")
        )
        while run.env_step < steps:
            actor.run(num_steps=500)
            evaluator.run(num_episodes=2)
            np.save(run.path / f"q-{run.env_step}.npy", q)
            run.checkpoint(run.env_step, **shared.get_counts())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=5000)
    train(**vars(parser.parse_args()))
