import warnings
from typing import Annotated, Any

import typer

from rollbook.cli import options
from rollbook.cli.output import print_json, printable
from rollbook.model import RollbookWarning
from rollbook.query.member import Member
from rollbook.store.folder import LocalFolder
from rollbook.store.sealing import seal_run
from rollbook.store.source import StoredRun


def _check(member: Member, seal: bool, assume_dead: bool) -> dict[str, Any]:
    source = member.source
    points = sum(len(series.step) for series in source.scalars())
    episodes = sum(len(stretch.step) for stretch in source.episodes())
    sealed = unsealed = 0
    if isinstance(source, StoredRun):
        if seal and isinstance(source.folder, LocalFolder):
            sealed = len(seal_run(source.folder.path, assume_dead=assume_dead))
        unsealed = source.unsealed()
    counts = {"points": points, "episodes": episodes, "sealed": sealed, "unsealed": unsealed}
    return {"run": member.id, "status": member.info.status, **counts, "problems": list(source.problems)}


def command(
    paths: options.Paths,
    seal: Annotated[
        bool, typer.Option("--seal", help="Seal the journals of writers that are known to be gone.")
    ] = False,
    assume_dead: Annotated[
        bool,
        typer.Option(
            "--assume-dead",
            help="Also seal those silent for 10 minutes on other hosts, once their jobs have ended.",
        ),
    ] = False,
    where: options.Where = None,
    pattern: options.Pattern = None,
    step: options.Step = None,
    as_json: options.AsJson = False,
) -> None:
    """Read every record and report damage. Exits with 1 if there is any."""
    with options.open_runs(paths, pattern=pattern, step=step, where=where) as runs, warnings.catch_warnings():
        warnings.simplefilter("ignore", RollbookWarning)  # They are the result here.
        results = list(
            runs.spread.map("Checking", lambda m: _check(m, seal or assume_dead, assume_dead), runs.members)
        )
    damaged = [result for result in results if result["problems"]]
    if as_json:
        print_json(results)
    else:
        for result in results:
            for problem in result["problems"]:
                print(printable(f"{result['run']}: {problem}"))
            if result["sealed"]:
                print(printable(f"{result['run']}: sealed {result['sealed']} of its journals"))
            if result["unsealed"] and result["status"] != "running":
                advice = (
                    "their writers may be alive on another host" if seal else "--seal turns them into Parquet"
                )
                print(printable(f"{result['run']}: {result['status']}, with unsealed journals; {advice}"))
        points, episodes = (sum(result[kind] for result in results) for kind in ("points", "episodes"))
        verdict = f"{len(damaged)} with problems" if damaged else "no damage"
        noun = "run" if len(results) == 1 else "runs"
        print(f"Checked {len(results):,} {noun}, {points:,} points and {episodes:,} episodes: {verdict}.")
    if damaged:
        raise typer.Exit(1)
