"""Other tools' logs, read as they are. Each tool is a `Format`, and other packages can add their own."""

from rollbook.readers.facts import Facts
from rollbook.readers.find import find_runs
from rollbook.readers.part import Data, Part, Reader, curve, parsed_once
from rollbook.readers.plugin import Clues, Format, FoundRun, Listing
from rollbook.readers.registry import register

__all__ = [
    "Clues",
    "Data",
    "Facts",
    "Format",
    "FoundRun",
    "Listing",
    "Part",
    "Reader",
    "curve",
    "find_runs",
    "parsed_once",
    "register",
]
