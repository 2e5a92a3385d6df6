"""Keeps users' text as text, and words lists for messages."""

import difflib
import re
from collections.abc import Iterable, Sequence

# Also one behind apostrophes of its own, so that adding one can be undone.
_FORMULA = re.compile(r"'*[-=+@\t\r]")


def spreadsheet_safe(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from taking the cell for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def from_spreadsheet_safe(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some_of(items: Sequence[object], most: int = 5) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def suggest(wanted: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = sorted(set(known))
    containing = [name for name in names if wanted.lower() in name.lower()]
    near = list(dict.fromkeys(difflib.get_close_matches(wanted, names, n=5) + containing))
    if near:
        return f"did you mean {some_of([repr(name) for name in near])}?"
    return f"there are {some_of([repr(name) for name in names], 12)}" if names else "there are none"
