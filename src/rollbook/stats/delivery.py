"""Hands a function's findings to its caller: as warnings, or into the list that was passed as `found`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

import pandas as pd

from rollbook.core.findings import Findings, deliver
from rollbook.core.model import Finding

Found: TypeAlias = "list[Finding] | None"


def with_findings(frame: pd.DataFrame, noted: Iterable[Finding], found: Found) -> pd.DataFrame:
    """Delivers the findings, and adds them to the frame's `attrs["findings"]`."""
    frame.attrs["findings"] = Findings([*frame.attrs.get("findings", ()), *deliver(noted, found)])
    return frame
