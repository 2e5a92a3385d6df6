from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rollbook.cache import disk as disk_cache
from rollbook.cli import options
from rollbook.cli.output import print_json, printable
from rollbook.core import findings
from rollbook.core.masking import hide
from rollbook.core.model import OWN_FORMAT, Histogram, Source
from rollbook.store.io.s3 import is_remote

if TYPE_CHECKING:
    from rollbook.query.run_view import RunView


def _missing_attachments(source: Source) -> list[str]:
    problems = []
    for attachment in source.attachments():
        try:
            if not isinstance(attachment.content, Histogram):
                attachment.content.size()
        except (FileNotFoundError, PermissionError) as error:
            problems.append(f"the attachment {attachment.name!r} at step {attachment.step}: {error}")
    return problems


def _mask(source: Source) -> tuple[int, list[str]]:
    """The number of files that were rewritten, and the problems."""
    if source.info.format != OWN_FORMAT:
        return 0, ["is another tool's log, and is not masked; `rollbook import` makes a masked copy"]
    if is_remote(source.path):
        return 0, ["is in a bucket, and is not masked; mask a local copy, and put that in its place"]
    if source.info.status == "running" or source.problems:
        return 0, ["is running or damaged, and is not masked"]
    from rollbook.store.cleaning import clean_run

    cleaned = clean_run(source.path)
    return cleaned.files, [f"{path} still holds a secret; rename or remove it" for path in cleaned.left]


@disk_cache.bypassed()
def _check(member: "RunView", seal: bool, assume_dead: bool, mask: bool) -> dict[str, Any]:
    from rollbook.store.sealing import seal_run

    source = member.source
    points = sum(len(series.step) for series in source.scalars())
    episodes = sum(len(stretch.step) for stretch in source.episodes())
    problems = _missing_attachments(source)
    sealable = seal and source.info.format == OWN_FORMAT and not is_remote(source.path)
    sealed = len(seal_run(source.path, assume_dead=assume_dead)) if sealable else 0
    unsealed = source.unsealed()
    counts = {"points": points, "episodes": episodes, "sealed": sealed, "unsealed": unsealed}
    if mask:
        counts["masked"], unmasked = _mask(source)
        problems += unmasked
    return {
        "run": hide(member.id),
        "status": member.info.status,
        **counts,
        "problems": [*source.problems, *problems],
    }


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
    mask: Annotated[
        bool, typer.Option("--mask", help="Mask the secrets that runs hold, in place. Do so in every copy.")
    ] = False,
    where: options.Where = None,
    pattern: options.Pattern = None,
    step: options.Step = None,
    as_json: options.AsJson = False,
) -> None:
    """Read every record and report damage. Exits with 1 if there is any."""
    with options.open_runs(paths, pattern=pattern, step=step, where=where) as runs, findings.collect():
        # An interruption must stop all sealing at once.
        executor = replace(runs.executor, uses_all_cores=not (seal or assume_dead or mask))
        work = partial(_check, seal=seal or assume_dead, assume_dead=assume_dead, mask=mask)
        results = list(executor.map("Checking", work, runs.members))
    damaged = [result for result in results if result["problems"]]
    if as_json:
        print_json(results)
    else:
        for result in results:
            for problem in result["problems"]:
                print(printable(f"{result['run']}: {problem}"))
            if result["sealed"]:
                print(printable(f"{result['run']}: sealed {result['sealed']} of its journals"))
            if result.get("masked"):
                print(printable(f"{result['run']}: masked secrets in {result['masked']} of its files"))
            if result["unsealed"] and result["status"] != "running" and not result["problems"]:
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
