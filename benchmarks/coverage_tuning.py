"""How well `stats.tuned` finds a chosen setting's true score: `python -m benchmarks.coverage_tuning [ATARI]`.

Settings are all equal, or their true scores are spread with a deviation of 1 or 10 standard errors. The
constants of the correction were chosen on normal, skewed and two-peaked scores, and one rule was added
for 0/1 scores. Atari played no part.
"""

import itertools
import sys

import numpy as np

from benchmarks.populations import STATISTICS, Family, draw, families, print_heading, print_row
from rollbook.stats.comparisons import compare_samples
from rollbook.stats.resampling import Method
from rollbook.stats.samples import Sample
from rollbook.stats.tuning.selection import Selection, Winner
from rollbook.stats.tuning.settings import Criterion, Standings

TRIALS, DUELS, REPS = 200, 30, 200
DESIGNS = ((24, 1, 5), (24, 4, 3))  # settings, tasks, seeds
SPREADS = {"equal": 0, "close": 1, "far apart": 10}


def trial(
    family: Family, statistic: str, design: tuple[int, int, int], spread: int, seed: int
) -> list[float]:
    """Whether the corrected and the naive interval hold the truth, their biases, and their widths."""
    settings, tasks, seeds = design
    generator, of = np.random.default_rng([seed, spread, *design]), STATISTICS[statistic]
    pool = family.pool(generator, tasks)
    error = of(family.scores(draw(generator, pool, 200, seeds))).std()
    gains = generator.normal(0, spread * error, (settings, 1, 1))
    # The best is the pool's own, so that success rates stay off their ceiling.
    gains -= gains.max()
    scores = family.scores(draw(generator, pool, settings, seeds), gains)
    criterion = Criterion(statistic, Method(REPS, 0.95, "calibrated", seed))
    winner = Winner.of(Standings.of(dict(enumerate(map(Sample.of, scores))), criterion))
    truth = of(family.scores(pool, gains[winner.standings.configs[0]]))
    held_out = Sample.of(winner.held_out(), limits=family.limits)
    corrected = Selection([winner]).correct(criterion.estimate(held_out), statistic, 1.0, criterion.method)
    naive = criterion.estimate(winner.sample)
    results = []
    for found, (low, high) in (
        (corrected, criterion.interval(corrected, held_out)),
        (naive, naive.bounds(criterion.method)),
    ):
        results += [100 * (low - 1e-12 <= truth <= high + 1e-12), found.value - truth, high - low]
    return [*results, error]


def cell(family: Family, statistic: str, design: tuple[int, int, int], spread: int) -> str:
    trials = np.array([trial(family, statistic, design, spread, seed) for seed in range(TRIALS)])
    # Atari's games differ a hundredfold in spread, so each trial is measured in its own standard errors.
    usable = trials[trials[:, -1] > 0]
    _, bias, width, _, naive_bias, naive_width, _ = np.nanmean(usable / usable[:, -1:], axis=0)
    held, naive_held = trials[:, [0, 3]].mean(axis=0)
    return f"{held:.0f} ({naive_held:.0f}), {bias:+.1f} ({naive_bias:+.1f}), {width / naive_width:.1f}"


def duel(family: Family, tasks: int, per_env: bool, seed: int) -> list[bool]:
    """Whether an equal method with 50 settings is called better, would be uncorrected, and is covered."""
    generator = np.random.default_rng([seed, tasks])
    pool = family.pool(generator, tasks)
    scores = family.scores(draw(generator, pool, 51, 5))
    criterion = Criterion("iqm", Method(REPS, 0.95, "calibrated", seed))
    searches = np.split(scores[1:], tasks if per_env else 1, axis=1)
    winners = [Winner.of(Standings.of(dict(enumerate(map(Sample.of, own))), criterion)) for own in searches]
    held_out = Sample.of(task for winner in winners for task in winner.held_out())
    chosen = Sample.of(task for winner in winners for task in winner.sample.as_given)
    verdicts = []
    for sample, selections in ((held_out, {"tuned": Selection(winners)}), (chosen, {})):
        samples = {"tuned": sample, "plain": Sample.of(scores[0])}
        found = compare_samples(
            samples, [("tuned", "plain")], "iqm", 1.0, None, criterion.method, None, selections
        )
        verdicts.append(found[0].better == "tuned")
    corrected = Selection(winners).correct(criterion.estimate(held_out), "iqm", 1.0, criterion.method)
    low, high = corrected.bounds(criterion.method)
    return [*verdicts, low <= STATISTICS["iqm"](family.scores(pool)) <= high]


def print_coverage(every: list[Family]) -> None:
    title = (
        f"Coverage in %, bias in standard errors (naive in brackets), width over the naive; {TRIALS} trials"
    )
    print_heading(title, "scores", "statistic", "settings × tasks × seeds", *SPREADS)
    for family, statistic, design in itertools.product(every, STATISTICS, DESIGNS):
        cells = (cell(family, statistic, design, spread) for spread in SPREADS.values())
        print_row(family.name, statistic, " × ".join(map(str, design)), *cells)


def print_duels(every: list[Family]) -> None:
    title = f"50 settings against 1 of an equal method, by the IQM of 5 seeds, in %; {DUELS} trials a family"
    print_heading(title, "chosen", "called better", "uncorrected", "covered")
    for chosen, tasks in (("once, on 1 task", 1), ("for each of 3 tasks", 3)):
        trials = [duel(family, tasks, tasks > 1, seed) for family in every for seed in range(DUELS)]
        print_row(chosen, *(100 * np.mean(trials, axis=0)).round(1))


if __name__ == "__main__":
    print_coverage(families(sys.argv[1:]))
    print_duels(families(sys.argv[1:]))
