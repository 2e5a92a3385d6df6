from typing import Annotated, Any

import typer

from rollbook.cli import options
from rollbook.cli.output import print_json, print_table


@options.taking(options.READING, options.WHERE, on_dask=False)
def command(
    paths: options.Paths,
    query: Annotated[str, typer.Argument(help="DuckDB SQL over runs, scalars, episodes and tables.")],
    as_json: options.AsJson = False,
    **given: Any,
) -> None:
    """Run a SQL query over the runs."""
    with options.open_runs(paths, **given) as runs:
        answer = runs.sql(query)
    rows = [
        [value.tolist() if hasattr(value, "tolist") else value for value in row]
        for row in answer.astype(object).where(answer.notna(), None).itertuples(index=False)
    ]
    if as_json:
        print_json([dict(zip(answer.columns, row, strict=True)) for row in rows])
    else:
        print_table(list(answer.columns), rows, digits=16)  # A time or a sum of steps needs them all.
