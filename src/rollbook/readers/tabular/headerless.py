"""Names for the columns of a table that has no header."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rollbook.readers.tabular.cells import is_number, numbers

UNNAMED = re.compile(r"column\d+")
_QUALIFIER = r"(?:eval(?:uation)?|test|train(?:ing)?|episod(?:e|ic)|ep|avg|average|mean|total|actor|critic)"
_QUANTITY = (
    r"(?:returns?|rewards?|scores?|loss(?:es)?|success(?:es)?(?:_rates?)?|win_rates?|lengths?|costs?|entropy|"
    r"(?:time)?steps|times?|stds?)"
)
METRIC_IN_NAME = re.compile(
    rf"(?<![a-z])(?:{_QUALIFIER}[_-]?)*{_QUANTITY}(?:[_-](?:mean|std|history|list))?(?![a-z])", re.IGNORECASE
)


def made_up_header(path: Path, lines: Sequence[str]) -> tuple[str, list[str]] | None:
    """Returns the delimiter and the names, if the first line is already a row of numbers."""
    delimiter = next((mark for mark in ";\t," if mark in lines[0]), " ")
    first, *rest = csv.reader(map(str.strip, lines), delimiter=delimiter, skipinitialspace=True)
    if len(first) < 2 or not all(is_number(cell.replace(",", ".")) for cell in first):
        return None
    names = [f"column{number}" for number in range(1, len(first) + 1)]
    columns = list(zip(first, *(row for row in rest if len(row) == len(first)), strict=True))
    if all(map(is_counting, columns[:-1])):
        metric = METRIC_IN_NAME.search(path.stem)
        names[-1] = metric[0] if metric else "value"
    return delimiter, names


def is_counting(cells: Any) -> bool:
    values, present, _ = numbers(cells)
    changes = np.diff(values[present])
    return bool((changes > 0).sum() > 2 * (changes <= 0).sum() and not (values[present] % 1).any())
