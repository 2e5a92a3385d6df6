from typing import Annotated

import typer

from rollbook.cli import annotations, options


def command(
    path: annotations.Path,
    text: Annotated[str, typer.Argument(help="The note.")],
    run: annotations.Run = None,
    where: options.Where = None,
    everything: annotations.Everything = False,
) -> None:
    """Add a note to runs, which `rollbook show` prints."""
    from rollbook.transfer.annotations import annotate

    annotations.remark(lambda runs: annotate(runs, text), "Annotated", path, run, where, everything)
