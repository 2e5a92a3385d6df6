"""A search by Optuna, which prunes a trial whose first seed is behind.

python with_optuna.py [TRIALS]
rollbook sweep runs
rollbook report study.toml
"""

import itertools
import statistics
import sys

import optuna
from agent import LENGTHS, train

import rollbook


def objective(trial):
    agent = {
        "lr": trial.suggest_float("lr", 0.01, 1, log=True),
        "epsilon": trial.suggest_float("epsilon", 0.1, 1),
    }
    config, scores = {"agent": agent, "trial": trial.number}, []
    for seed, env in itertools.product(range(5), LENGTHS):
        with rollbook.start("runs", algo="q-learning", env=env, seed=seed, config=config) as run:
            for step, score in train(env, seed, **agent):
                run.log({"eval/return": score}, step)
                if not scores:
                    trial.report(score, step)
                    if trial.should_prune():
                        raise optuna.TrialPruned
        scores.append(score)
    return statistics.mean(scores)


if __name__ == "__main__":
    pruner = optuna.pruners.PercentilePruner(75, n_warmup_steps=800)
    study = optuna.create_study(
        direction="maximize", sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner
    )
    study.optimize(objective, n_trials=int(sys.argv[1]) if sys.argv[1:] else 30)
