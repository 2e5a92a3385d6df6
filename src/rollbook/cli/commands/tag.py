from typing import Annotated, Any

import typer

from rollbook.cli import annotations


@annotations.choosing
def command(
    path: annotations.Path,
    tags: Annotated[list[str], typer.Argument(metavar="TAG...")],
    remove: Annotated[bool, typer.Option("--remove", help="Take these tags away.")] = False,
    **choice: Any,
) -> None:
    """Tag runs. Other commands then select them with --where tag=TAG."""
    from rollbook.transfer.annotations import tag

    verb = "Untagged" if remove else "Tagged"
    annotations.remark(lambda runs: tag(runs, *tags, remove=remove), verb, path, **choice)
