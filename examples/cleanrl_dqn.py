"""DQN in one file, with evaluation and a probe of its Q-values. Kill it and run it again to go on."""

import argparse
import copy
from dataclasses import dataclass, fields

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import rollbook
from rollbook.diagnostics import probe_q_values
from rollbook.integrations.gymnasium import RecordVectorEpisodes, evaluate


@dataclass
class Settings:
    env: str = "CartPole-v1"
    steps: int = 50_000
    num_envs: int = 4  # One update follows each step of all the envs.
    learning_rate: float = 1e-3
    gamma: float = 0.99
    batch_size: int = 128
    buffer_size: int = 50_000
    learning_starts: int = 1000
    exploration_steps: int = 10_000  # Epsilon falls from 1 to 0.05 over these.
    target_every: int = 100  # In updates.
    checkpoint_every: int = 5000  # In env steps. Each checkpoint follows an evaluation.
    eval_episodes: int = 10


def make_envs(settings: Settings) -> gym.vector.VectorEnv:
    same_step = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
    return gym.make_vec(settings.env, settings.num_envs, "sync", vector_kwargs=same_step)


def train(root: str, seed: int, settings: Settings) -> None:
    with rollbook.start(root, algo="dqn", env=settings.env, seed=seed, config=settings, resume=True) as run:
        envs, eval_envs = RecordVectorEpisodes(make_envs(settings), run), make_envs(settings)
        inputs, choices = envs.single_observation_space.shape[0], int(envs.single_action_space.n)
        torch.manual_seed(seed)
        q = nn.Sequential(
            nn.Linear(inputs, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, choices)
        )
        target, optimizer = copy.deepcopy(q), torch.optim.Adam(q.parameters(), settings.learning_rate)
        parts = {"q": q, "target": target, "optimizer": optimizer}
        # A row is an observation, the next one, the action, the reward and whether the episode terminated.
        replay, updates = torch.zeros(settings.buffer_size, 2 * inputs + 3), 0

        if saved := run.restore():
            state = torch.load(run.path / f"model-{saved.step}.pt")
            for name, part in parts.items():
                part.load_state_dict(state[name])
            replay, updates = state["replay"], saved.counters["updates"]

        def greedy(observations: np.ndarray) -> np.ndarray:
            with torch.no_grad():
                return q(torch.as_tensor(observations)).argmax(1).numpy()

        # The probe needs the same states each time: those of a random policy with a fixed seed.
        eval_envs.reset(seed=0)
        eval_envs.action_space.seed(0)
        held_out = np.concatenate([eval_envs.step(eval_envs.action_space.sample())[0] for _ in range(64)])

        random = np.random.default_rng([seed, run.env_step])
        observations, _ = envs.reset(seed=int(random.integers(2**31)))
        while envs.env_step < settings.steps:
            before = envs.env_step
            epsilon = max(0.05, 1 - before / settings.exploration_steps)
            explore = random.random(settings.num_envs) < epsilon
            actions = np.where(explore, random.integers(choices, size=len(explore)), greedy(observations))
            following, rewards, terminated, truncated, infos = envs.step(actions)
            step, reached = envs.env_step, following.copy()
            for index in np.flatnonzero(terminated | truncated):
                reached[index] = infos["final_obs"][index]
            rows = np.column_stack([observations, reached, actions, rewards, terminated])
            replay[np.arange(before, step) % len(replay)] = torch.as_tensor(rows, dtype=torch.float32)
            observations = following

            if step > settings.learning_starts:
                batch = replay[random.integers(min(step, len(replay)), size=settings.batch_size)]
                states, next_states, taken, reward, ended = batch.split([inputs, inputs, 1, 1, 1], dim=1)
                with torch.no_grad():
                    wanted = reward + settings.gamma * (1 - ended) * target(next_states).amax(1, keepdim=True)
                loss = nn.functional.smooth_l1_loss(q(states).gather(1, taken.long()), wanted)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                updates += 1
                run.log({"losses/td": loss}, updates, clock="gradient_step")
                if updates % settings.target_every == 0:
                    target.load_state_dict(q.state_dict())

            if step // settings.checkpoint_every > before // settings.checkpoint_every:
                evaluate(greedy, eval_envs, settings.eval_episodes, run=run, step=step)
                run.log({"epsilon": epsilon, **probe_q_values(q, held_out)}, step)
                state = {name: part.state_dict() for name, part in parts.items()}
                torch.save({**state, "replay": replay}, run.path / f"model-{step}.pt")
                run.checkpoint(step, updates=updates)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="runs")
    parser.add_argument("--seed", type=int, default=0)
    for field in fields(Settings):
        parser.add_argument(f"--{field.name.replace('_', '-')}", type=field.type, default=field.default)
    options = vars(parser.parse_args())
    train(options.pop("root"), options.pop("seed"), Settings(**options))
