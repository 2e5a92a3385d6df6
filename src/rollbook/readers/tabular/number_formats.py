"""Numbers as spreadsheets write them: decimal commas and thousands separators."""

from __future__ import annotations

import re
from collections.abc import Sequence

_SPACES = "\u00a0\u202f'’"
_NUMERIC = re.compile(rf"\s*[-+]?\d[\d., {_SPACES}]*(?:[eE][-+]?\d+)?\s*")


def _spelling(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} {_SPACES}]\d{{3}})+"
    return re.compile(rf"[-+]?(?:{grouped}|\d+)(?:[{decimal}]\d+)?(?:[eE][-+]?\d+)?")


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("", "", f", {_SPACES}"),
    ",": str.maketrans(",", ".", f". {_SPACES}"),
}
# How a number with a comma or a thousands space starts.
MARKED = rf"\s*[-+]?\d[\d.]*(?:[,{_SPACES}]\d| \d\d\d)"
_MARKED_CELL = re.compile("\0" + MARKED)


class Marks:
    """Rewrites the numbers of one file in plain form. Clear cells, first of the same column, decide 1,234."""

    def __init__(self, delimiter: str) -> None:
        self._seen: set[str] = set()
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        self._usual = {","} if delimiter == ";" else set()

    def plain(self, columns: list[Sequence[str]]) -> list[Sequence[str]]:
        if not self._seen and not any(map(_has_marks, columns)):
            return columns
        readings = {cell: _readings(cell) for cell in set().union(*columns) if _NUMERIC.fullmatch(cell)}
        clear = {cell: next(iter(found)) for cell, found in readings.items() if len(found) == 1}
        self._seen.update(clear.values())
        result: list[Sequence[str]] = []
        for cells in columns:
            distinct = {cell for cell in cells if readings.get(cell)}
            # A column of layer sizes such as "64,64" says nothing about the columns beside it.
            own = {clear[cell] for cell in distinct if cell in clear}
            plain = {cell: self._choose(cell, readings[cell], own) for cell in distinct}
            result.append([plain.get(cell, cell) for cell in cells])
        return result

    def _choose(self, cell: str, readings: dict[str, str], own: set[str]) -> str:
        marks = own or self._seen or self._usual or (set() if "," in cell else {"."})
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        # The question mark keeps an ambiguous 1.234 from being taken for a number.
        return readings[next(iter(marks))] if len(marks) == 1 else f"{cell.strip()}?"


def _has_marks(cells: Sequence[str]) -> bool:
    joined = "\0" + "\0".join(cells)
    return any(mark in joined for mark in f", {_SPACES}") and bool(_MARKED_CELL.search(joined))


def _readings(cell: str) -> dict[str, str]:
    """The plain form of a cell under each decimal mark that fits it."""
    cell = cell.strip()
    return {
        mark: cell.translate(_TO_PLAIN[mark]) for mark, form in _SPELLINGS.items() if form.fullmatch(cell)
    }
