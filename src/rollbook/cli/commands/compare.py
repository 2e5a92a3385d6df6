import sys
import warnings
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from rollbook.cli import options, results
from rollbook.cli.output import print_json, print_table, printable
from rollbook.model import RollbookWarning
from rollbook.text import some_of

if TYPE_CHECKING:
    import pandas as pd

    from rollbook.report.inputs import Scored
    from rollbook.stats import Comparison


def command(
    path: Annotated[str, typer.Argument(metavar="PATH", help="Logs or score tables.")],
    algos: Annotated[
        list[str] | None, typer.Argument(metavar="[A B...]", help="The algorithms. By default all, in pairs.")
    ] = None,
    also: Annotated[list[str] | None, typer.Option(metavar="PATH", help="Read this path as well.")] = None,
    metric: options.Metric = None,
    how: options.How = "final",
    share: options.Share = 0.1,
    statistic: Annotated[str, typer.Option(help="iqm, mean, median or optimality_gap.")] = "iqm",
    normalize: results.Normalize = None,
    baseline: results.Baseline = None,
    detect: Annotated[
        float | None,
        typer.Option(
            metavar="DIFFERENCE", help="Estimate the seeds for this difference, not the observed one."
        ),
    ] = None,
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
    as_json: options.AsJson = False,
) -> None:
    """Say whether A scores higher than B: by how much, how often, and how many seeds would tell."""
    from rollbook import stats
    from rollbook.report.inputs import choose_scale, scored

    loading = {"pattern": pattern, "step": step, "rename": rename, "scheduler": scheduler}
    with results.open_results([path, *(also or [])], as_scores=as_scores, where=where, **loading) as found:
        raw = scored(found, metric, how, share, options.group_keys(by))
    if raw.choice:
        print(printable(raw.choice), file=sys.stderr)
    shared = _on_shared_envs(raw, [*algos, *([baseline] if baseline else [])] if algos else None)
    scale = choose_scale(shared, normalize)
    scores = stats.normalize(shared, scale.reference)
    if statistic == "optimality_gap" and scale.kind == "raw":
        raise ValueError("the optimality gap is the shortfall from a score of 1, so it needs --normalize")
    comparisons = stats.compare_all(
        scores,
        algos or None,
        baseline=baseline,
        statistic=statistic,
        detect=detect,
        reps=reps,
        level=level,
        interval=interval,
        seed=seed,
        task_bootstrap=task_bootstrap,
    )
    envs = sorted(scores["env"].unique())
    if as_json:
        about = {
            "metric": raw.metric,
            "definition": raw.definition,
            "normalization": scale.kind,
            "envs": envs,
            "task_bootstrap": task_bootstrap,
        }
        print_json([asdict(each) | {"sentence": each.sentence} | about for each in comparisons])
        return
    (_print_one if len(comparisons) == 1 else _print_many)(comparisons, detect)
    print(f"\nScore: {printable(raw.words)}. Envs: {printable(some_of(envs, 3))}. {scale.sentence}")
    corrected = f", Bonferroni-corrected for {len(comparisons)} comparisons" if len(comparisons) > 1 else ""
    over = " over envs and seeds" if task_bootstrap else ""
    print(f"Intervals: {level * 100:g}% {interval} stratified bootstrap{over}{corrected}.")


def _on_shared_envs(raw: "Scored", algos: list[str] | None) -> "pd.DataFrame":
    """Other algorithms stay in, so that min–max has one scale whichever pair is named."""
    from rollbook.report.inputs import run_name
    from rollbook.stats.samples import common_tasks, one_per_seed, select

    if broken := [run_name(row) for row in raw.unusable.itertuples()]:
        message = f"NaN or infinite scores are left out, which flatters runs that diverged: {some_of(broken)}"
        warnings.warn(message, RollbookWarning, stacklevel=1)
    named = raw.frame if algos is None else select(raw.frame, algos)
    envs = set(common_tasks(named)["env"])
    if unshared := sorted(set(named["env"]) - envs):
        message = f"not every algorithm has scores on {some_of(unshared)}; only the other envs are compared"
        warnings.warn(message, RollbookWarning, stacklevel=1)
    return one_per_seed(raw.frame[raw.frame["env"].isin(envs)])


def _cells(found: "Comparison") -> tuple[str, str]:
    from rollbook.report.tables import Interval

    chance = found.improvement
    return (
        str(Interval(found.difference, found.low, found.high)),
        str(Interval(chance.value, chance.low, chance.high, decimals=2)),
    )


def _print_one(comparisons: list["Comparison"], detect: float | None) -> None:
    from rollbook.report.tables import Interval
    from rollbook.stats.estimators import STATISTICS

    (found,) = comparisons
    difference, chance = _cells(found)
    lines = [
        found.sentence,
        "",
        f"Difference in {STATISTICS[found.statistic]}, {found.a} − {found.b}: {difference}",
        f"Probability of improvement, that a run of {found.a} beats one of {found.b}: {chance}",
    ]
    if found.seeds_needed is not None:
        size = str(Interval(abs(found.difference))) if detect is None else f"{detect:g}"
        lines.append(
            f"Seeds to detect a difference of {size} four times in five: about {found.seeds_needed:,} "
            f"for each algorithm and env (now {found.improvement.seeds})"
        )
    print("\n".join(map(printable, lines)))


def _print_many(comparisons: list["Comparison"], detect: float | None) -> None:
    from rollbook.stats.estimators import STATISTICS

    seeds = "seeds needed" if detect is None else f"seeds for {detect:g}"
    print_table(
        ["A", "B", f"{STATISTICS[comparisons[0].statistic]} difference", "P(A beats B)", "higher", seeds],
        [
            (each.a, each.b, *_cells(each), each.better or "cannot tell", each.seeds_needed)
            for each in comparisons
        ],
    )
