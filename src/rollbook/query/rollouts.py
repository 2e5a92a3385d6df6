"""A run's rollouts as arrays, whose texts are read only for the rows that ask for them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np

from rollbook.core.columns import stack_columns
from rollbook.core.model import EpisodeSeries, Source
from rollbook.core.rollouts import AT, FILE, GROUP, HASHED, ID, PROMPT_ID, id_code

# The columns that can say whether a rollout is correct, the surest first.
SUCCESS_COLUMNS = ("success", "correct", "acc", "rewards/accuracy_reward", "return")
_SEARCH_ROWS = 2048


def values_of(source: Source, codes: dict[str, np.ndarray], name: str) -> np.ndarray:
    """The ids or texts of this name, as objects. A rollout without a group is in that of its prompt."""
    values = np.full(len(codes[PROMPT_ID]), None, object)
    for column in [PROMPT_ID] * (name == "group") + [name + ID, name + AT]:
        if column in codes:
            known = ~np.isnan(codes[column])
            values[known] = source.rollout_values(column, codes[column][known], codes[FILE][known])
    return values


def names_in(codes: Collection[str], suffix: str) -> list[str]:
    return [column.removesuffix(suffix) for column in codes if column.endswith(suffix)]


def is_prompt(codes: np.ndarray, prompt_id: int | str) -> np.ndarray:
    """An id may be given as it is shown, and a number as text, as a frame with mixed ids has it."""
    text = str(prompt_id)
    wanted = [id_code(text)]
    if text.removeprefix("-").isdecimal() and abs(int(text)) < HASHED:
        wanted.append(int(text))
    elif len(text) == 14 and text[0] == "#" and set(text[1:]) <= set("0123456789abcdef"):
        wanted.append(HASHED + int(text[1:], 16))
    return np.isin(codes, wanted)


def as_text(value: object) -> str | None:
    """A chat as JSON."""
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


@dataclass(frozen=True)
class Rollouts:
    """Those in view of one split, clock and seed, in the order of their steps."""

    source: Source
    split: str
    clock: str
    seed_index: int
    step: np.ndarray
    time: np.ndarray
    columns: dict[str, np.ndarray]  # "return", "length" where it is known, and the extras that are numbers.
    codes: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.step)

    @property
    def nbytes(self) -> int:
        return 8 * len(self) * (3 + len(self.columns) + len(self.codes))

    @property
    def prompt_codes(self) -> np.ndarray:
        """Equal for one prompt in every run, and NaN where the prompt is unknown."""
        return self.codes[PROMPT_ID]

    @property
    def text_names(self) -> list[str]:
        """Such as "prompt" and "completion"."""
        return names_in(self.codes, AT)

    def take(self, rows: np.ndarray | slice) -> Rollouts:
        columns, codes = ({name: own[rows] for name, own in of.items()} for of in (self.columns, self.codes))
        return replace(self, step=self.step[rows], time=self.time[rows], columns=columns, codes=codes)

    def at_step(self, step: int) -> Rollouts:
        return self.take(slice(self.step.searchsorted(step), self.step.searchsorted(step, "right")))

    def of_prompt(self, prompt_id: int | str) -> Rollouts:
        return self.take(np.flatnonzero(is_prompt(self.prompt_codes, prompt_id)))

    def values(self, name: str) -> np.ndarray:
        """For "prompt_id", "group", "prompt", "completion" or a text extra."""
        return values_of(self.source, self.codes, name)

    def search(self, text: str) -> Iterator[int]:
        """The rows that have this in a text, whatever its case. It reads only as far as it is asked to."""
        wanted = text.casefold()
        for first in range(0, len(self), _SEARCH_ROWS):
            rows = self.take(slice(first, first + _SEARCH_ROWS))
            for row, texts in enumerate(zip(*map(rows.values, self.text_names), strict=True), first):
                if any(wanted in part.casefold() for part in _strings(list(texts))):
                    yield row

    def groups(self) -> np.ndarray:
        """The number of each rollout's group, from 0 in the order of the steps, or -1 if it is in none."""
        return self._groups

    @cached_property
    def _groups(self) -> np.ndarray:
        return _numbered(
            self.step, [self.codes[column] for column in (PROMPT_ID, GROUP) if column in self.codes]
        )

    def prompts(self) -> np.ndarray:
        """As `groups`, for the samples of one prompt at one step. A group stands in for an unknown prompt."""
        if GROUP not in self.codes:
            return self.groups()
        stand_ins = np.where(np.isnan(self.prompt_codes), self.codes[GROUP], np.nan)
        return _numbered(self.step, [self.prompt_codes, stand_ins])

    def advantages(self) -> np.ndarray:
        """Each return less the mean of its group, with no scaling."""
        groups, returns = self.groups() + 1, self.columns["return"]
        counted = (groups > 0) & np.isfinite(returns)
        with np.errstate(invalid="ignore"):
            means = np.bincount(groups, np.where(counted, returns, 0)) / np.bincount(groups, counted)
        return returns - means[groups]

    def successes(self) -> np.ndarray | None:
        """1, 0 or NaN for each rollout, or `None` if no column has just two values for right and wrong."""
        column = next(self.columns[name] for name in SUCCESS_COLUMNS if name in self.columns)
        others = column[(column != 1) & ~np.isnan(column)]
        if (others == 0).all() or (others == -1).all():
            return np.where(np.isnan(column), np.nan, column == 1)
        return None


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _numbered(step: np.ndarray, ids: list[np.ndarray]) -> np.ndarray:
    """Rows of a group mostly lie together, so only the first of each such stretch is sorted."""

    def differs(keys: np.ndarray) -> np.ndarray:
        return np.append(np.ones(min(keys.shape[1], 1), bool), (keys[:, 1:] != keys[:, :-1]).any(axis=0))

    keys = np.array([step, *(np.nan_to_num(own, nan=-(2**60)).astype(np.int64) for own in ids)])
    known = ~np.isnan(ids).all(axis=0)
    begins = differs(keys := keys[:, known])
    order = np.lexsort((heads := keys[:, begins])[::-1])
    of_heads = np.empty(len(order), np.int64)
    of_heads[order] = np.cumsum(differs(heads[:, order])) - 1
    numbers = np.full(len(step), -1)
    numbers[known] = of_heads[np.cumsum(begins) - 1]
    return numbers


def read_rollouts(source: Source, split: str) -> list[Rollouts]:
    pieces: dict[tuple[str, int], list[EpisodeSeries]] = defaultdict(list)
    for stretch in source.episodes(split):
        if stretch.codes:
            pieces[stretch.clock, stretch.seed_index].append(stretch)
    joined = (_joined(source, own) for _, own in sorted(pieces.items()))
    return [rollouts for rollouts in joined if len(rollouts)]


def _joined(source: Source, own: list[EpisodeSeries]) -> Rollouts:
    step, time = np.concatenate([one.step for one in own]), np.concatenate([one.time for one in own])
    columns, codes = stack_columns([one.columns for one in own]), stack_columns([one.codes for one in own])
    rollouts = Rollouts(source, own[0].split, own[0].clock, own[0].seed_index, step, time, columns, codes)
    hidden = [np.zeros(len(one.step), bool) if one.superseded is None else one.superseded for one in own]
    # Plain episodes of the same split have no file.
    left_out = np.concatenate(hidden) | np.isnan(codes[FILE])
    if not left_out.any() and (np.diff(step) >= 0).all():
        return rollouts
    order = np.argsort(step, kind="stable")
    return rollouts.take(order[~left_out[order]])
