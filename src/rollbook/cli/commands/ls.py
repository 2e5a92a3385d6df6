import sys
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rollbook.cli import options
from rollbook.cli.output import print_json, print_table
from rollbook.core.model import OWN_FORMAT, RunInfo
from rollbook.store.io.s3 import is_remote

if TYPE_CHECKING:
    from rollbook.query import Runs
    from rollbook.query.run_view import RunView

# Finding NaN takes a pass over the points, and a listing must stay quick.
_MOST_RUNS_SEARCHED, _MOST_POINTS_SEARCHED = 200, 5_000_000


def _seeds(seeds: list[int | None]) -> int | str | None:
    if len(seeds) == 1:
        return seeds[0]
    consecutive = seeds == list(range(seeds[0] or 0, (seeds[0] or 0) + len(seeds)))
    return f"{seeds[0]}..{seeds[-1]}" if consecutive else ",".join(map(str, seeds))


def _nonfinite(runs: "Runs", infos: list[RunInfo]) -> dict[str, set[int]]:
    """The seed indices with NaN or infinity in each local run of rollbook's own, if there are few."""
    pairs = zip(runs.members, infos, strict=True)
    own = [run for run, info in pairs if info.format == OWN_FORMAT and not is_remote(info.path)]
    if len(own) > _MOST_RUNS_SEARCHED or (
        sum(count.points for run in own for count in run.metrics()) > _MOST_POINTS_SEARCHED
    ):
        print("These are too many to search for NaN here; rollbook diagnose does.", file=sys.stderr)
        return {}
    found = runs.executor.map("Checking", _seeds_with_nan, own)
    return dict(zip((run.id for run in own), found, strict=True))


def _seeds_with_nan(run: "RunView") -> set[int]:
    """The rule for NaN loads pandas, which takes longer than a listing, so it waits until there is one."""
    import numpy as np

    if all(np.isfinite(series.value).all() for series in chain(run.scalars(), run.episode_columns())):
        return set()
    from rollbook.analysis.diagnosis.summaries import seeds_with_nan

    return seeds_with_nan(run)


def _mean(scores: list[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return sum(known) / len(known) if known else None


def _sorted(rows: list[int], values: list[Any], *, descending: bool) -> list[int]:
    """Runs without a value come last in either direction."""
    from rollbook.query import groups

    lacking = {row for row in rows if values[row] is None or values[row] != values[row]}
    known = [row for row in rows if row not in lacking]
    known.sort(key=lambda row: groups.sort_key([values[row]]), reverse=descending)
    return known + sorted(lacking)


def command(
    paths: Annotated[list[str] | None, typer.Argument(metavar="[PATH]...", help="By default, runs.")] = None,
    where: options.Where = None,
    by: Annotated[list[str] | None, typer.Option(metavar="KEY", help="Also show this config key.")] = None,
    metric: Annotated[
        list[str] | None, typer.Option("--metric", "-m", help="Also show this metric's score.")
    ] = None,
    how: Annotated[
        str | None, typer.Option(help="The score: final, last, best or auc.", show_default="final")
    ] = None,
    sort: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Sort by a metric, highest first, or by a label or config key."),
    ] = None,
    reverse: Annotated[bool, typer.Option("--reverse", help="Sort the other way.")] = False,
    pattern: options.Pattern = None,
    step: options.Step = None,
    as_json: options.AsJson = False,
) -> None:
    """List runs with their labels, status and last step."""
    from rollbook.query import groups

    keys, metrics = list(options.group_keys(by)[2:]), list(metric or [])
    study = options.study_from(paths or ["runs"], pattern=pattern, step=step, where=where)
    with options.reading(None) as loading:
        runs = study.runs(**loading)
        infos = runs.infos()
        groups.check_keys(keys, infos)
        if sort and sort not in (*metrics, *keys, *groups.LABELS, "last_step"):
            is_setting = any(groups.lookup(info, None, sort) is not None for info in infos)
            (keys if is_setting else metrics).append(sort)
        scores, studies = {}, {name: study.changed(metric=name, how=how) for name in metrics}
        if metrics and infos:
            from rollbook.analysis.diagnosis.summaries import seed_scores

            scores = {name: seed_scores(runs, own) for name, own in studies.items()}
        broken = _nonfinite(runs, infos)

    # A row is a run with some of its seeds: one in JSON, and all in the table.
    listed = [
        (info, seeds)
        for member, info in zip(runs.members, infos, strict=True)
        for seeds in ([[one] for one in member.seeds(info)] if as_json else [member.seeds(info)])
    ]
    has_nan = [any(index in broken.get(info.id, ()) for index, _ in seeds) for info, seeds in listed]
    means = {
        name: [_mean([own.get((info.id, seed)) for _, seed in seeds]) for info, seeds in listed]
        for name, own in scores.items()
    }
    order = list(range(len(listed)))
    if sort in means:
        order = _sorted(order, means[sort], descending=not reverse)
    elif sort:
        values = [
            info.last_step if sort == "last_step" else groups.SeedRun(info, seeds[0][1], 0).value(sort)
            for info, seeds in listed
        ]
        order = _sorted(order, values, descending=reverse)
    elif reverse:
        order.reverse()

    if as_json:
        rest = ("status", "last_step", "format", "path", "tags", "excluded", "variant", "config")
        records = [
            {"run": info.id, "algo": info.algo, "env": info.env, "seed": seeds[0][1]}
            | {name: getattr(info, name) for name in rest}
            | {"nonfinite": has_nan[row] if info.id in broken else None}
            | ({"metrics": {name: own[row] for name, own in means.items()}} if means else {})
            for row, (info, seeds) in enumerate(listed)
        ]
        print_json([records[row] for row in order])
        return
    if not listed:
        print("No runs found.", file=sys.stderr)
        return

    columns = {
        "run": [info.id for info in infos],
        "algo": [info.algo for info in infos],
        "env": [info.env for info in infos],
        "seed": [_seeds([seed for _, seed in seeds]) for _, seeds in listed],
        "status": [
            info.status + " (NaN)" * nan + " (excluded)" * bool(info.excluded)
            for info, nan in zip(infos, has_nan, strict=True)
        ],
        "last step": [info.last_step for info in infos],
    }
    if any(info.variant for info in infos):
        columns["variant"] = [info.variant for info in infos]
    if any(info.format != "rollbook" for info in infos):
        columns["format"] = [info.format for info in infos]
    if any(info.tags for info in infos):
        columns["tags"] = [",".join(info.tags) or None for info in infos]
    columns |= {key: [groups.lookup(info, None, key) for info in infos] for key in keys if key not in columns}
    budget = "" if study.until is None else f" at {study.until:,.0f}"
    columns |= {f"{name} ({studies[name].how}{budget})": own for name, own in means.items()}
    rows = list(zip(*columns.values(), strict=True))
    print_table(list(columns), [rows[row] for row in order])
