"""The `FileWriter` that the original SummaryWriters show in `file_writer` and `all_writers`."""

import time
from typing import Any

from rollbook.record import Run
from rollbook.tfevents.encode import EventFile, summary_record


class FileWriter:
    """Scripts flush it, ask for its folder, or hand it summaries that they made themselves."""

    def __init__(self, folder: str, events: EventFile, run: Run | None = None) -> None:
        self._folder, self._events, self._run = folder, events, run

    def get_logdir(self) -> str:
        return self._folder

    def add_summary(self, summary: Any, global_step: Any = None, walltime: float | None = None) -> None:
        step = int(global_step or 0)
        for value in summary.value:
            if self._run is not None and value.HasField("simple_value"):
                self._run.log({value.tag: value.simple_value}, step)
        self._events.write(summary_record(summary.SerializeToString(), step, walltime or time.time()))

    def flush(self) -> None:
        """There is nothing to do: no call leaves anything in a buffer."""

    def close(self) -> None:
        """The file is its SummaryWriter's to close."""
