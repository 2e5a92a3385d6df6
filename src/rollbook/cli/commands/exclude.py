from typing import Annotated, Any

import typer

from rollbook.cli import annotations


@annotations.choosing
def command(
    path: annotations.Path,
    reason: Annotated[str, typer.Option(help="Why, in words for the report.")],
    **choice: Any,
) -> None:
    """Keep runs out of tables, figures and reports. Their data stays."""
    from rollbook.transfer.annotations import exclude

    annotations.remark(lambda runs: exclude(runs, reason), "Excluded", path, **choice)
