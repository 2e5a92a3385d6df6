"""Small score tables for the tests."""

import numpy as np
import pandas as pd

# The figures called rliable's in the tests were printed by rliable 1.2.0 for these two arrays.
_RUN, _TASK = np.indices((5, 6))
A = ((_RUN * 7 + _TASK * 3) % 11) ** 2 / 60 + _TASK / 10
B = ((_RUN * 5 + _TASK * 2) % 13) / 9


def frame(**algos):
    """frame(ppo={"env": [scores]})"""
    rows = [
        (algo, env, seed, score)
        for algo, envs in algos.items()
        for env, scores in envs.items()
        for seed, score in enumerate(scores)
    ]
    return pd.DataFrame(rows, columns=["algo", "env", "seed", "score"])


def by_statistic(result, column="value"):
    return dict(zip(result["statistic"], result[column], strict=True))
