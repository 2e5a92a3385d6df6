"""Record reinforcement-learning experiments and turn them into results that hold up in review."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rollbook import sinks, stats
    from rollbook.compat.summary_writer import SummaryWriter
    from rollbook.diagnostics import episode_statistics, probe_q_values
    from rollbook.model import RollbookWarning
    from rollbook.query import Runs, load
    from rollbook.readers.scores import load_scores
    from rollbook.record import Checkpoint, Run, Sink, start
    from rollbook.report.curves import plot

__version__ = "0.1.0"
__all__ = [
    "Checkpoint",
    "RollbookWarning",
    "Run",
    "Runs",
    "Sink",
    "SummaryWriter",
    "episode_statistics",
    "load",
    "load_scores",
    "plot",
    "probe_q_values",
    "sinks",
    "start",
    "stats",
]

# Names load on first use, so that a training job never pays for pandas or matplotlib.
_HOMES = {
    "Checkpoint": "record",
    "RollbookWarning": "model",
    "Run": "record",
    "Runs": "query",
    "Sink": "record",
    "SummaryWriter": "compat.summary_writer",
    "episode_statistics": "diagnostics",
    "load": "query",
    "load_scores": "readers.scores",
    "plot": "report.curves",
    "probe_q_values": "diagnostics",
    "start": "record",
}
_PACKAGES = ("compat", "integrations", "report", "sinks", "stats")


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"rollbook.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'rollbook' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"rollbook.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
