from dataclasses import asdict
from typing import Annotated, Any

import typer

from rollbook.cli import options
from rollbook.cli.output import print_json
from rollbook.core import findings


@options.taking(options.READING)
def command(
    sources: Annotated[list[str], typer.Argument(metavar="SRC...", help="Other tools' folders and files.")],
    store: Annotated[str, typer.Argument(metavar="DEST", help="The store, which is made if need be.")],
    as_json: options.AsJson = False,
    **given: Any,
) -> None:
    """Convert other tools' logs into a store. Running it again adds only what is new."""
    from rollbook.transfer.importing import import_runs

    with options.open_runs(sources, **given) as runs:
        done, found = import_runs(runs, store)
    findings.warn(found)
    if as_json:
        print_json(asdict(done))
        return
    print(
        f"Added {done.points:,} points and {done.episodes:,} episodes to {store}. "
        f"Runs: {done.new_runs:,} new, {done.updated_runs:,} updated, {done.unchanged_runs:,} unchanged."
    )
