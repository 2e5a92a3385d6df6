import os
from typing import Any

from rollbook.cli import annotations
from rollbook.cli.output import print_table
from rollbook.core.text import counted


@annotations.choosing
def command(path: annotations.Path, yes: annotations.Yes = False, **choice: Any) -> None:
    """Remove runs for good, with the models in their folders. To keep the data, use exclude."""
    from rich.filesize import decimal

    from rollbook.query.discovery.copies import copies_of
    from rollbook.store import removing
    from rollbook.transfer.annotations import check_whole_and_own

    removing.finish_removals(path)
    runs = annotations.chosen(path, **choice)
    check_whole_and_own(runs)
    folders = {copy.path: member.info.status for member in runs.members for copy in copies_of(member)}
    rows = [(folder, status, decimal(removing.check(folder))) for folder, status in folders.items()]
    print_table(["folder", "status", "size"], rows)
    annotations.confirm(f"Remove {counted(len(runs), 'run')}", yes)
    for store in set(map(os.path.dirname, folders)):
        removing.finish_removals(store)
    freed = sum(map(removing.remove, folders))
    print(f"Removed {counted(len(runs), 'run')}, and freed {decimal(freed)}.")
