"""False verdicts and power over seeds and prompts: `python -m benchmarks.prompt_verdicts`."""

from typing import NamedTuple

import numpy as np
from scipy import special

from benchmarks.populations import print_heading, print_row
from rollbook.stats.prompts import Variances

TRIALS, _AT_ONCE = 10_000, 500
TESTS = ("paired over prompts", "over seeds", "both variances", "rollbook")


class Setting(NamedTuple):
    """The spreads are standard deviations of the log odds of success."""

    seed_spread: float
    prompt_spread: float  # How much the methods differ from prompt to prompt, with none better on average.
    seeds: tuple[int, int] = (3, 3)
    prompts: int = 200
    samples: int = 4
    second_varies: float = 1.0  # The second side's seeds have this times the spread.


SETTINGS = [
    *(Setting(seeds, prompts) for seeds in (0, 0.15, 0.3, 0.6) for prompts in (0, 0.5, 1)),
    Setting(0.3, 0.5, samples=1),
    Setting(0.3, 0.5, prompts=30),
    *(Setting(0.3, 0.5, seeds) for seeds in ((2, 2), (2, 5), (5, 5))),
    Setting(0.3, 0.5, second_varies=0.25),
    Setting(0, 0.5, (1, 1)),
]


def draw(generator: np.random.Generator, setting: Setting, trials: int, gain: float) -> list[np.ndarray]:
    """Each side's success rates, as [trials, seeds, prompts]. By symmetry both are 1/2 without a gain."""
    difficulty, sides = generator.normal(0, 1.5, (trials, 1, setting.prompts)), []
    for seeds, varies, own in zip(setting.seeds, (1, setting.second_varies), (gain, 0), strict=True):
        odds = difficulty + own + generator.normal(0, setting.prompt_spread, difficulty.shape)
        odds = odds + generator.normal(0, setting.seed_spread * varies, (trials, seeds, 1))
        uniform = generator.random((setting.samples, *odds.shape), np.float32)
        sides.append((uniform < special.expit(odds)).mean(axis=0))
    return sides


def margins(sides: list[np.ndarray]) -> np.ndarray:
    """The half-width of the 95% interval of each of the `TESTS`, from the analysis of variance."""
    (trials, _, prompts), several = sides[0].shape, [side for side in sides if side.shape[1] > 1]
    seeds = np.array([side.shape[1] for side in several])
    of_seeds = np.reshape([side.mean(axis=2).var(axis=1, ddof=1) for side in several], (-1, trials)).T / seeds
    of_prompts = (sides[0].mean(axis=1) - sides[1].mean(axis=1)).var(axis=1, ddof=1) / prompts
    noise = np.zeros(trials)
    for side, count in zip(several, seeds, strict=True):
        centred = side - side.mean(axis=2, keepdims=True)
        noise += centred.var(axis=1, ddof=1).sum(axis=1) / (prompts - 1) / count / prompts
    total, doubt = of_seeds.sum(axis=1), (of_seeds**2 / (seeds - 1)).sum(axis=1)
    both = total + of_prompts
    with np.errstate(invalid="ignore"):
        tests = [
            (of_prompts**0.5, prompts - 1),
            (total**0.5, total**2 / doubt),
            (both**0.5, both**2 / (doubt + of_prompts**2 / (prompts - 1))),
            Variances(of_seeds, seeds, of_prompts[:, None], np.array([prompts]), noise).error(),
        ]
    return np.array([error * special.stdtrit(freedom, 0.975) for error, freedom in tests])


def verdicts(setting: Setting, gain: float, trials: int = TRIALS) -> np.ndarray:
    """For each of the `TESTS`, the percentage of trials with a verdict. With a gain, only the right one."""
    generator, found = np.random.default_rng(0), []
    for _ in range(trials // _AT_ONCE):
        first, second = sides = draw(generator, setting, _AT_ONCE, gain)
        gap = first.mean(axis=(1, 2)) - second.mean(axis=(1, 2))
        found.append((gap if gain else abs(gap)) > margins(sides))
    return 100 * np.concatenate(found, axis=1).mean(axis=1)


if __name__ == "__main__":
    title = f"False verdicts / power, in % of {TRIALS:,} trials"
    print_heading(title, "seeds × prompts × samples", "seed spread", "prompt spread", *TESTS)
    for one in SETTINGS:
        rates = zip(verdicts(one, 0), verdicts(one, 0.3 + 1.5 * one.seed_spread), strict=True)
        print_row(
            f"{one.seeds[0]} and {one.seeds[1]} × {one.prompts} × {one.samples}",
            " and ".join(dict.fromkeys(f"{one.seed_spread * own:g}" for own in (1, one.second_varies))),
            f"{one.prompt_spread:g}",
            *(f"{false:.1f} / {power:.1f}" for false, power in rates),
        )
