"""Figures, tables and the HTML report."""

from rollbook.report.writer import Report, write_report

__all__ = ["Report", "write_report"]
