"""The file of an attached table: Parquet with checksums, whose columns are bool, int64, float64 or text."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


class Column(NamedTuple):
    values: np.ndarray | list[str]
    present: np.ndarray  # False where a cell is empty.


def _bits(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _array(column: Column) -> pa.Array:
    # From buffers, because pa.array would import pandas into a training job.
    values = column.values
    if isinstance(values, list):
        encoded = [text.encode(errors="backslashreplace") for text in values]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        kind, buffers = pa.large_string(), [pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    else:
        data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
        kind, buffers = pa.from_numpy_dtype(values.dtype), [data]
    return pa.Array.from_buffers(kind, len(values), [_bits(column.present), *buffers])


def write(columns: Mapping[str, Column], path: str) -> None:
    arrays = {name: _array(column) for name, column in columns.items()}
    schema = pa.schema([(name, array.type) for name, array in arrays.items()])
    with pq.ParquetWriter(path, schema, compression="zstd", write_page_checksum=True) as file:
        file.write_batch(pa.RecordBatch.from_arrays(list(arrays.values()), schema=schema))


def read(data: bytes) -> pa.Table:
    """Damage raises one of `segments.READ_ERRORS`."""
    return pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read(use_threads=False)


def with_texts(data: bytes, change: Callable[[list[str]], list[str]]) -> bytes:
    """The file with each column of text changed, or the same bytes if that changes nothing."""
    table = original = read(data)
    for index, field in enumerate(table.schema):
        if field.type == pa.large_string():
            table = table.set_column(index, field, pa.array(change(table[index].to_pylist()), field.type))
    if all(new == old for new, old in zip(table, original, strict=True) if new.type == pa.large_string()):
        return data
    pq.write_table(table, file := pa.BufferOutputStream(), compression="zstd", write_page_checksum=True)
    return file.getvalue().to_pybytes()


def schema_of(data: bytes) -> pa.Schema:
    return pq.ParquetFile(pa.BufferReader(data)).schema_arrow
