"""garage's progress.csv and event files, and the tables of rllab, from which it came."""

from __future__ import annotations

from collections.abc import Iterator

from rollbook.readers.facts import Facts
from rollbook.readers.plugin import Clues, Format


class Garage(Format):
    name = "garage"

    def describe(self, clues: Clues) -> Iterator[Facts]:
        if any(name.endswith("AverageDiscountedReturn") for name in clues.names):
            yield Facts(
                step="TotalEnvSteps" if "TotalEnvSteps" in clues.names else None,
                eval_returns=("MetaTest/Average/AverageReturn", "Evaluation/AverageReturn"),
                train_returns=("Average/AverageReturn", "AverageReturn"),
                origin="garage",
            )
