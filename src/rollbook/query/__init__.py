"""Reading: `load` and `Runs`."""

from rollbook.query.discovery.load import load
from rollbook.query.runs import Runs

__all__ = ["Runs", "load"]
