import sys
from pathlib import Path
from typing import Annotated

import typer

from rollbook.cli import options
from rollbook.cli.output import printable
from rollbook.store.remote import require_local


def command(
    paths: options.Paths,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .png, .pdf or .svg file.")
    ] = Path("curves.png"),
    metric: options.Metric = None,
    x: Annotated[str, typer.Option("--x", help="The x axis: step, time or episode.")] = "step",
    bins: Annotated[int, typer.Option(help="Points on each curve, at most.")] = 100,
    band: Annotated[str, typer.Option(help="ci (Student t), std, sem or minmax, over seeds.")] = "ci",
    level: Annotated[float, typer.Option(help="The confidence level of a ci band.")] = 0.95,
    clock: Annotated[str | None, typer.Option(help="For a metric that is on several clocks.")] = None,
    columns: Annotated[int | None, typer.Option(help="Panels in a row.")] = None,
    ylabel: Annotated[str | None, typer.Option(help="By default the metric and the band.")] = None,
    by: options.By = None,
    where: options.Where = None,
    pattern: options.Pattern = None,
    step: options.Step = None,
    rename: options.Rename = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Draw learning curves: a panel for each env, with a curve and band for each algo."""
    from rollbook.query.choose import default_metric
    from rollbook.report.canvas import format_of, save
    from rollbook.report.curves import plot

    require_local(output)
    format_of(output)
    with options.open_runs(
        paths, pattern=pattern, step=step, rename=rename, where=where, scheduler=scheduler
    ) as runs:
        if metric is None:
            runs, metric, reason = default_metric(runs)
            print(printable(reason), file=sys.stderr)
        keys = options.group_keys(by)
        figure = plot(
            runs,
            metric,
            by=keys,
            x=x,
            bins=bins,
            band=band,
            level=level,
            clock=clock,
            columns=columns,
            ylabel=ylabel,
        )
    save(figure, output)
    print(f"Wrote {printable(str(output))}")
