from typing import Annotated

import typer

from rollbook.cli import options
from rollbook.cli.commands.sync import report
from rollbook.cli.output import progress_bar


def command(
    sources: Annotated[list[str], typer.Argument(metavar="SRC...", help="Stores or runs, here or at s3://.")],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="STORE", help="The store that gathers them, new or not.")
    ],
) -> None:
    """Gather the runs of several stores in one. The sources stay as they are."""
    from rollbook.transfer.syncing import merge_quietly

    options.refuse_study_file(sources, "merge gathers whole stores")
    with progress_bar() as progress:
        result = merge_quietly(sources, output, progress)
    report(result)
