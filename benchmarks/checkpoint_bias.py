"""How much luck is left in a picked checkpoint's score: `python -m benchmarks.checkpoint_bias`.

The truth is the true mean of the checkpoint that all the episodes pick, which is the one a user would ship.
"""

import tempfile

import numpy as np

import rollbook
from benchmarks.populations import print_heading, print_row

CHECKPOINTS, EPISODES, TRIALS = 50, 10, 1_000
_PROGRESS = np.linspace(0, 1, CHECKPOINTS)
# True means, in standard errors of one evaluation.
CURVES = {
    "flat": 0 * _PROGRESS,
    "rises to a plateau": 10 * (1 - np.exp(-5 * _PROGRESS)),
    "still rising": 10 * _PROGRESS,
    "peaks, then falls": -30 * (_PROGRESS - 0.6) ** 2,
    "jumps about": np.random.default_rng(0).normal(size=CHECKPOINTS),
}


def biases(truth: np.ndarray, trials: int = TRIALS, skewed: bool = False) -> tuple[float, float, float]:
    """Of "best" and of "checkpoint", and the sampling error of the latter, in standard errors."""
    generator, shape = np.random.default_rng(1), (trials, len(truth), EPISODES)
    noise = 1 - generator.exponential(size=shape) if skewed else generator.normal(size=shape)
    returns = truth[:, None] + noise * np.sqrt(EPISODES)
    with tempfile.TemporaryDirectory() as root:
        with rollbook.start(root, algo="a", env="x", seeds=list(range(trials))) as run:
            run.log_many({"return": returns.reshape(trials, -1)}, np.arange(len(truth)).repeat(EPISODES))
        runs, picked = rollbook.load(root), truth[returns.mean(axis=2).argmax(axis=1)]
        best, held_out = (runs.scores("return", how=how)["score"] - picked for how in ("best", "checkpoint"))
    return best.mean(), held_out.mean(), held_out.sem()


if __name__ == "__main__":
    title = f"Bias in standard errors; {CHECKPOINTS} checkpoints of {EPISODES} episodes, {TRIALS:,} trials"
    print_heading(title, "curve", "episodes", "best", "checkpoint", "±")
    for name, truth in CURVES.items():
        for kind in ("normal", "skewed"):
            print_row(name, kind, *(f"{one:.2f}" for one in biases(truth, skewed=kind == "skewed")))
