"""Other tools' logs, read as they are: a module for each format, behind the interface in `part`."""

from rollbook.readers.finding import find_runs

__all__ = ["find_runs"]
