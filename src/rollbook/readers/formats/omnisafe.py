"""OmniSafe's progress.csv and event files. Value/reward is the critic's estimate, not a return."""

from __future__ import annotations

from collections.abc import Iterator

from rollbook.readers.facts import Facts
from rollbook.readers.plugin import Clues, Format


class OmniSafe(Format):
    name = "omnisafe"

    def describe(self, clues: Clues) -> Iterator[Facts]:
        if "Metrics/EpRet" in clues.names:
            yield Facts(
                step="TotalEnvSteps",
                eval_returns=("Metrics/TestEpRet",),
                train_returns=("Metrics/EpRet",),
                origin="OmniSafe",
            )
