"""Where a rewind falls on each clock."""

import numpy as np

from rollbook.core.model import ENV_STEP
from rollbook.record.events import Episodes, Event, Rewound, Scalars


class Rewinds:
    """A rewind names an env step. Any other clock shows how far it went back when it is next used."""

    def __init__(self) -> None:
        self._settled: set[str] | None = None

    def cut(self, event: Event) -> tuple[str | None, int] | None:
        """The clock (`None` for all) and the first step to drop from view before `event` is shown."""
        if isinstance(event, Rewound):
            if event.step is None:
                self._settled = None
                return None, 0
            self._settled = {ENV_STEP}
            return ENV_STEP, event.step + 1
        if self._settled is None or not isinstance(event, Scalars | Episodes):
            return None
        if event.clock in self._settled or not event.steps.size:
            return None
        self._settled.add(event.clock)
        return event.clock, int(np.min(event.steps))
