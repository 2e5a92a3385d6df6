"""How often a 95% interval holds the true value: `python -m benchmarks.coverage [ATARI_SCORES]`.

A population is a large pool of runs for each algorithm and task. A trial draws a few seeds from it,
with replacement, and the truth is the statistic of the whole pool, by SciPy's and NumPy's functions.
ATARI_SCORES is a folder with the 100-run Atari 100k scores of Agarwal et al. (2021).
"""

import itertools
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import scipy.stats

import rollbook
from rollbook.stats.estimators import STATISTICS, estimate, interval_of
from rollbook.stats.improvements import improvement_of
from rollbook.stats.limits import NORMALIZED
from rollbook.stats.resampling import Method
from rollbook.stats.samples import Sample

ALGOS, TASKS, POOL, REPS = 5, 26, 2_000, 500
COLUMNS = {**STATISTICS, "improvement": "P(improvement)", "difference": "difference in IQM"}
INTERVALS = ("calibrated", "percentile")


def atari(folder: Path) -> np.ndarray:
    """[algorithms, tasks, runs], human-normalised, for the algorithms that have 100 runs."""
    scores = rollbook.stats.normalize(rollbook.load_scores(folder), "atari-human")
    tables = (rows.pivot(index="env", columns="seed", values="score") for _, rows in scores.groupby("algo"))
    return np.array([table.to_numpy()[:, :100] for table in tables if table.shape[1] >= 100])


def synthetic(generator: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    each, whole = (ALGOS, TASKS, 1), (ALGOS, TASKS, POOL)
    centre = generator.uniform(0.2, 1.0, (TASKS, 1)) + generator.normal(0, 0.1, each)
    spread = generator.uniform(0.05, 0.3, each)
    yield "Normal", centre + spread * generator.normal(size=whole)
    yield "Heavy-tailed (log-normal, σ = 1)", centre + spread * (generator.lognormal(size=whole) - 1)
    learns = generator.random(whole) < generator.uniform(0.5, 0.9, each)
    yield "Two-peaked (10–50% of runs fail)", learns * centre + generator.normal(0, 0.03, whole)


def truths(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    iqm, rival = (scipy.stats.trim_mean(pool, 0.25, axis=None) for pool in (first, second))
    wins = scipy.stats.mannwhitneyu(first, second, axis=1, method="asymptotic").statistic
    return {
        "mean": first.mean(),
        "median": np.median(first.mean(axis=1)),
        "iqm": iqm,
        "optimality_gap": 1 - np.minimum(first, 1).mean(),
        "improvement": wins.mean() / first.shape[1] ** 2,
        "difference": iqm - rival,
    }


def intervals(
    first: Sample, second: Sample, seed: int, kinds: Sequence[str] = INTERVALS
) -> Iterator[tuple[str, str, tuple[float, float]]]:
    methods = [Method(REPS, 0.95, interval, seed) for interval in kinds]
    found = estimate(first, list(STATISTICS), methods[0])
    difference = found["iqm"] - estimate(second, "iqm", methods[0], stream=1)["iqm"]
    for method in methods:
        for name, each in found.items():
            yield name, method.interval, interval_of(each, first, name, method)
        low, high = difference.bounds(method)
        yield "difference", method.interval, (low, high) if low < high else (np.nan, np.nan)
        chance = improvement_of({"a": first, "b": second}, "a", "b", method)
        yield "improvement", method.interval, (chance.low, chance.high)


def coverage(pools: np.ndarray, tasks: int, seeds: int, rounds: int) -> dict[tuple[str, str], float]:
    """The percentage of hits by statistic and interval. Each algorithm and task leads `rounds` trials."""
    generator = np.random.default_rng([tasks, seeds])
    hits: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for algo, lead in itertools.product(range(len(pools)), range(TASKS)):
        chosen = [lead, *generator.permutation(np.delete(np.arange(TASKS), lead))[: tasks - 1]]
        pair = pools[algo, chosen], pools[algo - 1, chosen]
        true = truths(*pair)
        for _ in range(rounds):
            first, second = (
                Sample.of((generator.choice(runs, seeds) for runs in pool), limits=NORMALIZED)
                for pool in pair
            )
            for name, interval, (low, high) in intervals(first, second, int(generator.integers(2**31))):
                if not np.isnan(low):  # Seeds that agree exactly get no interval.
                    hits[name, interval].append(low - 1e-12 <= true[name] <= high + 1e-12)
    return {key: 100 * float(np.mean(own)) for key, own in hits.items()}


def print_table(title: str, pools: np.ndarray, rounds: int) -> None:
    print(f"\n### {title}\n\n{len(pools) * TASKS * rounds:,} trials a cell.\n")
    print("| tasks | seeds | " + " | ".join(COLUMNS.values()) + " |\n" + "|--:" * (2 + len(COLUMNS)) + "|")
    for tasks, seeds in itertools.product((1, 5, 26), (3, 5, 10)):
        found = coverage(pools, tasks, seeds, rounds)
        cells = (f"{found[name, 'calibrated']:.1f} ({found[name, 'percentile']:.0f})" for name in COLUMNS)
        print(f"| {tasks} | {seeds} | " + " | ".join(cells) + " |", flush=True)


def print_widths(pools: np.ndarray) -> None:
    """What the room for unseen runs and for skew costs where scores are normal."""
    print("\n### Normal scores: the width over that of the stretched bootstrap alone\n")
    generator, method = np.random.default_rng(0), Method(REPS, 0.95, "calibrated", 0)
    for tasks, seeds in itertools.product((1, 2, 5), (3, 5, 10)):
        widths = defaultdict(list)
        for pool in list(pools) * 200:
            runs = pool[generator.choice(TASKS, (tasks, 1)), generator.integers(POOL, size=(tasks, seeds))]
            sample = Sample.of(runs, limits=NORMALIZED)
            for name, each in estimate(sample, ["mean", "iqm"], method).items():
                widths[name].append(np.ptp([interval_of(each, sample, name, method), each.bounds(method)], 1))
        ratios = (f"{name} ×{np.divide(*np.mean(own, axis=0)):.2f}" for name, own in widths.items())
        print(f"{tasks} tasks, {seeds} seeds:", *ratios)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        print_table("Atari 100k", atari(Path(folder)), rounds=16)
    for title, pools in synthetic(np.random.default_rng(0)):
        print_table(title, pools, rounds=6)
        if title == "Normal":
            print_widths(pools)
