"""A table of results, and how its numbers are rounded."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from rollbook.report.escaping import markdown

_SCREEN_COLUMNS = 5


class Interval(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan
    decimals: int | None = None

    def _numbers(self) -> list[float]:
        return [self.value] if math.isnan(self.low) else [self.value, self.low, self.high]

    def own_decimals(self) -> int:
        """Enough for three figures, and to tell the ends apart."""
        size, width = max(map(abs, self._numbers())), self.high - self.low
        if not 0 < size < math.inf:
            return 0
        decimals = 2 - math.floor(math.log10(size))
        if width > 1e-9 * size:
            decimals = max(decimals, min(decimals + 3, 1 - math.floor(math.log10(width))))
        return max(decimals, 0)

    def texts(self) -> list[str]:
        """The value, and its ends if it has any."""
        decimals = self.own_decimals() if self.decimals is None else self.decimals
        if decimals > 6 or max(map(abs, self._numbers())) >= 1e9:
            return [f"{number:.3g}" for number in self._numbers()]
        return [f"{round(number, decimals) + 0.0:.{decimals}f}" for number in self._numbers()]

    def __str__(self) -> str:
        value, *ends = self.texts()
        return f"{value} [{ends[0]}, {ends[1]}]" if ends else value


Cell = str | int | Interval


def shared_decimals(intervals: Iterable[Interval]) -> int:
    """Numbers that are read against each other get the same decimals: those that most of them need."""
    return statistics.median_high([each.own_decimals() for each in intervals if each.value] or [0])


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    keys: int = 1  # the leading columns that say what a row is about

    def is_numeric(self, column: int) -> bool:
        return any(not isinstance(row[column], str) for row in self.rows)

    def screenfuls(self) -> list[list[int]]:
        """The columns, in groups that fit a web page. Each group repeats the keys."""
        rest = list(range(self.keys, len(self.header)))
        size = math.ceil(len(rest) / math.ceil(len(rest) / _SCREEN_COLUMNS))
        return [[*range(self.keys), *rest[start : start + size]] for start in range(0, len(rest), size)]

    def to_markdown(self) -> str:
        rule = ["--:" if self.is_numeric(column) else ":--" for column in range(len(self.header))]
        body = [[markdown(cell) if isinstance(cell, str) else str(cell) for cell in row] for row in self.rows]
        lines = (f"| {' | '.join(row)} |" for row in [list(map(markdown, self.header)), rule, *body])
        return "\n".join([*lines, "", markdown(self.caption), ""])
