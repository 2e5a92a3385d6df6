"""A table of results, and its LaTeX and Markdown."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from rollbook.report.escaping import latex, markdown

# What fits the text block of LaTeX's article class at \footnotesize, in characters and in lines.
_PAGE_WIDTH, _PAGE_LINES = 78, 44
_WIDEST_NAME = 24
_POINTS_PER_CHARACTER = 4.4


class Interval(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan
    decimals: int | None = None

    def texts(self) -> list[str]:
        """The value, and its ends if it has any, to three figures or as many as tell them apart."""
        numbers = [self.value] if math.isnan(self.low) else [self.value, self.low, self.high]
        size, width = max(map(abs, numbers)), self.high - self.low
        if not math.isfinite(size) or size >= 1e9 or 0 < size < 1e-4:
            return [f"{number:.3g}" for number in numbers]
        decimals = 2 - math.floor(math.log10(size)) if size else 0
        if width > 1e-9 * size:
            decimals = max(decimals, min(decimals + 3, 1 - math.floor(math.log10(width))))
        decimals = max(decimals, 0) if self.decimals is None else self.decimals
        return [f"{round(number, decimals) + 0.0:.{decimals}f}" for number in numbers]

    def __str__(self) -> str:
        value, *ends = self.texts()
        return f"{value} [{ends[0]}, {ends[1]}]" if ends else value


Cell = str | int | Interval


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    keys: int = 1  # the leading columns that say what a row is about

    def is_numeric(self, column: int) -> bool:
        return any(not isinstance(row[column], str) for row in self.rows)

    def to_markdown(self) -> str:
        rule = ["--:" if self.is_numeric(column) else ":--" for column in range(len(self.header))]
        body = [[markdown(cell) if isinstance(cell, str) else str(cell) for cell in row] for row in self.rows]
        lines = (f"| {' | '.join(row)} |" for row in [list(map(markdown, self.header)), rule, *body])
        return "\n".join([*lines, "", markdown(self.caption), ""])

    def to_latex(self) -> str:
        """Floats that need only booktabs. A table too wide or long for a page is continued in another."""
        parts = [(columns, rows) for columns in self._column_groups() for rows in self._row_groups(columns)]
        captions = [rf"\caption{{{latex(self.caption)}}}\label{{tab:{self.name}}}"]
        captions += [rf"\caption{{Table~\ref{{tab:{self.name}}}, continued.}}"] * (len(parts) - 1)
        floats = (self._float(*part, caption) for part, caption in zip(parts, captions, strict=True))
        return "\n".join([r"% Needs \usepackage{booktabs}.", *floats])

    def _length(self, column: int) -> int:
        return max(len(str(row[column])) for row in [self.header, *self.rows])

    def _width(self, column: int) -> int:
        if self.is_numeric(column):
            numbers = max(len(str(row[column])) for row in self.rows)
            return max(numbers, min(len(self.header[column]), _WIDEST_NAME))
        return min(self._length(column), _WIDEST_NAME)

    def _column_groups(self) -> Iterator[list[int]]:
        group = list(range(self.keys))
        for column in range(self.keys, len(self.header)):
            if (
                len(group) > self.keys
                and sum(self._width(each) + 2 for each in [*group, column]) > _PAGE_WIDTH
            ):
                yield group
                group = list(range(self.keys))
            group.append(column)
        yield group

    def _row_groups(self, columns: list[int]) -> Iterator[list[list[Cell]]]:
        lines = max(math.ceil(self._length(column) / _WIDEST_NAME) for column in columns[: self.keys])
        pages = math.ceil(len(self.rows) * lines / _PAGE_LINES)
        size = math.ceil(len(self.rows) / pages)
        return (self.rows[start : start + size] for start in range(0, len(self.rows), size))

    def _float(self, columns: list[int], rows: list[list[Cell]], caption: str) -> str:
        def line(row: list[str] | list[Cell]) -> str:
            return " & ".join(self._latex_cell(row[column], column) for column in columns) + r" \\"

        alignment = "".join("r" if self.is_numeric(column) else "l" for column in columns)
        start = [r"\begin{table}[htbp]", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}", caption]
        start += [
            r"\smallskip",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            line(self.header),
            r"\midrule",
        ]
        return "\n".join([*start, *map(line, rows), r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])

    def _latex_cell(self, cell: Cell, column: int) -> str:
        if not isinstance(cell, str):
            return re.sub(r"(?<!e)-", "$-$", str(cell))
        if len(cell) <= self._width(column):
            return latex(cell)
        side = r"\raggedleft" if self.is_numeric(column) else r"\raggedright"
        points = self._width(column) * _POINTS_PER_CHARACTER
        return rf"\parbox[t]{{{points:.0f}pt}}{{{side} {latex(cell)}\strut}}"
