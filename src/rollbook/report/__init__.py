"""Figures, tables and the HTML report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rollbook.report.writer import Report, write_report

__all__ = ["Report", "write_report"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the dashboard can have the palette without matplotlib.
    if name not in __all__:
        raise AttributeError(f"module 'rollbook.report' has no attribute {name!r}")
    return getattr(import_module("rollbook.report.writer"), name)
