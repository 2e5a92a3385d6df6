"""Scores on several tasks that come from one training, and so are resampled as one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd


def joint_trainings(rows: pd.DataFrame) -> np.ndarray | None:
    """A number for each row's run and seed, or None unless one of them has scores on several envs."""
    if "run" not in rows or not rows["run"].dropna().duplicated().any():
        return None
    seed, run = (pd.factorize(rows[name].astype(object), sort=True)[0] for name in ("seed", "run"))
    env = pd.factorize(rows["env"])[0]
    # Nothing ties a score with no run to another, nor two scores of one env to each other.
    apart = np.where(run < 0, -1 - np.arange(len(rows)), rows.groupby([seed, run, env]).cumcount())
    trainings = np.unique(np.column_stack([seed, run, apart]), axis=0, return_inverse=True)[1].ravel()
    return trainings if trainings.max() + 1 < len(rows) else None


@dataclass(frozen=True)
class JointRuns:
    """Tasks that trainings link make up one stratum. Trainings are numbered stratum by stratum."""

    training: np.ndarray  # of each score
    stratum_of_task: np.ndarray
    sizes: np.ndarray  # trainings per stratum

    @classmethod
    def of(cls, training: np.ndarray, task: np.ndarray) -> JointRuns:
        # Few tables have joint runs, and the others need not wait for these to load.
        from scipy.sparse import coo_array, csgraph

        trained = coo_array((np.ones(len(task)), (training, task))).tocsr()
        _, stratum_of_task = csgraph.connected_components(trained.T @ trained, directed=False)
        pairs = np.column_stack([stratum_of_task[task], training])
        distinct, renumbered = np.unique(pairs, axis=0, return_inverse=True)
        return cls(renumbered.ravel(), stratum_of_task, np.bincount(distinct[:, 0]))

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    def variance_shares(self, influence: np.ndarray) -> np.ndarray:
        """Each stratum's part of the variance of a sum of centred terms, one for each score."""
        squares = np.add.reduceat(np.bincount(self.training, influence) ** 2, self.starts)
        return squares * self.sizes / np.maximum(self.sizes - 1, 1)
