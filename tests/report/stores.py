"""Small stores whose results can be worked out by hand."""

import numpy as np
import pandas as pd

import rollbook

STEPS = np.arange(1, 11) * 100
AWKWARD = [
    "_hidden",
    "a_b 50% $x$ & #1",
    "<script>document.title='x'</script>",
    "=1+1",
    r"[v2] \input{x} ~^|--",
    "ε-greedy é",
    "PPO_with_generalised_advantage_estimation and a long name",
]


def ramp(root, algo, env, finals, *, steps=STEPS, metric="eval/return", first_seed=0, config=None):
    """One run of several seeds, each rising in a straight line from 0 to its final value."""
    seeds = list(range(first_seed, first_seed + len(finals)))
    with rollbook.start(root, algo=algo, env=env, seeds=seeds, config=config) as run:
        run.log_many({metric: np.outer(finals, steps / steps[-1])}, steps)
    return run


def score_table(algos, envs, seeds=3):
    generator = np.random.default_rng(0)
    rows = [
        (algo, env, seed, generator.normal(-2000 + 100 * rank, 300))
        for rank, algo in enumerate(algos)
        for env in envs
        for seed in range(seeds)
    ]
    return pd.DataFrame(rows, columns=["algo", "env", "seed", "score"])
