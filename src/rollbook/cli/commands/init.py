import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rollbook.cli import options
from rollbook.cli.confirmation import confirmed
from rollbook.cli.output import printable
from rollbook.store.io.s3 import require_local


@options.taking(options.RUNS, options.SCORES)
def command(
    paths: options.Paths,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The study file.")] = Path(
        "study.toml"
    ),
    **given: Any,
) -> None:
    """Write a commented study file for the runs under a path. In a terminal, confirm their labels first."""
    from rollbook.analysis.template import first_study

    require_local(output)
    options.refuse_study_file(paths, "init starts a new one")
    if output.exists():
        raise FileExistsError(f"{output} exists already; name another file with --output")
    if output.suffix != ".toml":
        raise ValueError(f"a study file's name ends in .toml, and {output} does not")
    scheduler = given.pop("scheduler")
    study = options.study_from(paths, **given)
    if sys.stdin.isatty() and sys.stdout.isatty() and not study.as_scores:
        study = confirmed(study)
    with options.analyzed(study, scheduler) as analysis:
        text = first_study(analysis, output.absolute())
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(text, encoding="utf-8")
    print(f"Wrote {printable(str(output))}")
