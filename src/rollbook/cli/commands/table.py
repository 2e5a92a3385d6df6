import math
import sys
from typing import Annotated, Any

import typer

from rollbook.cli import options
from rollbook.cli.output import print_json, print_table, printable


def _rounded(rows: list[dict[str, Any]], row: dict[str, Any]) -> tuple[str, str]:
    """The same decimals throughout an env: 3 digits of its largest score, or 2 of its widest interval."""
    peers = [peer for peer in rows if peer["env"] == row["env"]]
    sizes = [max((abs(peer["score"]) for peer in peers if math.isfinite(peer["score"])), default=0) / 100]
    sizes.append(
        max((peer["high"] - peer["low"] for peer in peers if math.isfinite(peer["low"])), default=0) / 10
    )
    decimals = max((-math.floor(math.log10(size)) for size in sizes if 0 < size < math.inf), default=2)
    style = f".{max(decimals, 1)}f" if decimals <= 8 else ".3g"
    interval = "-" if math.isnan(row["low"]) else f"[{row['low']:{style}}, {row['high']:{style}}]"
    return f"{row['score']:{style}}", interval


def command(
    paths: options.Paths,
    metric: options.Metric = None,
    how: options.How = "final",
    share: options.Share = 0.1,
    clock: Annotated[str | None, typer.Option(help="For a metric that is on several clocks.")] = None,
    level: Annotated[float, typer.Option(help="The interval's confidence level.")] = 0.95,
    by: options.By = None,
    where: options.Where = None,
    pattern: options.Pattern = None,
    step: options.Step = None,
    rename: options.Rename = None,
    scheduler: options.Scheduler = None,
    as_json: options.AsJson = False,
) -> None:
    """Print the score of each algo on each env, with its interval and the number of seeds."""
    from rollbook.query.choose import default_metric
    from rollbook.query.scores import score_table

    with options.open_runs(
        paths, pattern=pattern, step=step, rename=rename, where=where, scheduler=scheduler
    ) as runs:
        if metric is None:
            runs, metric, reason = default_metric(runs)
            print(printable(reason), file=sys.stderr)
        scores = runs.scores(metric, how=how, share=share, by=options.group_keys(by), clock=clock)
    rows = score_table(scores, level)
    if as_json:
        print_json([row | {"metric": metric, "how": how, "level": level} for row in rows])
        return
    texts = [_rounded(rows, row) for row in rows]
    width = max(len(score) for score, _ in texts)
    print_table(
        ["env", "algo", "score".rjust(width), f"{level * 100:g}% interval", "seeds"],
        [
            (row["env"], row["algo"], score.rjust(max(width, 5)), interval, row["n"])
            for row, (score, interval) in zip(rows, texts, strict=True)
        ],
    )
    print(
        f"\nScore: {how} {printable(metric)} ({scores.attrs['definition']}). Interval: Student t over seeds."
    )
