import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from rollbook.cli import options
from rollbook.cli.output import printable
from rollbook.core import findings

# However many runs there are, watching takes at most a fifth of a core, which may be a login node's.
_REST_PER_WORK = 4


def command(
    paths: options.Paths,
    metric: options.Metric = None,
    every: Annotated[float, typer.Option(metavar="SECONDS", min=0.1, help="The time between updates.")] = 2,
    once: Annotated[
        bool, typer.Option("--once", help="Print everything once, as without a terminal.")
    ] = False,
    where: options.Where = None,
    pattern: options.Pattern = None,
    labels: options.Labels = None,
    step: options.Step = None,
    rename: options.Rename = None,
) -> None:
    """Watch runs live in the terminal: progress, speed, time left, faults and curves. Ctrl-C stops it."""
    from rich.console import Console
    from rich.live import Live

    from rollbook.analysis import loading as sources
    from rollbook.analysis.diagnosis import Objective
    from rollbook.cli.watch_screen import screen
    from rollbook.live.overview import Monitor
    from rollbook.live.watcher import Watcher
    from rollbook.query import Runs

    study = options.study_from(
        paths, metric=metric, pattern=pattern, labels=labels, step=step, rename=rename, where=where
    )
    console, monitor = Console(), Monitor(study, Objective.of(options.study_from(paths)))
    if once or not sys.stdout.isatty() or console.is_dumb_terminal:
        with options.reading(None) as loading:
            overview = monitor.overview(sources.load_runs(study, **loading))
        console.print(screen(overview, console.width, None))
        for fault in (fault for state in overview.states for fault in state.faults):
            print(printable(f"{fault.run}: {fault.summary}"))
        for remark in overview.remarks:
            findings.add("other", remark)
        return

    watcher = Watcher(study)
    with (
        suppress(KeyboardInterrupt),
        Live("Reading…", console=console, screen=True, auto_refresh=False) as live,
    ):
        live.refresh()
        while True:
            began = time.process_time()
            watcher.refresh()
            watcher.scan_some()
            overview = monitor.overview(Runs([run.member for run in watcher.runs.values()]))
            overview.remarks[:0] = watcher.messages
            due, size = time.monotonic() + max(every, _REST_PER_WORK * (time.process_time() - began)), None
            while size is None or time.monotonic() < due:
                if size != (size := console.size):
                    live.update(screen(overview, *size), refresh=True)
                time.sleep(0.1)
