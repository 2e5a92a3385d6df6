"""The files that many tools write, which the general rules put together into runs."""

from pathlib import Path

from rollbook.readers.formats.sb3.evaluations import is_evaluations
from rollbook.readers.formats.sb3.monitors import is_monitor
from rollbook.readers.formats.tensorboard import is_event_file

# Tables that a logger writes beside its other files.
COMPANIONS = ("progress.csv", "progress.json", "progress.txt", "result.json")


def is_log(path: Path) -> bool:
    return is_event_file(path) or is_monitor(path) or is_evaluations(path)
