"""Helpers that tests of several packages use."""

import contextlib
import io
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path
from typing import NamedTuple

import pytest

PROJECT = Path(__file__).parents[1]


def needs(present, reason):
    if not present:
        pytest.skip(reason)


@contextlib.contextmanager
def collected():
    """Takes the block's warnings. The list has their findings once the block has ended."""
    found = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield found
    found += dict.fromkeys(one for warning in caught for one in getattr(warning.message, "findings", ()))


class Output(NamedTuple):
    status: int
    out: str
    err: str


def cli(*arguments):
    """Run the command line in this process."""
    from rollbook.cli import main

    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        status = main([str(argument) for argument in arguments])
    return Output(status, out.getvalue(), err.getvalue())


def python(code, *arguments, status=0, **options):
    """Run code in a new interpreter, check how it ended, and return what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status, done.stderr
    return done.stdout
