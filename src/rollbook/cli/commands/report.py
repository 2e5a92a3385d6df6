import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from rollbook.cli import options, results
from rollbook.cli.output import printable
from rollbook.model import RollbookWarning

_MOST_FINDINGS_SHOWN = 10


def command(
    paths: options.Paths,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The report's folder.")
    ] = Path("report"),
    metric: options.Metric = None,
    how: options.How = "final",
    share: options.Share = 0.1,
    normalize: results.Normalize = None,
    baseline: results.Baseline = None,
    title: Annotated[str, typer.Option(help="The page's heading.")] = "Results",
    bins: Annotated[int, typer.Option(help="Points on each learning curve, at most.")] = 100,
    level: results.Level = 0.95,
    interval: results.Interval = "calibrated",
    reps: results.Reps = 10_000,
    seed: results.Seed = 0,
    task_bootstrap: results.TaskBootstrap = False,
    by: options.By = None,
    where: options.Where = None,
    as_scores: results.AsScores = False,
    pattern: options.Pattern = None,
    step: options.Step = None,
    rename: options.Rename = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Write a paper's results from logs or score tables: a web page, figures, tables, methods and checks."""
    from rollbook.report.inputs import collected_warnings
    from rollbook.report.writer import write_report

    loading = {"pattern": pattern, "step": step, "rename": rename, "scheduler": scheduler}
    with (
        collected_warnings() as remarks,
        results.open_results(paths, as_scores=as_scores, where=where, **loading) as found,
    ):
        report = write_report(
            found,
            output,
            metric=metric,
            how=how,
            share=share,
            by=options.group_keys(by),
            normalize=normalize,
            baseline=baseline,
            bins=bins,
            reps=reps,
            level=level,
            interval=interval,
            seed=seed,
            task_bootstrap=task_bootstrap,
            title=title,
            notes=remarks,
        )
    if report.metric_choice:
        print(printable(report.metric_choice), file=sys.stderr)
    for finding in report.findings[:_MOST_FINDINGS_SHOWN]:
        warnings.warn(finding, RollbookWarning, stacklevel=1)
    if unshown := report.findings[_MOST_FINDINGS_SHOWN:]:
        warnings.warn(
            f"{len(unshown):,} more findings are in the report's checks.", RollbookWarning, stacklevel=1
        )
    print(f"Wrote {printable(str(report.page))}")
