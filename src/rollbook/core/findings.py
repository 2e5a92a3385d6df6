"""What the reader of a result should know: whatever was dropped, pooled, smoothed, cut or inferred.

Code that meets such a thing calls `add`. Whoever wants the findings as data opens `collect`; where nobody
has, the caller is at the public edge, and gets a `RollbookWarning`. Each thread has its own collectors.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from rollbook.core.model import Finding, RollbookWarning


class Findings(tuple[dict[str, Any], ...]):
    """Findings as a frame's `attrs` hold them: plain, as Parquet saves those as JSON, and never copied."""

    def __new__(cls, found: Iterable[Finding | dict[str, Any]] = ()) -> Findings:
        return super().__new__(cls, (vars(one) if isinstance(one, Finding) else one for one in found))

    def __deepcopy__(self, _: object) -> Findings:
        return self


_OUR_FRAMES = ("rollbook.", "contextlib", "functools")
_collected: ContextVar[dict[Finding, None] | None] = ContextVar("findings", default=None)


def add(code: str, message: str, runs: Iterable[str] = ()) -> None:
    pass_on([Finding(code, tuple(dict.fromkeys(runs)), message)])


def pass_on(found: Iterable[Finding]) -> None:
    """Gives findings to the innermost collector, or else warns of them."""
    if (collected := _collected.get()) is not None:
        collected.update(dict.fromkeys(found))
        return
    # At the user's line, as Python shows a warning only once for each line.
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OUR_FRAMES):
        frame, level = frame.f_back, level + 1
    for finding in found:
        warning = RollbookWarning(finding.message)
        warning.finding = finding
        warnings.warn(warning, stacklevel=level)


@contextmanager
def collect(*, passing_on: bool = False) -> Iterator[list[Finding]]:
    """The block's findings, each once. The list is filled when the block ends, also by an error."""
    found: list[Finding] = []
    collected: dict[Finding, None] = {}
    token = _collected.set(collected)
    try:
        yield found
    finally:
        _collected.reset(token)
        found += collected
        if passing_on:
            pass_on(found)
