"""Gathers the commands, and turns errors and warnings into single lines."""

import inspect
import io
import os
import pkgutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, wraps
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from rollbook.cli import commands, repeats
from rollbook.cli.output import say, warnings_as_lines
from rollbook.core.version import VERSION

JOBS = {
    "Look at runs": ("ls", "show", "explain", "status", "watch", "board", "diagnose", "diff"),
    "Run a study": ("launch",),
    "Get results": ("init", "table", "plot", "compare", "sweep", "report", "pack"),
    "Mark runs": ("tag", "annotate", "exclude", "include"),
    "Move and check data": ("import", "export", "sql", "sync", "merge", "check"),
}


_MODULES = {module.name.rstrip("_"): module.name for module in pkgutil.iter_modules(commands.__path__)}
_Verbose = Annotated[bool, typer.Option("--verbose", help="List each warning's findings and their runs.")]


def _function(name: str) -> Callable[..., None]:
    return import_module(f"{commands.__name__}.{_MODULES[name]}").command


@cache
def _command(name: str) -> Any:
    """The command, with --verbose."""
    function = _function(name)

    @wraps(function)
    def whole(verbose: bool, **arguments: Any) -> None:
        with warnings_as_lines(verbose):
            function(**arguments)

    flag = inspect.Parameter("verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_Verbose)
    parameters = [*inspect.signature(function).parameters.values(), flag]
    whole.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    whole.__annotations__ = {one.name: one.annotation for one in parameters}
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, cls=repeats.Command)(whole)
    return typer.main.get_command(app)


class _Commands(Mapping[str, Any]):
    """Imports a command only when it is asked for."""

    def __getitem__(self, name: str) -> Any:
        return _command(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


class _CommandsByJob(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = _Commands()  # type: ignore[assignment]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        others = sorted(set(_MODULES).difference(*JOBS.values()))
        width = max(map(len, _MODULES))
        for job, names in (JOBS | {"Other commands": others}).items():
            if rows := [
                (name.ljust(width), _first_sentence(_function(name))) for name in names if name in _MODULES
            ]:
                with formatter.section(job):
                    formatter.write_dl(rows)


def _first_sentence(function: Callable[..., None]) -> str:
    return (function.__doc__ or "").split("\n")[0].split(". ")[0].rstrip(".") + "."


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
    return app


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
    try:
        build_app()(arguments, prog_name="rollbook")
    except SystemExit as end:
        return int(end.code or 0)
    except (OSError, ValueError, KeyError, ImportError) as error:
        if os.environ.get("ROLLBOOK_TRACEBACK"):
            raise
        say("error", error.args[0] if isinstance(error, KeyError) else error)
    return 1
