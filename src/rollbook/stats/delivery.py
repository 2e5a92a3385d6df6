"""Hands a function's findings to its caller: as warnings, or into the list that was passed as `found`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

import pandas as pd

from rollbook.core import findings
from rollbook.core.model import Finding

Found: TypeAlias = "list[Finding] | None"


def deliver(noted: Iterable[Finding], found: Found) -> tuple[Finding, ...]:
    """Returns the findings, each once, for the result to carry."""
    findings.deliver(distinct := tuple(dict.fromkeys(noted)), found)
    return distinct


def with_findings(frame: pd.DataFrame, noted: Iterable[Finding], found: Found) -> pd.DataFrame:
    """Delivers the findings, and adds them to the frame's `attrs["findings"]`."""
    frame.attrs["findings"] = findings.Findings([*frame.attrs.get("findings", ()), *deliver(noted, found)])
    return frame
