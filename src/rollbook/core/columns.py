"""Tables that are dicts of equally long arrays."""

from collections.abc import Sequence

import numpy as np


def stack_columns(tables: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Puts tables, each of at least one column, one below another. A column that one lacks is NaN there."""
    sizes = [len(next(iter(table.values()))) for table in tables]
    return {
        name: np.concatenate(
            [
                table[name] if name in table else np.full(size, np.nan)
                for table, size in zip(tables, sizes, strict=True)
            ]
        )
        for name in dict.fromkeys(name for table in tables for name in table)
    }
