from dataclasses import asdict, replace
from typing import Annotated

import typer

from rollbook.cli import options
from rollbook.cli.output import print_json, print_table, printable
from rollbook.core.configs import config_text


def command(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="[FOLDER] A B", help="Two runs' paths, or a folder and parts of two ids in it."
        ),
    ],
    pattern: options.Pattern = None,
    step: options.Step = None,
    rename: options.Rename = None,
    as_json: options.AsJson = False,
) -> None:
    """Show how two runs differ: config, commit, uncommitted changes, packages and final metrics."""
    from rollbook.analysis.diagnosis.differences import differences

    if len(names) not in (2, 3):
        raise typer.BadParameter("give the paths of two runs, or a folder and the ids of two runs in it")
    pair = []
    for paths, ids in [(names[:1], names[1:])] if len(names) == 3 else [([path], [None]) for path in names]:
        with options.open_runs(paths, pattern=pattern, step=step, rename=rename) as runs:
            pair += [runs.one(id) for id in ids]
    if len(names) == 2 and pair[0].id == pair[1].id:
        pair = [replace(run, id=path) for run, path in zip(pair, names, strict=True)]
    found = differences(*pair)
    if as_json:
        print_json(asdict(found))
        return

    print("\n".join(f"{side}  {printable(id)}" for side, id in zip("AB", found.runs, strict=True)))
    sections = {
        "run": found.labels,
        "config": found.config,
        "origin": found.provenance,
        "package": found.packages,
    }
    for title, pairs in sections.items():
        if pairs:
            print()
            rows = [
                (key, *(one if one is None else config_text(one) for one in own))
                for key, own in pairs.items()
            ]
            print_table([title, "A", "B"], rows)
    if not found.config:
        print("\nNo recorded setting differs.")
    for side, patches in zip("AB", found.changes, strict=True):
        if patches:
            print(f"\nUncommitted changes that only {side} has:")
            print("\n".join(printable(line.expandtabs()) for line in "".join(patches).splitlines()))
    if found.metrics:
        print()
        print_table(["final score", "A", "B"], [(name, *own) for name, own in found.metrics.items()])
    if found.unknown:
        print("", *map(printable, found.unknown), sep="\n")
