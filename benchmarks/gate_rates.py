"""How often `stats.gate` raises a false alarm or finds a drop: `python -m benchmarks.gate_rates [ATARI]`."""

import sys

import numpy as np

from benchmarks.populations import Family, draw, families, print_heading, print_row
from rollbook.stats.moments import Moments
from rollbook.stats.regressions import gate_of

TRIALS, ENVS, SEEDS = 4_000, 4, 5
# The drop on each env, in its own standard deviations.
DROPS = {"false alarms": (0, 0, 0, 0), "1 on every env": (1, 1, 1, 1), "3 on one env": (3, 0, 0, 0)}


def failures(family: Family, drop: tuple[int, ...], trials: int = TRIALS) -> float:
    """The percentage of trials that do not pass."""
    generator, failed = np.random.default_rng(drop), 0
    for _ in range(trials // 100):
        pool = family.scores(family.pool(generator, ENVS))
        loss = (np.array(drop) * pool.std(axis=1))[:, None]
        for old, new in draw(generator, pool, 200, SEEDS).reshape(100, 2, ENVS, SEEDS):
            sides = {
                str(env): (Moments.of(old[env]), Moments.of(new[env] - loss[env])) for env in range(ENVS)
            }
            failed += not gate_of(sides, 1, 0.0, 0.95).passed
    return 100 * failed / trials


if __name__ == "__main__":
    print_heading(f"{SEEDS} seeds × {ENVS} envs, in % of {TRIALS:,} trials", "scores", *DROPS)
    heavy = Family("Log-normal, σ = 1", lambda generator, envs: generator.lognormal(size=(envs, 2_000)))
    for family in (*families(sys.argv[1:]), heavy):
        print_row(family.name, *(f"{failures(family, drop):.1f}" for drop in DROPS.values()))
