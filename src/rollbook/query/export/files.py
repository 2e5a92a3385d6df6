"""Writes a stream of batches as CSV, Parquet or JSON Lines."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from rollbook.core.text import spreadsheet_safe
from rollbook.query.export.arrow import Stream

FORMATS = {"csv": "csv", "parquet": "parquet", "pq": "parquet", "jsonl": "jsonl", "ndjson": "jsonl"}
_GROUP_ROWS, _GROUP_BYTES = 2**18, 2**26


def write(stream: Stream, file: IO[bytes], format: str) -> int:
    """Returns the number of rows."""
    schema, batches = stream
    rows = 0

    def counted() -> Iterator[pa.RecordBatch]:
        nonlocal rows
        for batch in batches:
            rows += len(batch)
            yield batch

    {"csv": _csv, "parquet": _parquet, "jsonl": _json_lines}[format](schema, counted(), file)
    return rows


def _as_text(column: pa.Array) -> pa.Array:
    if column.type not in (pa.string(), pa.large_string()):
        return column
    coded = pc.dictionary_encode(column)
    safe = pa.array([spreadsheet_safe(text) for text in coded.dictionary.to_pylist()], column.type)
    return safe.take(coded.indices)


def _csv(schema: pa.Schema, batches: Iterator[pa.RecordBatch], file: IO[bytes]) -> None:
    safe = pa.schema([field.with_name(spreadsheet_safe(field.name)) for field in schema])
    with pyarrow.csv.CSVWriter(file, safe) as writer:
        for batch in batches:
            writer.write_batch(
                pa.RecordBatch.from_arrays([_as_text(column) for column in batch.columns], schema=safe)
            )


def _parquet(schema: pa.Schema, batches: Iterator[pa.RecordBatch], file: IO[bytes]) -> None:
    labels = [
        field.name
        for field in schema
        if pa.types.is_string(field.type) or pa.types.is_dictionary(field.type) or field.name == "seed"
    ]
    # A column's minimum and maximum leave NaN out, so a reader that trusts them would skip it.
    exact = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pyarrow.parquet.ParquetWriter(
        file, schema, compression="zstd", use_dictionary=labels, write_statistics=exact
    ) as writer:
        # The writer holds a description of each row group until it closes, so they must be few.
        pending: list[pa.RecordBatch] = []
        rows = size = 0
        for batch in batches:
            pending.append(batch)
            rows, size = rows + len(batch), size + batch.nbytes
            if rows >= _GROUP_ROWS or size >= _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(pending))
                pending, rows, size = [], 0, 0
        if pending:
            writer.write_table(pa.Table.from_batches(pending))


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity. As text they stay apart from a missing value, and `float` reads them."""
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def _json_lines(schema: pa.Schema, batches: Iterator[pa.RecordBatch], file: IO[bytes]) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    for batch in batches:
        columns = [map(_strict, column.to_pylist()) for column in batch.columns]
        lines = (
            encode(dict(zip(schema.names, row, strict=True))) + "\n" for row in zip(*columns, strict=True)
        )
        file.write("".join(lines).encode())
