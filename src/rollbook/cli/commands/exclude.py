from typing import Annotated

import typer

from rollbook.cli import options, remarking


def command(
    path: remarking.Path,
    reason: Annotated[str, typer.Option(help="Why, in words for the report.")],
    run: remarking.Run = None,
    where: options.Where = None,
    everything: remarking.Everything = False,
) -> None:
    """Keep runs out of tables, figures and reports. Their data stays."""
    from rollbook.transfer.housekeeping import exclude

    remarking.remark(lambda runs: exclude(runs, reason), "Excluded", path, run, where, everything)
