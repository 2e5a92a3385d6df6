"""Train three tabular agents on three tasks with five seeds each, then go from the logs to a study's report.

python examples/demo.py [FOLDER]
"""

import argparse
import os
import random
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import gymnasium as gym

import rollbook
from rollbook.cli import main as rollbook_command
from rollbook.integrations.gymnasium import RecordEpisodes

ALGOS = ("Q-learning", "SARSA", "Expected SARSA")
STUDY = """\
# Edit this file, and run `rollbook report study.toml` again.
paths = ["runs"]
metric = "train/return"
normalize = "minmax"
seeds = {seeds}
title = "Three tabular agents"

[[methods]]
label = "$Q$-learning"
where = {{ algo = "Q-learning" }}
highlight = true

[[methods]]
label = "SARSA"

[[methods]]
label = "Expected SARSA"

[[figures]]
name = "main"  # report/figures/main.pdf, .png and .csv
width = "neurips"
bins = 25
center = "iqm"
ylabel = "Return"
"""


@dataclass(frozen=True)
class Config:
    total_steps: int
    learning_rate: float
    discount: float = 0.99
    epsilon: float = 0.1


def task(prefix: str) -> str:
    """Gymnasium retires the old version of a task when it brings out a new one."""
    return max(name for name in gym.registry if name.startswith(f"{prefix}-v"))


TASKS = {
    task("CliffWalking"): Config(total_steps=8_000, learning_rate=0.4),
    task("FrozenLake"): Config(total_steps=25_000, learning_rate=0.15),
    task("Taxi"): Config(total_steps=40_000, learning_rate=0.7),
}


def train(run: rollbook.Run, algo: str, env_id: str, seed: int, config: Config, steps: int) -> None:
    env = RecordEpisodes(gym.make(env_id, max_episode_steps=200, disable_env_checker=True), run)
    rng = random.Random(seed)
    actions = range(env.action_space.n)
    q = [[0.0 for _ in actions] for _ in range(env.observation_space.n)]

    def act(state: int) -> int:
        if rng.random() < config.epsilon:
            return rng.choice(actions)
        best = max(q[state])
        return rng.choice([action for action in actions if q[state][action] == best])

    def value(state: int, action: int) -> float:
        if algo == "SARSA":
            return q[state][action]
        explored = config.epsilon if algo == "Expected SARSA" else 0.0
        return (1 - explored) * max(q[state]) + explored * sum(q[state]) / len(actions)

    state, _ = env.reset(seed=seed)
    action = act(state)
    for step in range(1, steps + 1):
        following, reward, terminated, truncated, _ = env.step(action)
        next_action = act(following)
        future = 0.0 if terminated else config.discount * value(following, next_action)
        error = reward + future - q[state][action]
        q[state][action] += config.learning_rate * error
        if step % 100 == 0:
            run.log({"td_error": abs(error)}, step)
        state, action = following, next_action
        if terminated or truncated:
            state, _ = env.reset()
            action = act(state)


def job(store: Path, env_id: str, algo: str, seed: int, share: float) -> None:
    config = TASKS[env_id]
    with rollbook.start(store, algo=algo, env=env_id, seed=seed, config=config, resume=True) as run:
        if run.previous_status != "finished":
            run.restore()  # With no checkpoint, this sets an interrupted attempt aside.
            train(run, algo, env_id, seed, config, int(config.total_steps * share))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("demo"))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--share", type=float, default=1.0, help="train for this share of the steps")
    arguments = parser.parse_args()
    store = arguments.folder / "runs"

    jobs = list(product(TASKS, ALGOS, range(arguments.seeds)))
    print(f"Training {len(jobs)} runs: {', '.join(ALGOS)} on {', '.join(TASKS)}", flush=True)
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for done in [pool.submit(job, store, *labels, arguments.share) for labels in jobs]:
            done.result()

    study = arguments.folder / "study.toml"
    if not study.exists():  # Whoever has edited it keeps their edits.
        study.write_text(STUDY.format(seeds=arguments.seeds), encoding="utf-8")
    for command in (
        ["table", store],
        ["plot", store, "--bins", 25, "-o", arguments.folder / "curves.png"],
        ["status", study],
        ["report", study, "-o", arguments.folder / "report"],
    ):
        words = [str(word) for word in command]
        print("\n$ rollbook", *words, flush=True)
        if status := rollbook_command(words):
            return status
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
