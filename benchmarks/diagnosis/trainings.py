"""Small real trainings, with sound settings and with bad ones. Those that are already there are kept."""

import shutil
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import rollbook

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))

# The detectors' constants are chosen on the first half, and the figures come from the second.
HALVES = {"tuning": range(3), "held-out": range(100, 104)}

_ON_POLICY = {"n_steps": 32, "batch_size": 256, "n_epochs": 6, "learning_rate": 3e-3, "gamma": 0.98}
_REPLAY = {"learning_rate": 3e-3, "batch_size": 64, "learning_starts": 500}
_DQN = {"train_freq": 32, "gradient_steps": 32, "target_update_interval": 256, "exploration_fraction": 0.2}
# Each gives the algorithm, the env, the number of steps and the settings.
SB3 = {
    "ppo": ("PPO", "CartPole-v1", 24_000, {**_ON_POLICY, "gae_lambda": 0.8}),
    "a2c": ("A2C", "CartPole-v1", 24_000, {"learning_rate": 2e-3}),
    "dqn": ("DQN", "CartPole-v1", 20_000, {**_REPLAY, **_DQN}),
    "ppo-pendulum": ("PPO", "Pendulum-v1", 24_000, {**_ON_POLICY, "gamma": 0.9}),
}
# The step from which a fault applies, as a share of the training.
ONSET = 0.6
# Keys that start with "late_" take effect at the onset, as a wrong schedule or a broken env would.
SB3_FAULTS = [
    ("ppo", {"late_learning_rate": 1.0}),
    ("ppo", {"late_reward_scale": -1.0}),
    ("ppo", {"late_reward_scale": float("nan")}),
    ("ppo", {"learning_rate": 1e-7}),
    ("ppo", {"ent_coef": 10.0}),
    ("a2c", {"late_learning_rate": 1.0}),
    ("a2c", {"late_reward_scale": 1000.0}),
    ("a2c", {"learning_rate": 1.0}),
    ("dqn", {"gamma": 1.5}),
    ("dqn", {"late_learning_rate": 1.0}),
    ("ppo-pendulum", {"late_learning_rate": 3.0}),
    ("ppo-pendulum", {"late_reward_scale": 1000.0}),
]
TABULAR_FAULTS = [
    ("CliffWalking", {"learning_rate": 2.5}),
    ("CliffWalking", {"epsilon": 1.0}),
    ("Taxi", {"learning_rate": 2.5}),
    ("Taxi", {"learning_rate": 0.0}),
]


def train_sb3(store: Path, name: str, seed: int, fault: dict) -> None:
    import stable_baselines3
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecEnvWrapper

    from rollbook.integrations import sb3

    algo, env_id, steps, settings = SB3[name]
    late = {key: value for key, value in fault.items() if key.startswith("late_")}
    settings = settings | {key: value for key, value in fault.items() if key not in late}

    class ScaleLate(VecEnvWrapper):
        def reset(self):
            return self.venv.reset()

        def step_wait(self):
            observations, rewards, *rest = self.venv.step_wait()
            scale = late.get("late_reward_scale", 1) if model.num_timesteps > ONSET * steps else 1
            return observations, rewards * scale, *rest

    model = getattr(stable_baselines3, algo)(
        "MlpPolicy",
        ScaleLate(make_vec_env(env_id, 8, seed)),
        policy_kwargs={"net_arch": [32, 32]},
        seed=seed,
        **settings,
    )
    if rate := late.get("late_learning_rate"):
        model.lr_schedule = lambda left: rate if 1 - left > ONSET else settings["learning_rate"]
    # Torch raises a ValueError once a policy is NaN, which ends the run as it would end a user's.
    with suppress(ValueError), rollbook.start(store, algo=algo, env=env_id, seed=seed, config=late) as run:
        sb3.learn(run, model, steps, checkpoint_every=steps // 4, save_replay_buffer=False)


def train_tabular(store: Path, task: str, algo: str, seed: int, fault: dict) -> None:
    import demo

    config = replace(demo.TASKS[env_id := demo.task(task)], **fault)
    # With NaN among its values, the agent finds no best action.
    with suppress(IndexError), rollbook.start(store, algo=algo, env=env_id, seed=seed, config=config) as run:
        demo.train(run, algo, env_id, seed, config, config.total_steps)


def _name(experiment: str, fault: dict) -> str:
    return experiment + "".join(f",{key}={value}" for key, value in fault.items())


def jobs() -> Iterator[tuple[str, Callable[[Path], None]]]:
    """Each training with its folder: HALF/healthy/EXPERIMENT/SEED or HALF/faulty/EXPERIMENT,FAULT."""
    for half, seeds in HALVES.items():
        for seed in seeds:
            for name in ("ppo", "a2c", "dqn", "ppo-pendulum"):
                yield f"{half}/healthy/{name}/{seed}", partial(train_sb3, name=name, seed=seed, fault={})
            for task in ("CliffWalking", "FrozenLake", "Taxi"):
                for algo in ("Q-learning", "SARSA"):
                    job = partial(train_tabular, task=task, algo=algo, seed=seed, fault={})
                    yield f"{half}/healthy/{algo} {task}/{seed}", job
        for seed, (name, fault) in enumerate(SB3_FAULTS, seeds.stop):
            yield f"{half}/faulty/{_name(name, fault)}", partial(train_sb3, name=name, seed=seed, fault=fault)
        for seed, (task, fault) in enumerate(TABULAR_FAULTS, seeds.stop):
            job = partial(train_tabular, task=task, algo="Q-learning", seed=seed, fault=fault)
            yield f"{half}/faulty/{_name(f'Q-learning {task}', fault)}", job


def train_missing(folder: Path) -> None:
    warnings.simplefilter("ignore")
    for name, job in jobs():
        if not (done := folder / name / "done").exists():
            shutil.rmtree(folder / name, ignore_errors=True)  # An interrupted attempt.
            began = time.process_time()
            job(folder / name)
            done.touch()
            print(f"{name}: {time.process_time() - began:.1f} s", flush=True)
