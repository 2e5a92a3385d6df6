"""Each prompt's success along training. No text is read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rollbook.query.rollouts import Rollouts

FATES = ("never solved", "forgotten", "mixed", "learnt", "always solved")
# A prompt is learnt or forgotten when its success changes by this much between quarters of its visits.
_CHANGE = 0.5


@dataclass(frozen=True, eq=False)
class PromptMap:
    """A row for each prompt. A value is the mean over seeds, and NaN where the prompt was not sampled."""

    parts: Sequence[Rollouts]
    is_success: bool  # Otherwise the values are returns, and the highest of all stands for "solved".
    codes: np.ndarray
    steps: np.ndarray  # The first step of each column.
    last_steps: np.ndarray
    values: np.ndarray
    samples: np.ndarray
    first: np.ndarray  # The mean over the first quarter of the steps at which the prompt was sampled.
    last: np.ndarray
    fates: np.ndarray

    @cached_property
    def order(self) -> np.ndarray:
        """The rows by fate, and then by their mean value."""
        places = sum(place * (self.fates == fate) for place, fate in enumerate(FATES))
        return np.lexsort((np.nanmean(self.values, axis=1), places)) if len(self.codes) else np.arange(0)

    def ids(self, rows: np.ndarray | slice) -> list[int | str]:
        wanted, found = self.codes[rows], dict[float, int | str]()
        for part in self.parts:
            places = np.flatnonzero(np.isin(part.prompt_codes, np.setdiff1d(wanted, list(found))))
            codes, firsts = np.unique(part.prompt_codes[places], return_index=True)
            found.update(zip(codes, part.take(places[firsts]).values("prompt_id"), strict=True))
        return [found[code] for code in wanted]


def prompt_map(parts: Sequence[Rollouts], most_steps: int | None = None) -> PromptMap:
    """`parts` are seeds on one split and clock. Neighbouring steps merge into `most_steps` columns."""
    successes = [own for part in parts if (own := part.successes()) is not None]
    is_success = len(successes) == len(parts)
    outcomes = successes if is_success else [part.columns["return"] for part in parts]
    code, step, value, count = map(np.concatenate, zip(*map(visits_of, parts, outcomes), strict=True))
    (codes, row), (steps, place) = np.unique(code, return_inverse=True), np.unique(step, return_inverse=True)
    width = min(len(steps), most_steps or len(steps))
    columns = np.arange(len(steps)) * width // max(len(steps), 1)

    def totals(column: np.ndarray, width: int, weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(row * width + column, weights, len(codes) * width).reshape(len(codes), width)

    # The rank of each visit's step among those of its prompt gives the quarter.
    cells, cell = np.unique(row * len(steps) + place, return_inverse=True)
    visits = np.bincount(cells // max(len(steps), 1))
    rank = cell - (np.cumsum(visits) - visits)[row]
    quarter = rank * 3 // np.maximum(visits - 1, 1)[row]
    quarter = np.where(visits[row] < 4, quarter, rank * 4 // visits[row])
    with np.errstate(invalid="ignore"):
        values = totals(columns[place], width, value) / totals(columns[place], width, None)
        quarters = totals(quarter, 4, value) / totals(quarter, 4, None)
    first, last = quarters[:, 0], np.where(visits > 1, quarters[:, 3], quarters[:, 0])
    low, high = (0, 1) if is_success or not len(value) else (value.min(), value.max())
    change, best = _CHANGE * (high - low) or np.inf, np.fmax.reduce(quarters, axis=1)
    conditions = {
        "never solved": (best <= low) & (low < high),
        "always solved": (np.fmin.reduce(quarters, axis=1) >= high) & (low < high),
        "learnt": last - first >= change,
        "forgotten": best - last >= change,
    }
    return PromptMap(
        parts,
        is_success,
        codes,
        steps[np.searchsorted(columns, np.arange(width))],
        steps[np.searchsorted(columns, np.arange(width), "right") - 1],
        values,
        totals(columns[place], width, count).astype(np.int64),
        first,
        last,
        np.select(list(conditions.values()), list(conditions), "mixed"),
    )


def visits_of(part: Rollouts, outcomes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Returns the code, step, mean outcome and number of samples of each prompt at each step."""
    rows = np.flatnonzero(np.isfinite(outcomes) & ~np.isnan(part.prompt_codes))
    _, firsts, visit, counts = np.unique(part.prompts()[rows], True, True, True)
    means = np.bincount(visit, outcomes[rows]) / counts
    return part.prompt_codes[rows[firsts]], part.step[rows[firsts]], means, counts
