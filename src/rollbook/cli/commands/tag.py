from typing import Annotated

import typer

from rollbook.cli import annotations, options


def command(
    path: annotations.Path,
    tags: Annotated[list[str], typer.Argument(metavar="TAG...")],
    remove: Annotated[bool, typer.Option("--remove", help="Take these tags away.")] = False,
    run: annotations.Run = None,
    where: options.Where = None,
    everything: annotations.Everything = False,
) -> None:
    """Tag runs. Other commands then select them with --where tag=TAG."""
    from rollbook.transfer.annotations import tag

    verb = "Untagged" if remove else "Tagged"
    annotations.remark(lambda runs: tag(runs, *tags, remove=remove), verb, path, run, where, everything)
