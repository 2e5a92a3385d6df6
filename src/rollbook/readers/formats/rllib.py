"""RLlib's trials. Their event files count iterations where the results have no timesteps_total."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator

from rollbook.readers.configs import plain
from rollbook.readers.facts import Facts
from rollbook.readers.plugin import Clues, Format
from rollbook.readers.tabular.cells import MAX_LINE
from rollbook.readers.tabular.files import open_text


class RLlib(Format):
    name = "rllib"

    def describe(self, clues: Clues) -> Iterator[Facts]:
        # Each row repeats the whole config, which matters where params.json was not kept.
        for path in clues.run.data_files if "env" not in clues.config else ():
            if path.name == "result.json":
                with open_text(path) as file:
                    row = json.loads(file.readline(MAX_LINE))
                if isinstance(row, dict) and isinstance(row.get("config"), dict):
                    yield Facts(config=plain(row["config"]) | clues.config)

    def clocks(self, metrics: Collection[str]) -> dict[str, str]:
        tuned = [name for name in metrics if name.startswith("ray/tune/")]
        return {} if "ray/tune/timesteps_total" in tuned else dict.fromkeys(tuned, "iteration")
