import sys
from typing import Annotated

import typer

from rollbook.cli import options
from rollbook.cli.output import print_json, print_table
from rollbook.query import groups


def _seeds(seeds: list[int | None]) -> int | str | None:
    if len(seeds) == 1:
        return seeds[0]
    consecutive = seeds == list(range(seeds[0] or 0, (seeds[0] or 0) + len(seeds)))
    return f"{seeds[0]}..{seeds[-1]}" if consecutive else ",".join(map(str, seeds))


def command(
    paths: Annotated[list[str] | None, typer.Argument(metavar="[PATH]...", help="By default, runs.")] = None,
    where: options.Where = None,
    by: Annotated[list[str] | None, typer.Option(metavar="KEY", help="Also show this config key.")] = None,
    pattern: options.Pattern = None,
    step: options.Step = None,
    as_json: options.AsJson = False,
) -> None:
    """List runs with their labels, status and last step."""
    with options.open_runs(
        paths or ["runs"], pattern=pattern, step=step, where=where, allow_empty=True
    ) as runs:
        listed = list(zip(runs.members, runs.infos(), strict=True))
    keys = options.group_keys(by)[2:]
    groups.check_keys(keys, [info for _, info in listed])
    if as_json:
        rest = ("status", "last_step", "format", "path", "tags", "excluded", "config")
        print_json(
            [
                {"run": info.id, "algo": info.algo, "env": info.env, "seed": seed}
                | {name: getattr(info, name) for name in rest}
                for member, info in listed
                for _, seed in member.seeds(info)
            ]
        )
        return
    if not listed:
        print("No runs found.", file=sys.stderr)
        return

    infos = [info for _, info in listed]
    columns = {
        "run": [info.id for info in infos],
        "algo": [info.algo for info in infos],
        "env": [info.env for info in infos],
        "seed": [_seeds([seed for _, seed in member.seeds(info)]) for member, info in listed],
        "status": [info.status + " (excluded)" * bool(info.excluded) for info in infos],
        "last step": [info.last_step for info in infos],
    }
    if any(info.format != "rollbook" for info in infos):
        columns["format"] = [info.format for info in infos]
    if any(info.tags for info in infos):
        columns["tags"] = [",".join(info.tags) or None for info in infos]
    columns |= {key: [groups.lookup(info, None, key) for info in infos] for key in keys if key not in columns}
    print_table(list(columns), zip(*columns.values(), strict=True))
