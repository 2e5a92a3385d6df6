"""RLlib's event files, whose steps count iterations where the results have no timesteps_total."""

from __future__ import annotations

from collections.abc import Collection

from rollbook.readers.plugin import Format


class RLlib(Format):
    name = "rllib"

    def clocks(self, metrics: Collection[str]) -> dict[str, str]:
        tuned = [name for name in metrics if name.startswith("ray/tune/")]
        return {} if "ray/tune/timesteps_total" in tuned else dict.fromkeys(tuned, "iteration")
