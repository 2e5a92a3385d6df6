"""What `compare` and `report` share: their statistical options, and reading logs or score tables."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rollbook.cli import options

if TYPE_CHECKING:
    import pandas as pd

    from rollbook.query import Runs

Normalize = Annotated[
    str | None,
    typer.Option(
        metavar="REFERENCE",
        help="atari-human, minmax, none, or a file with env, low and high. By default human scores for "
        "Atari, and otherwise minmax over several envs.",
    ),
]
Baseline = Annotated[
    str | None, typer.Option(metavar="ALGO", help="Compare with this one only, not in all pairs.")
]
Level = Annotated[float, typer.Option(help="The intervals' confidence level.")]
Interval = Annotated[str, typer.Option(help="calibrated, or percentile as in rliable.")]
Reps = Annotated[int, typer.Option(help="Bootstrap resamples.")]
Seed = Annotated[int, typer.Option(help="The bootstrap's random seed.")]
TaskBootstrap = Annotated[
    bool, typer.Option("--task-bootstrap", help="Resample the envs as well as the seeds.")
]
AsScores = Annotated[bool, typer.Option("--scores", help="Read score tables, even if they look like logs.")]


@contextmanager
def open_results(
    paths: list[str], *, as_scores: bool, where: list[str] | None, **loading: Any
) -> Iterator[Runs | pd.DataFrame]:
    """Like `options.open_runs`, but paths that hold no runs are read as score tables."""
    from rollbook.query import Runs
    from rollbook.readers.scores import load_scores
    from rollbook.report.inputs import load_results

    wanted = options.conditions(where)
    with ExitStack() as stack:
        if as_scores:
            found = load_scores(paths)
        else:
            found = load_results(paths, lambda: stack.enter_context(options.open_runs(paths, **loading)))
        found = found.where(**wanted) if isinstance(found, Runs) else _rows_where(found, wanted)
        if not len(found):
            raise ValueError(f"nothing matches {' and '.join(where or [])}")
        yield found


def _rows_where(scores: pd.DataFrame, wanted: dict[str, list[Any]]) -> pd.DataFrame:
    for key, values in wanted.items():
        if key not in ("algo", "env", "seed"):
            raise ValueError(f"a score table is filtered by algo, env or seed, not by {key!r}")
        scores = scores[scores[key].astype(str).isin(list(map(str, values)))]
    return scores
