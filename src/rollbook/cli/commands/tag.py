from typing import Annotated

import typer

from rollbook.cli import options, remarking


def command(
    path: remarking.Path,
    tags: Annotated[list[str], typer.Argument(metavar="TAG...")],
    remove: Annotated[bool, typer.Option("--remove", help="Take these tags away.")] = False,
    run: remarking.Run = None,
    where: options.Where = None,
    everything: remarking.Everything = False,
) -> None:
    """Tag runs. Other commands then select them with --where tag=TAG."""
    from rollbook.transfer.housekeeping import tag

    verb = "Untagged" if remove else "Tagged"
    remarking.remark(lambda runs: tag(runs, *tags, remove=remove), verb, path, run, where, everything)
