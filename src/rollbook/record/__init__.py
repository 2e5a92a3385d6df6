"""Recording: `start` and `Run`."""

from rollbook.record.events import Checkpoint, Sink
from rollbook.record.run import Run
from rollbook.record.starting import start, start_in

__all__ = ["Checkpoint", "Run", "Sink", "start", "start_in"]
