"""Verdicts with a look after each seed from 3 to 20: `python -m benchmarks.coverage_looks [ATARI]`.

`compare(max_seeds=)` was adjusted on the normal and two-peaked scores. Power is measured at a difference
that one look at 20 seeds finds about 85% of the time. AdaStop gets the first of the same draws, as it is
slow; it compares means on one task, here in 5 looks of 4 seeds.
"""

import itertools
import sys
from dataclasses import replace

import numpy as np
from adastop import MultipleAgentsComparator

from benchmarks.populations import STATISTICS, Family, draw, families, print_heading, print_row
from rollbook.stats.comparisons import compare_samples
from rollbook.stats.estimators import estimate
from rollbook.stats.resampling import Method
from rollbook.stats.samples import Sample
from rollbook.stats.sequential import level_of_look, steadied

SEEDS, REPS = 20, 500
EQUAL_TRIALS, UNEQUAL_TRIALS, ADASTOP_TRIALS = 500, 150, 60
DESIGNS = (("mean", 1), ("iqm", 5))
# A difference of so many standard errors gives one look about 85% power.
ERRORS_APART = 3.15
_SCREEN_REPS = 40


def pair(family: Family, statistic: str, tasks: int, apart: bool, seed: int) -> np.ndarray:
    """[2, tasks, seeds]; if they are apart, the first is the better."""
    generator = np.random.default_rng([seed, tasks, apart])
    pool, gain = family.pool(generator, tasks), 0.0
    if apart:
        drawn = draw(generator, pool, 200, SEEDS)
        plain = STATISTICS[statistic](family.scores(drawn))
        gain = ERRORS_APART * np.sqrt(2) * plain.std()
        if family.binary:
            gains = np.linspace(0.01, 0.75, 38)
            gained = STATISTICS[statistic](family.scores(drawn, gains[:, None, None, None]))
            sizes = (gained.mean(axis=1) - plain.mean()) / np.sqrt(gained.var(axis=1) + plain.var())
            gain = np.interp(ERRORS_APART, sizes, gains)
    return family.scores(draw(generator, pool, 2, SEEDS), np.array([gain, 0])[:, None, None])


def verdicts(scores: np.ndarray, statistic: str, method: Method) -> tuple[bool, bool]:
    """Whether this look tells them apart, with no plan and with one."""
    samples = dict(zip("ab", map(Sample.of, scores), strict=True))
    a, b = (
        estimate(sample, statistic, method, stream=k)[statistic] for k, sample in enumerate(samples.values())
    )
    planned = replace(method, level=level_of_look(np.tile(samples["a"].sizes, 2), SEEDS, method.level))
    (low, high), (wide_low, wide_high) = (a - b).bounds(method), steadied(a - b).bounds(planned)
    if low == high != 0:  # Ranks decide where all seeds agree.
        plain, planned_one = (
            compare_samples(samples, [("a", "b")], statistic, 1.0, None, method, plan, {})[0]
            for plan in (None, SEEDS)
        )
        return plain.better is not None, planned_one.better is not None
    return not low <= 0 <= high, not wide_low <= 0 <= wide_high


def worth_a_look(scores: np.ndarray, statistic: str, seeds: int) -> np.ndarray:
    """For [trials, 2, tasks, seeds]. Where a sixth of some resamples differ in sign, there is no verdict."""
    picks = np.random.default_rng(seeds).integers(seeds, size=(_SCREEN_REPS, *scores.shape[1:3], seeds))
    gaps = np.array(
        [np.diff(STATISTICS[statistic](np.take_along_axis(scores, one[None], 3))) for one in picks]
    )
    return np.maximum((gaps > 0).mean(axis=0), (gaps < 0).mean(axis=0))[:, 0] > 0.85


def study(family: Family, statistic: str, tasks: int, apart: bool, trials: int) -> np.ndarray:
    """For each trial: the planned verdict, its seeds, one look at the end, and any look with no plan."""
    scores = np.array([pair(family, statistic, tasks, apart, seed) for seed in range(trials)])
    told, at_end, peeked = np.zeros((3, trials), dtype=bool)
    used = np.full(trials, SEEDS)
    for seeds in range(3, SEEDS + 1):
        for trial in np.flatnonzero(worth_a_look(scores, statistic, seeds) & (~told | (seeds == SEEDS))):
            method = Method(REPS, 0.95, "calibrated", int(trial))
            plain, planned = verdicts(scores[trial, ..., :seeds], statistic, method)
            at_end[trial], peeked[trial] = plain and seeds == SEEDS, peeked[trial] or plain
            if planned and not told[trial]:
                told[trial], used[trial] = True, seeds
    return np.column_stack([told, used, at_end, peeked])


def adastop(scores: np.ndarray, seed: int) -> tuple[bool, int]:
    comparator = MultipleAgentsComparator(n=4, K=SEEDS // 4, B=1_000, alpha=0.05, seed=seed)
    for seeds in range(4, SEEDS + 1, 4):
        comparator.partial_compare({"a": scores[0, 0, :seeds], "b": scores[1, 0, :seeds]}, verbose=False)
        if comparator.is_finished:
            break
    return any(decision in ("larger", "smaller") for decision in comparator.decisions.values()), seeds


if __name__ == "__main__":
    title = f"In %, of {EQUAL_TRIALS:,} trials of equal algorithms and {UNEQUAL_TRIALS} of unequal ones"
    print_heading(title, "scores", "statistic", "tasks", "false (no plan)", "power (one look)", "seeds")
    beside = []
    for family, (statistic, tasks) in itertools.product(families(sys.argv[1:]), DESIGNS):
        equal = study(family, statistic, tasks, False, EQUAL_TRIALS)
        unequal = study(family, statistic, tasks, True, UNEQUAL_TRIALS)
        (false, _, _, peeked), (power, used, once, _) = equal.mean(axis=0), unequal.mean(axis=0)
        cells = (
            f"{100 * false:.1f} ({100 * peeked:.0f})",
            f"{100 * power:.0f} ({100 * once:.0f})",
            f"{used:.1f}",
        )
        print_row(family.name, statistic, tasks, *cells)
        if statistic == "mean":
            beside.append((family, [each[:ADASTOP_TRIALS].mean(axis=0) for each in (equal, unequal)]))
    title = f"The mean of one task, with AdaStop in brackets; {ADASTOP_TRIALS} trials"
    print_heading(title, "scores", "false", "power", "seeds")
    for family, ours in beside:
        theirs = [
            np.mean(
                [adastop(pair(family, "mean", 1, apart, seed), seed) for seed in range(ADASTOP_TRIALS)], 0
            )
            for apart in (False, True)
        ]
        rates = (f"{100 * ours[apart][0]:.1f} ({100 * theirs[apart][0]:.1f})" for apart in (0, 1))
        print_row(family.name, *rates, f"{ours[1][1]:.1f} ({theirs[1][1]:.1f})")
