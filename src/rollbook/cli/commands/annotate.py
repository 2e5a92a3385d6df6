from typing import Annotated

import typer

from rollbook.cli import options, remarking


def command(
    path: remarking.Path,
    text: Annotated[str, typer.Argument(help="The note.")],
    run: remarking.Run = None,
    where: options.Where = None,
    everything: remarking.Everything = False,
) -> None:
    """Add a note to runs, which `rollbook show` prints."""
    from rollbook.transfer.housekeeping import annotate

    remarking.remark(lambda runs: annotate(runs, text), "Annotated", path, run, where, everything)
