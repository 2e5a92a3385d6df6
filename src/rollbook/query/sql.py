"""DuckDB over the tables `runs`, `scalars` and `episodes`."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from rollbook.query.export import files
from rollbook.query.export.arrow import Stream
from rollbook.query.facts import FACTS
from rollbook.query.sql_filters import needed_metrics

# A table with more bytes than this passes through a temporary file, so it may exceed the memory.
_HELD_BYTES = 200 * 2**20


def _add_table(connection: duckdb.DuckDBPyConnection, name: str, stream: Stream, scratch: str) -> None:
    schema, batches = stream
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.nbytes) > _HELD_BYTES:
            path = os.path.join(scratch, f"{name}.parquet")
            with open(path, "wb") as file:
                files.write((schema, chain(held, batches)), file, "parquet")
            connection.read_parquet(path).create_view(name)
            return
    connection.register(f"_{name}", pa.Table.from_batches(held, schema))
    # The offset keeps DuckDB 1 from handing filters to Arrow, which compares NaN differently.
    connection.execute(f'create view "{name}" as from _{name} offset 0').fetchall()


def may_show(query: str, column: str) -> bool:
    """Some columns take long to read, so a query gets those that it names, unless it may show every one."""
    words = set(re.findall(r"\w+|\(\*\)|\*", query.lower()))
    names_columns = "select" in words and words.isdisjoint({"*", "columns", "describe", "summarize"})
    return not names_columns or words.issuperset(re.findall(r"\w+", column.lower()))


def needed_facts(query: str) -> list[str]:
    return [name for name in FACTS if may_show(query, name)]


def run_sql(query: str, parameters: Any, tables: Mapping[str, Callable[[list[str]], Stream]]) -> pd.DataFrame:
    """Only the tables that the query names are read. Each is given the needed metrics, or none for all."""
    with tempfile.TemporaryDirectory(prefix="rollbook-sql-") as scratch:
        # DuckDB would otherwise download extensions as it sees fit.
        settings: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": scratch}
        try:
            with duckdb.connect(config=settings) as connection:
                connection.extract_statements(query)  # A syntax error need not wait for the data.
                named = [name for name in tables if re.search(rf"\b{name}\b", query, re.IGNORECASE)]
                ((tree,),) = connection.execute("select json_serialize_sql(?::varchar)", [query]).fetchall()
                metrics = sorted(needed_metrics(json.loads(tree), parameters) or ())
                for name in named or tables:
                    _add_table(connection, name, tables[name](metrics), scratch)
                answer = connection.execute(query, parameters)
                if answer is None:
                    raise ValueError("the query is empty")
                return answer.df()
        except duckdb.Error as error:
            cause = str(error).partition("\nLINE ")[0]
            raise ValueError(f"{' '.join(cause.split())} (the tables are {', '.join(tables)})") from error
