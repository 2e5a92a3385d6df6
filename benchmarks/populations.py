"""Families of scores for the studies of tuning, of repeated looks and of runs that train many tasks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.coverage import POOL, atari
from rollbook.stats.limits import NORMALIZED, UNIT, Limits


def _iqm(scores: np.ndarray) -> np.ndarray:
    ordered = np.sort(scores.reshape(*scores.shape[:-2], -1))
    runs = ordered.shape[-1]
    return ordered[..., runs // 4 : runs - runs // 4].mean(axis=-1)


STATISTICS = {
    "mean": lambda scores: scores.mean(axis=(-2, -1)),
    "iqm": _iqm,
}


@dataclass(frozen=True)
class Family:
    name: str
    # From a generator and a number of tasks, a pool of [tasks, runs].
    pool: Callable[[np.random.Generator, int], np.ndarray]
    binary: bool = False

    @property
    def limits(self) -> Limits:
        return UNIT if self.binary else NORMALIZED

    def scores(self, drawn: np.ndarray, gain: np.ndarray | float = 0.0) -> np.ndarray:
        """Of an algorithm that is better by `gain`. With 0/1 scores it is the success rate that gains."""
        return (drawn + gain > 0) * 1.0 if self.binary else drawn + gain


def draw(generator: np.random.Generator, pool: np.ndarray, copies: int, seeds: int) -> np.ndarray:
    """[copies, tasks, seeds], with replacement."""
    tasks, runs = pool.shape
    return pool[np.arange(tasks)[:, None], generator.integers(runs, size=(copies, tasks, seeds))]


def families(atari_folders: Iterable[str]) -> list[Family]:
    def per_task(generator: np.random.Generator, tasks: int, low: float, high: float) -> np.ndarray:
        return generator.uniform(low, high, (tasks, 1))

    def normal(generator: np.random.Generator, tasks: int) -> np.ndarray:
        noise = generator.normal(size=(tasks, POOL))
        return per_task(generator, tasks, 0.3, 0.8) + per_task(generator, tasks, 0.1, 0.3) * noise

    def skewed(generator: np.random.Generator, tasks: int) -> np.ndarray:
        return per_task(generator, tasks, 0.2, 0.6) + 0.2 * generator.lognormal(0, 0.75, (tasks, POOL))

    def two_peaked(generator: np.random.Generator, tasks: int) -> np.ndarray:
        learns = generator.random((tasks, POOL)) < per_task(generator, tasks, 0.5, 0.7)
        return learns + generator.normal(0, 0.1, (tasks, POOL))

    def successes(generator: np.random.Generator, tasks: int) -> np.ndarray:
        return per_task(generator, tasks, 0.25, 0.45) - generator.random((tasks, POOL))

    def games(pools: np.ndarray) -> Family:
        return Family(
            "Atari", lambda generator, tasks: generator.permutation(generator.choice(pools))[:tasks]
        )

    return [
        Family("Normal", normal),
        Family("Skewed", skewed),
        Family("Two-peaked", two_peaked),
        Family("0/1", successes, binary=True),
        *(games(atari(Path(folder))) for folder in atari_folders),
    ]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")
