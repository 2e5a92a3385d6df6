"""The `rollbook` command."""

from rollbook.cli.app import main

__all__ = ["main"]
