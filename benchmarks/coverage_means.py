"""Coverage of one env's mean, as tables show it: `python -m benchmarks.coverage_means [ATARI]`.

Each family is tried as raw scores, of which nothing is known, and on its normalised scale. A trial whose
seeds agree exactly gets no interval on raw scores, and is left out of that cell.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy.stats

from benchmarks.coverage import POOL, atari, synthetic
from benchmarks.coverage_agent import final_scores
from benchmarks.populations import print_heading, print_row
from rollbook.stats.limits import NORMALIZED, UNIT, UNKNOWN, Limits
from rollbook.stats.means import mean_interval

TRIALS, SEEDS = 4_000, (3, 5, 10)


def families(folders: list[str]) -> Iterator[tuple[str, np.ndarray, Limits]]:
    generator = np.random.default_rng(0)
    for name, pools in synthetic(generator):
        yield name, pools, NORMALIZED
    for folder in folders:
        yield "Atari 100k", atari(Path(folder)), NORMALIZED
    yield "A real agent", final_scores(), UNIT
    rates = generator.uniform(0.05, 0.95, (100, 1))
    yield "0/1", (generator.random((100, POOL)) < rates) * 1.0, UNIT
    yield "Success rates (beta)", generator.beta(2 * rates, 2 * (1 - rates), (100, POOL)), UNIT
    yield "Capped at a ceiling", np.clip(generator.normal(0.5 + rates, 0.3, (100, POOL)), 0, 1), UNIT


def cell(pools: np.ndarray, seeds: int, limits: Limits) -> str:
    """The coverage in %, and the mean width over that of Student's t interval."""
    generator, pools = np.random.default_rng(seeds), pools.reshape(-1, pools.shape[-1])
    chosen = np.arange(TRIALS) % len(pools)
    scores = pools[chosen[:, None], generator.integers(pools.shape[1], size=(TRIALS, seeds))]
    low, high = np.array([mean_interval(own, 0.95, limits) for own in scores]).T
    given, truth = ~np.isnan(low), pools.mean(axis=1)[chosen]
    student = 2 * scipy.stats.t.ppf(0.975, seeds - 1) * scores.std(axis=1, ddof=1) / np.sqrt(seeds)
    held = (low - 1e-12 <= truth) & (truth <= high + 1e-12)
    return f"{100 * held[given].mean():.0f} (×{(high - low)[given].mean() / student[given].mean():.2f})"


if __name__ == "__main__":
    columns = [f"{kind}, {seeds}" for kind in ("normalised", "raw") for seeds in SEEDS]
    print_heading(f"One env's mean, {TRIALS:,} trials a cell", "scores", *columns)
    for name, pools, limits in families(sys.argv[1:]):
        print_row(name, *(cell(pools, seeds, each) for each in (limits, UNKNOWN) for seeds in SEEDS))
