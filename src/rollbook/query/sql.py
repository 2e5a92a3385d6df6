"""DuckDB over the tables `runs`, `scalars` and `episodes`."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Mapping
from typing import Any

import duckdb
import pandas as pd

from rollbook.query import export
from rollbook.query.tables import Stream


def run_sql(query: str, parameters: Any, tables: Mapping[str, Callable[[], Stream]]) -> pd.DataFrame:
    """The tables that the query names pass through temporary Parquet, so they may exceed the memory."""
    with tempfile.TemporaryDirectory(prefix="rollbook-sql-") as scratch:
        # DuckDB would otherwise download extensions as it sees fit.
        settings: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": scratch}
        try:
            with duckdb.connect(config=settings) as connection:
                connection.extract_statements(query)  # A syntax error need not wait for the data.
                named = [name for name in tables if re.search(rf"\b{name}\b", query, re.IGNORECASE)]
                for name in named or tables:
                    path = os.path.join(scratch, f"{name}.parquet")
                    with open(path, "wb") as file:
                        export.write(tables[name](), file, "parquet")
                    connection.read_parquet(path).create_view(name)
                answer = connection.execute(query, parameters)
                if answer is None:
                    raise ValueError("the query is empty")
                return answer.df()
        except duckdb.Error as error:
            cause = str(error).partition("\nLINE ")[0]
            raise ValueError(f"{' '.join(cause.split())} (the tables are {', '.join(tables)})") from error
