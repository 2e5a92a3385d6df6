import json
from typing import Annotated, Any

import typer

from rollbook.cli import annotations
from rollbook.cli.output import print_table
from rollbook.core.configs import config_text
from rollbook.core.text import counted


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not (key := key.strip()):
        raise ValueError(f"--set takes KEY=VALUE, as in algo=ppo, and not {text!r}")
    if key in ("algo", "env"):
        return key, value
    try:
        written = {"True": "true", "False": "false", "None": "null"}.get(value, value)
        return key, json.loads(written, parse_constant=str)
    except ValueError:
        return key, value


@annotations.choosing
def command(
    path: annotations.Path,
    settings: Annotated[
        list[str],
        typer.Option("--set", metavar="KEY=VALUE", help="The algo, env or seed, or a dotted config key."),
    ],
    yes: annotations.Yes = False,
    **choice: Any,
) -> None:
    """Correct the labels and config keys of runs. The old values stay on record."""
    from rollbook.transfer.annotations import corrections_for, relabel

    wanted = dict(map(_setting, settings))
    runs = annotations.chosen(path, **choice)
    planned = [(member, changes) for member, changes in corrections_for(runs, wanted) if changes]
    if not planned:
        print("The runs have these values already.")
        return
    rows = [
        (member.id, one.key, None if one.old is None else config_text(one.old), config_text(one.new))
        for member, changes in planned
        for one in changes
    ]
    print_table(["run", "key", "old", "new"], rows)
    annotations.confirm(f"Relabel {counted(len(planned), 'run')}", yes)
    relabel(planned)
    print(f"Relabelled {counted(len(planned), 'run')}.")
