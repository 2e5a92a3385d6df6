"""Folders named after the time."""

from datetime import datetime, timedelta
from pathlib import Path


def new_timed_folder(stem: str, time_format: str) -> str:
    """Make the folder `stem` + the time, and return its path.

    Where that exists, it takes the next free second, so that scripts can still parse the name.
    """
    moment = datetime.now()
    while True:
        folder = stem + moment.strftime(time_format)
        Path(folder).parent.mkdir(parents=True, exist_ok=True)
        try:
            Path(folder).mkdir()
        except FileExistsError:
            moment += timedelta(seconds=1)
        else:
            return folder
