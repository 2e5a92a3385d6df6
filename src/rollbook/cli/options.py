"""The arguments that several commands share, and the runs that they select."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any

import typer

from rollbook.cli.output import progress_bar
from rollbook.extras import require
from rollbook.query import Runs, load

Paths = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Stores, runs, or other tools' folders and files.")
]
Pattern = Annotated[
    str | None, typer.Option(help="Labels from other tools' paths, as in '{algo}/{env}/seed{seed}'.")
]
Step = Annotated[str | None, typer.Option(help="A table's step column, or 'row' to number the rows.")]
Rename = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD=NEW", help="Map a metric name onto another; OLD may contain *."),
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        "--where",
        "-w",
        metavar="KEY=VALUE",
        help="Keep runs with this label, tag or config value; A,B allows both.",
    ),
]
By = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY", help="Group by this label or config key, beside algo and env."),
]
Metric = Annotated[
    str | None,
    typer.Option("--metric", "-m", help="By default the evaluation return, else the training return."),
]
How = Annotated[str, typer.Option(help="The score: final, last, best or auc.")]
Share = Annotated[float, typer.Option(help="The last share of steps that 'final' averages.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Read on this Dask scheduler's workers.")
]


def group_keys(by: list[str] | None) -> tuple[str, ...]:
    given = [key.strip() for keys in by or [] for key in keys.split(",") if key.strip()]
    return tuple(dict.fromkeys(["algo", "env", *given]))


def _pairs(
    items: list[str] | None, flag: str, form: str, *, split_last: bool = False
) -> list[tuple[str, str]]:
    pairs = [(item.rpartition if split_last else item.partition)("=") for item in items or []]
    for (left, equals, _), item in zip(pairs, items or [], strict=True):
        if not left or not equals:
            raise ValueError(f"{flag} takes {form}, not {item!r}")
    return [(left, right) for left, _, right in pairs]


def _readings(text: str) -> list[Any]:
    """A command line has no types, so `1e-3` stands for the text and for the number alike."""
    readings: list[Any] = []
    for part in dict.fromkeys([text, *text.split(",")]):
        readings.append(part)
        try:
            readings.append(json.loads({"True": "true", "False": "false", "None": "null"}.get(part, part)))
        except ValueError:
            continue
    return readings


def conditions(where: list[str] | None) -> dict[str, list[Any]]:
    """The values that `--where` allows for each key."""
    wanted: dict[str, list[Any]] = {}
    for key, text in _pairs(where, "--where", "KEY=VALUE"):
        wanted.setdefault(key, []).extend(_readings(text))
    return wanted


def renames(rename: list[str] | None) -> dict[str, str]:
    return dict(_pairs(rename, "--rename", "OLD=NEW", split_last=True))


@contextmanager
def open_runs(
    paths: list[str],
    *,
    pattern: str | None = None,
    step: str | None = None,
    rename: list[str] | None = None,
    where: list[str] | None = None,
    scheduler: str | None = None,
    allow_empty: bool = False,
) -> Iterator[Runs]:
    """The selected runs, with a progress bar while the block lasts. Print results after it."""
    wanted = conditions(where)
    with ExitStack() as stack:
        client = None
        if scheduler is not None:
            client = stack.enter_context(require("distributed", "dask").Client(scheduler, timeout=15))
        progress = stack.enter_context(progress_bar())
        runs = load(
            paths, pattern=pattern, step=step, rename=renames(rename), client=client, progress=progress
        )
        if not runs and not allow_empty:
            raise ValueError(f"no runs found in {', '.join(paths)}")
        selected = runs.where(**wanted) if wanted else runs
        if not selected and not allow_empty:
            raise ValueError(f"none of the {len(runs)} runs matches {' and '.join(where or [])}")
        yield selected
