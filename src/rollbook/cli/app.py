"""Gathers the commands, and turns errors and warnings into single lines."""

import io
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from rollbook.cli import commands, repeats
from rollbook.cli.output import printable
from rollbook.core.model import RollbookWarning
from rollbook.core.version import VERSION

JOBS = {
    "Look at runs": ("ls", "show", "explain", "status", "watch", "board", "diagnose", "diff"),
    "Get results": ("init", "table", "plot", "compare", "sweep", "report", "pack"),
    "Mark runs": ("tag", "annotate", "exclude", "include"),
    "Move and check data": ("import", "export", "sql", "sync", "merge", "check"),
}


class _CommandsByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        shown = {name: command for name, command in self.commands.items() if not command.hidden}
        others = sorted(set(shown).difference(*JOBS.values()))
        width = max(map(len, shown))
        for job, names in (JOBS | {"Other commands": others}).items():
            rows = [
                (name.ljust(width), shown[name].get_short_help_str(200)) for name in names if name in shown
            ]
            if rows:
                with formatter.section(job):
                    formatter.write_dl(rows)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"rollbook {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """From reinforcement-learning logs to tables, figures and reports over seeds."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=_CommandsByJob, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_root)
    for module in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{module.name}").command
        app.command(module.name.rstrip("_"), cls=repeats.Command)(command)
    return app


def _say(kind: str, message: object) -> None:
    print(f"{kind}: {printable(' '.join(str(message).split()))}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command.

    Args:
        arguments: What follows `rollbook` on the command line. By default the process's own.

    Returns:
        The exit status.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output on Windows is cp1252, which lacks most characters that a name may hold.
        sys.stdout.reconfigure(errors="backslashreplace")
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
