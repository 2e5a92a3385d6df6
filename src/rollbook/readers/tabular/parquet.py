"""Parquet files that other tools wrote."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from rollbook.readers.tabular.arrow import cells_of
from rollbook.readers.tabular.cells import BLOCK_CELLS, MAX_DECOMPRESSED, Block


def parquet_blocks(path: Path, *, rows: int | None = None) -> Generator[Block, None, None]:
    try:
        with path.open("rb") as file:
            yield from _blocks(path, file, rows)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ValueError(f"{path} is not a readable Parquet file: {error}") from error


def check_size(path: Path, about: pq.FileMetaData) -> None:
    stored = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    size = max(stored, 8 * about.num_rows * about.num_columns)
    if size > MAX_DECOMPRESSED:
        raise ValueError(
            f"{path} decompresses to {size >> 20:,} MB, above the limit of {MAX_DECOMPRESSED >> 20} MB "
            "for one file; split it into a file for each run"
        )


def _blocks(path: Path, file: Any, rows: int | None) -> Iterator[Block]:
    about = pq.read_metadata(file)
    check_size(path, about)
    fields = [field for field in about.schema.to_arrow_schema() if not field.name.startswith("__index_level")]
    wanted = [field.name for field in fields if not _is_list(field.type)]
    # As dictionaries, a long text that many rows repeat is held once.
    words = [field.name for field in fields if field.type in (pa.string(), pa.large_string())]
    reader = pq.ParquetFile(file, read_dictionary=words)
    done = 0
    for batch in reader.iter_batches(rows or max(1, BLOCK_CELLS // max(1, len(wanted))), columns=wanted):
        table = pa.Table.from_batches([batch])
        while any(pa.types.is_struct(kind) for kind in table.schema.types):
            table = table.flatten()
        columns = {
            name.strip(): cells_of(column.combine_chunks())
            for name, column in zip(table.column_names, table.columns, strict=True)
            if not _is_list(column.type)
        }
        yield Block(columns, range(done + 1, done + 1 + len(batch)))
        done += len(batch)


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_nested(kind) and not pa.types.is_struct(kind)
