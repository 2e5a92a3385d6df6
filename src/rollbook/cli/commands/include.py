from typing import Any

from rollbook.cli import annotations


@annotations.choosing
def command(path: annotations.Path, **choice: Any) -> None:
    """Bring excluded runs back into the analysis."""
    from rollbook.transfer.annotations import include

    annotations.remark(include, "Included", path, **choice)
