"""A grid through Hydra's multirun.

    python with_hydra.py -m agent.lr=0.03,0.1,0.5 agent.epsilon=0.3,0.6,0.9 \\
        env=corridor-7,corridor-9 'seed=range(5)'
    rollbook sweep runs
    rollbook report study.toml
"""

import hydra
from agent import train

import rollbook


@hydra.main(config_path=".", config_name="config", version_base=None)
def main(config):
    with rollbook.start("runs", algo="q-learning", env=config.env, seed=config.seed, config=config) as run:
        for step, score in train(config.env, config.seed, **config.agent):
            run.log({"eval/return": score}, step)


if __name__ == "__main__":
    main()
