from typing import TYPE_CHECKING, Annotated, Any

import typer

from rollbook.analysis.rounding import Interval, shared_decimals
from rollbook.cli import options
from rollbook.cli.output import print_json, print_table, printable

if TYPE_CHECKING:
    from rollbook.analysis.results import Analysis
    from rollbook.analysis.sweeps.sweep import Sweep

_SCALE = {name: options.COMPARISON[name] for name in ("normalize", "statistic", "reps", "seed")}


@options.taking(options.RUNS, options.SCORES, _SCALE)
def command(
    paths: options.Paths,
    per_env: Annotated[bool, typer.Option("--per-env", help="Rank the settings on each env apart.")] = False,
    top: Annotated[int, typer.Option(min=0, help="Print so many settings of each algo; 0 for all.")] = 20,
    as_json: options.AsJson = False,
    **given: Any,
) -> None:
    """Rank each algo's settings, and correct the best one's score for having been chosen.

    The settings are told apart by the config keys that vary, or by those of --by.
    """
    scheduler = given.pop("scheduler")
    study = options.study_from(paths, **given)
    # Without a `by`, the analysis would first choose each algo's best setting to stand for it.
    with options.analyzed(study.changed(by=list(study.by)), scheduler) as analysis:
        sweeps = analysis.sweeps.all(per_env)
        analysis.note(analysis.sweeps.run_findings)
        analysis.note(one for sweep in sweeps for one in sweep.findings)
        results = [_described(sweep) for sweep in sweeps]
    if as_json:
        about = {
            "metric": analysis.metric,
            "statistic": analysis.study.statistic,
            "level": analysis.study.level,
        }
        about["better"] = analysis.study.better or "higher"
        about["normalize"] = analysis.sweeps.scale.kind
        print_json(about | {"sweeps": results, "findings": [vars(one) for one in analysis.noted]})
        return
    for sweep in sweeps:
        _print(sweep, top)
    _print_legend(analysis)


def _print_legend(analysis: "Analysis") -> None:
    from rollbook.stats.estimators import STATISTICS

    study, scale = analysis.study, analysis.sweeps.scale
    score = f"the {STATISTICS[study.statistic]} of {scale.adjective}{study.how} {analysis.name}"
    if study.better == "lower":
        score += f" (lower {analysis.name} is better)"
    print(
        printable(
            f"Score: {score}, with {study.level * 100:g}% intervals that are not corrected for the ranking."
        )
    )
    print("*: cannot be told from the best.")


def _described(sweep: "Sweep") -> dict[str, Any]:
    table = sweep.table.astype(object).where(sweep.table.notna(), None)
    settings = [row | {"values": sweep.space.values(row["config"])} for row in table.to_dict("records")]
    return sweep.best | {"env": sweep.env, "keys": list(sweep.keys), "settings": settings}


def _print(sweep: "Sweep", top: int) -> None:
    shown = sweep.table.head(top) if top else sweep.table
    decimals = shared_decimals(Interval(row.value, row.low, row.high) for row in shown.itertuples())
    rows: list[tuple[Any, ...]] = []
    for row in shown.itertuples():
        if row.config in sweep.unranked:
            rows.append((None, "", row.config, "-", None, row.note))
        else:
            score = str(Interval(row.value, row.low, row.high, decimals))
            rows.append((int(row.rank), "*" if row.tied else "", row.config, score, int(row.seeds), row.note))
    print(printable(sweep.heading))
    print_table(["rank", "", "setting", "score", "seeds", "note"], rows)
    if len(hidden := sweep.table[len(shown) :]):
        print(
            f"... and {len(hidden)} more, {hidden['tied'].eq(True).sum()} of them with *. --top 0 shows all."
        )
    print(printable(sweep.verdict), end="\n\n")
