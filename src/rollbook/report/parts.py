"""What a report is made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure

from rollbook.report.tables.table import Table


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    data: pd.DataFrame
    draw: Callable[[], Figure]  # Called when it is saved, so that one figure is in memory at a time.
    more_pages: Sequence[Callable[[], Figure]] = ()
    narrow: Callable[[], Figure] | None = None  # The same for a phone's screen.


@dataclass(frozen=True)
class Section:
    title: str
    chart: Chart | None = None
    tables: list[Table] = field(default_factory=list)
