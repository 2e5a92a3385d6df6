from typing import Annotated, Any

import typer

from rollbook.cli import annotations


@annotations.choosing
def command(
    path: annotations.Path, text: Annotated[str, typer.Argument(help="The note.")], **choice: Any
) -> None:
    """Add a note to runs, which `rollbook show` prints."""
    from rollbook.transfer.annotations import annotate

    annotations.remark(lambda runs: annotate(runs, text), "Annotated", path, **choice)
