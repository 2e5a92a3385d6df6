"""Coverage on a real agent's scores, which no constant was chosen on: `python -m benchmarks.coverage_agent`.

The tabular agent of examples/sweep runs 200 seeds of each setting of its grid. A trial takes a few of those
seeds, the same for all settings, and the truth is the statistic of all the 200.
Scores are known to lie from 0 to 1.
"""

import itertools

import numpy as np

from benchmarks.populations import STATISTICS, print_heading, print_row
from examples.sweep import agent
from rollbook.stats.limits import UNIT
from rollbook.stats.resampling import Method
from rollbook.stats.samples import Sample
from rollbook.stats.tuning.selection import Selection, Winner
from rollbook.stats.tuning.settings import Criterion, Standings

GRID = list(itertools.product((0.03, 0.1, 0.5), (0.3, 0.6, 0.9)))
SEEDS, TRIALS, REPS = 200, 300, 500


def final_scores() -> np.ndarray:
    """[settings, envs, seeds]"""
    runs = itertools.product(GRID, agent.LENGTHS, range(SEEDS))
    scores = [list(agent.train(env, seed, *setting))[-1][1] for setting, env, seed in runs]
    return np.reshape(scores, (len(GRID), -1, SEEDS))


def trial(pool: np.ndarray, statistic: str, seeds: int, seed: int) -> list[bool]:
    """Whether the calibrated, percentile, corrected and naive intervals hold their truth."""
    scores = pool[..., np.random.default_rng([seed, seeds]).choice(SEEDS, seeds)]
    truths, method = STATISTICS[statistic](pool), Method(REPS, 0.95, "calibrated", seed)
    criterion, one = Criterion(statistic, method), seed % len(GRID)
    winner = Winner.of(Standings.of(dict(enumerate(map(Sample.of, scores))), criterion))
    sample, held_out = (Sample.of(own, limits=UNIT) for own in (scores[one], winner.held_out()))
    plain, best = criterion.estimate(sample), winner.standings.configs[0]
    corrected = Selection([winner]).correct(criterion.estimate(held_out), statistic, 1.0, method)
    intervals = (
        (one, criterion.interval(plain, sample)),
        (one, plain.bounds(Method(REPS, 0.95, "percentile", seed))),
        (best, criterion.interval(corrected, held_out)),
        (best, criterion.estimate(winner.sample).bounds(method)),
    )
    return [low - 1e-12 <= truths[setting] <= high + 1e-12 for setting, (low, high) in intervals]


if __name__ == "__main__":
    pool = final_scores()
    title = f"Q-learning on {len(agent.LENGTHS)} corridors, in % of {TRIALS} trials"
    print_heading(title, "statistic", "seeds", "any setting (percentile)", f"best of {len(GRID)} (naive)")
    for statistic, seeds in itertools.product(STATISTICS, (3, 5)):
        held = 100 * np.mean([trial(pool, statistic, seeds, seed) for seed in range(TRIALS)], axis=0)
        print_row(statistic, seeds, "{:.0f} ({:.0f})".format(*held[:2]), "{:.0f} ({:.0f})".format(*held[2:]))
