"""Coverage where one run trains every task: `python -m benchmarks.coverage_joint [ATARI]`.

Each run adds a normal effect of its own to all its tasks, as large as a typical task's noise. In brackets
is the coverage when the tasks are resampled apart, as if each had runs of its own.
"""

import itertools
import sys
from collections import defaultdict

import numpy as np

from benchmarks.coverage import COLUMNS, REPS, intervals, truths
from benchmarks.populations import Family, families, print_heading, print_row
from rollbook.stats.samples import Sample

POPULATIONS, ROUNDS, RUNS = 10, 25, 2_000
SHOWN = ("mean", "iqm", "improvement", "difference")


def coverage(family: Family, tasks: int, seeds: int) -> dict[tuple[str, bool], float]:
    generator = np.random.default_rng([tasks, seeds])
    hits = defaultdict(list)
    for _ in range(POPULATIONS):
        noise = family.pool(generator, tasks)
        own = generator.permuted(np.tile(noise, (2, 1, RUNS // noise.shape[1])), axis=2)
        pools = family.scores(own, generator.normal(0, np.median(noise.std(axis=1)), (2, 1, RUNS)))
        true = truths(*pools)
        # The comparison needs less precision than the result.
        for whole in [True] * ROUNDS + [False] * (ROUNDS // 5):
            trainings = np.tile(np.arange(seeds), tasks) if whole else None
            a, b = (
                Sample.of(pool[:, generator.integers(RUNS, size=seeds)], False, trainings) for pool in pools
            )
            for name, _, (low, high) in intervals(a, b, int(generator.integers(2**31)), ["calibrated"]):
                if name in SHOWN:
                    hits[name, whole].append(low <= true[name] <= high)
    return {key: 100 * np.mean(own) for key, own in hits.items()}


if __name__ == "__main__":
    title = f"Runs that train 10 tasks together; {POPULATIONS * ROUNDS} trials of {REPS} resamples"
    print_heading(title, "scores", "runs", *(COLUMNS[name] for name in SHOWN))
    for family, seeds in itertools.product(families(sys.argv[1:]), (3, 10)):
        found = coverage(family, 10, seeds)
        print_row(
            family.name, seeds, *(f"{found[name, True]:.0f} ({found[name, False]:.0f})" for name in SHOWN)
        )
