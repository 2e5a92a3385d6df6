"""What the reader of a result should know: whatever was dropped, pooled, smoothed, cut or inferred.

A result carries its findings. Only a public function, at the edge, turns them into warnings.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from rollbook.core.finding_kinds import KINDS
from rollbook.core.model import Finding, RollbookWarning


class Findings(tuple[dict[str, Any], ...]):
    """Findings as a frame's `attrs` hold them: plain, as Parquet saves those as JSON, and never copied."""

    def __new__(cls, found: Iterable[Finding | dict[str, Any]] = ()) -> Findings:
        return super().__new__(cls, (vars(one) if isinstance(one, Finding) else one for one in found))

    def __deepcopy__(self, _: object) -> Findings:
        return self


_OUR_FRAMES = ("rollbook.", "contextlib", "functools")


def finding(code: str, message: str, runs: Iterable[str] = ()) -> Finding:
    if code not in KINDS:
        raise LookupError(f"{code!r} is missing from the table of findings")
    return Finding(code, tuple(dict.fromkeys(runs)), message)


def by_kind(found: Iterable[Finding]) -> list[list[Finding]]:
    """Each finding once, with the others of its kind, and the weightiest kind first."""
    kinds: dict[str, list[Finding]] = {code: [] for code in KINDS}
    for one in dict.fromkeys(found):
        kinds[one.code].append(one)
    return [alike for alike in kinds.values() if alike]


def summary(alike: Sequence[Finding]) -> Finding:
    """One finding for a whole kind: the first as an example, a count of the rest, and all their runs."""
    first, *rest = alike
    message = f"{first.message} (and {len(rest):,} more of this kind)" if rest else first.message
    return finding(first.code, message, (run for one in alike for run in one.runs))


def warn(found: Iterable[Finding]) -> None:
    """Gives one warning for each kind."""
    # At the user's line, as Python shows a warning only once for each line.
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OUR_FRAMES):
        frame, level = frame.f_back, level + 1
    for alike in by_kind(found):
        whole = summary(alike)
        warning = RollbookWarning(whole.message)
        warning.finding, warning.findings = whole, tuple(alike)
        warnings.warn(warning, stacklevel=level)


def deliver(noted: Iterable[Finding], found: list[Finding] | None) -> tuple[Finding, ...]:
    """Adds findings to the caller's list, or warns of them if it gave none. Returns them, each once."""
    distinct = tuple(dict.fromkeys(noted))
    if found is None:
        warn(distinct)
    else:
        found += distinct
    return distinct
