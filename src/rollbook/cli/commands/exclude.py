from typing import Annotated

import typer

from rollbook.cli import annotations, options


def command(
    path: annotations.Path,
    reason: Annotated[str, typer.Option(help="Why, in words for the report.")],
    run: annotations.Run = None,
    where: options.Where = None,
    everything: annotations.Everything = False,
) -> None:
    """Keep runs out of tables, figures and reports. Their data stays."""
    from rollbook.transfer.annotations import exclude

    annotations.remark(lambda runs: exclude(runs, reason), "Excluded", path, run, where, everything)
