import os
from collections import defaultdict
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rollbook.cli import options
from rollbook.cli.confirmation import print_guesses
from rollbook.cli.output import print_json, print_table, printable
from rollbook.core.text import counted, some_of

if TYPE_CHECKING:
    from rollbook.analysis.explanation import Explanation

_SHOWN = 20


@options.taking(options.READING, options.METRIC, on_dask=False)
def command(
    paths: options.Paths,
    everything: Annotated[bool, typer.Option("--all", help="List every run and file.")] = False,
    as_json: options.AsJson = False,
    **given: Any,
) -> None:
    """Show how a folder is understood, and the flags that settle what is unknown."""
    from rollbook.analysis.explanation import explain

    study = options.study_from(paths, **given)
    if not study.paths:
        options.refuse_study_file(paths, "each of its sources has options of its own")
    found = explain(study)
    if as_json:
        print_json({"formats": found.formats} | asdict(found))
        return
    most = None if everything else _SHOWN
    formats = ", ".join(f"{name} ({counted(count, 'run')})" for name, count in found.formats.most_common())
    print(f"Formats: {printable(formats) or 'none, so there are no runs'}")
    if found.runs:
        _print_runs(found, most)
        print_guesses(found, most)
    _print_files(found.passed_over, most)
    notes = [*filter(None, [found.choice]), *(finding.message for finding in found.findings)]
    if notes:
        print("\nNotes:", *(f"  {printable(note)}" for note in notes), sep="\n")
    for advice in found.advice:
        print(f"\n{printable(advice.problem)}:\n  {printable(advice.flags)}")


def _print_runs(found: "Explanation", most: int | None) -> None:
    from rollbook.analysis.explanation import ROLES

    roles = [role for role in ROLES if role != "variant" or any(found.origins(role))]
    print()
    print_table(
        ["run", *roles], [[run.run, *(run.facts[role].value for role in roles)] for run in found.runs[:most]]
    )
    if most is not None and found.runs[most:]:
        print(f"and {len(found.runs) - most:,} more (--all lists them)")
    print()
    print_table(
        ["label", "runs", "from", "values"],
        [
            (
                role,
                len(facts),
                origin or "unknown",
                some_of([*dict.fromkeys(fact.value for fact in facts)], 4) if origin else None,
            )
            for role in roles
            for origin, facts in found.origins(role).items()
            if origin or role != "variant"
        ],
    )


def _print_files(passed_over: dict[str, str], most: int | None) -> None:
    by_reason = defaultdict(list)
    for path, reason in passed_over.items():
        by_reason[reason].append(os.path.relpath(path))
    if by_reason:
        print(f"\nPassed over: {counted(len(passed_over), 'file')}")
    for reason, paths in by_reason.items():
        print(f"  {printable(reason)}", *(f"    {printable(path)}" for path in paths[:most]), sep="\n")
        if most is not None and paths[most:]:
            print(f"    and {len(paths) - most:,} more (--all lists them)")
