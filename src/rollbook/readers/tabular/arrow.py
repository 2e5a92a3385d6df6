"""Arrow's columns as cells, and its CSV parser for large files that need no special care."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rollbook.readers.tabular.cells import EXPORTED_TEXTS, Block, is_export
from rollbook.readers.tabular.files import open_bytes
from rollbook.readers.tabular.number_formats import MARKED


def clean_blocks(path: Path, line: int, delimiter: str, header: list[str]) -> Iterator[Block] | None:
    """The rows below the header's line, or None if any needs more than plain parsing."""
    names = [name.strip() for name in header]
    if len(set(names)) < len(names):
        return None
    texts = dict.fromkeys(EXPORTED_TEXTS if is_export(names) else (), pa.string())
    try:
        with open_bytes(path) as file:
            table = pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(skip_rows=line, column_names=names, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
                # Dates stay text, as they do in small files.
                pyarrow.csv.ConvertOptions(column_types=texts, null_values=[""], timestamp_parsers=["never"]),
            )
    except pa.ArrowException:
        return None
    for column in table.columns:
        if pa.types.is_binary(column.type) or (
            pa.types.is_string(column.type) and _needs_care(names, column)
        ):
            return None
    return _blocks(table, line + 1)


def _needs_care(names: list[str], column: pa.ChunkedArray) -> bool:
    """A repeated header, a comment, damage, an escaped cell, several lines, or a number with separators."""
    unusual = pc.match_substring_regex(column, rf"^[#` ']|\x00|\n|^{MARKED}")
    headers = pc.is_in(column, pa.array(filter(None, names), pa.string()))
    return bool(pc.any(pc.or_(unusual, headers)).as_py())


def _blocks(table: pa.Table, line: int) -> Iterator[Block]:
    for batch in table.to_batches():
        columns = dict(zip(table.column_names, map(cells_of, batch.columns), strict=True))
        yield Block(columns, range(line, line + len(batch)))
        line += len(batch)


def cells_of(column: pa.Array) -> Any:
    kind = column.type
    if pa.types.is_dictionary(kind):
        words = [*column.dictionary.to_pylist(), None]
        return [words[index] for index in column.indices.cast(pa.int64()).fill_null(-1).to_pylist()]
    if pa.types.is_timestamp(kind):
        ticks = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        return cells_of(column.cast(pa.int64())) / ticks
    if pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        column = column.cast(pa.float64())
    elif not pa.types.is_integer(kind):
        return column.to_pylist()
    return np.ma.masked_array(column.fill_null(0).to_numpy(), column.is_null().to_numpy(zero_copy_only=False))
