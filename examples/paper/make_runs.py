"""Records made-up runs for the example paper, in place of a week of training.

python make_runs.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np

import rollbook

STEPS = np.arange(1, 41) * 25_000
SEEDS = 5
# The best return of each env, and how many steps it takes to learn.
ENVS = {"cheetah-run": (800, 250_000), "walker-walk": (980, 120_000), "hopper-hop": (420, 400_000)}
# Each algo and config, with its share of the best return and its final cost.
METHODS = [("safe-ac", {"beta": 0.5}, 0.92, 18), ("safe-ac", {"beta": 0.0}, 0.88, 45), ("sac", {}, 0.7, 60)]


def main(folder: Path) -> None:
    generator = np.random.default_rng(0)
    for env, (best, pace) in ENVS.items():
        for algo, config, skill, cost in METHODS:
            learnt = 1 - np.exp(-STEPS / generator.normal(pace, pace / 8, (SEEDS, 1)))
            noise = generator.normal(1, 0.03, (2, SEEDS, len(STEPS)))
            returns = best * generator.normal(skill, 0.04, (SEEDS, 1)) * learnt * noise[0]
            costs = (generator.normal(cost, 3, (SEEDS, 1)) + 150 * (1 - learnt) ** 2) * noise[1]
            with rollbook.start(
                folder / "runs", algo=algo, env=env, seeds=range(SEEDS), config=config
            ) as run:
                run.log_many({"eval/return": returns, "eval/cost": costs}, STEPS)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
