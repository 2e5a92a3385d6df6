"""Gathers the commands, and turns errors and warnings into single lines."""

import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer

import rollbook
from rollbook.cli import commands
from rollbook.cli.output import printable
from rollbook.model import RollbookWarning


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"rollbook {rollbook.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """From reinforcement-learning logs to tables, figures and reports over seeds."""


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    for module in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{module.name}").command
        app.command(module.name.rstrip("_"))(command)
    return app


def _say(kind: str, message: object) -> None:
    print(f"{kind}: {printable(' '.join(str(message).split()))}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    said: set[str] = set()

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            _say("warning", message)

    with warnings.catch_warnings():
        warnings.simplefilter("always", RollbookWarning)
        warnings.showwarning = show_warning
        try:
            build_app()(arguments, prog_name="rollbook")
        except SystemExit as end:
            return int(end.code or 0)
        except (OSError, ValueError, KeyError, ImportError) as error:
            if os.environ.get("ROLLBOOK_TRACEBACK"):
                raise
            _say("error", error.args[0] if isinstance(error, KeyError) else error)
    return 1
