"""The arguments that several commands share, each declared once, and the study that they fill in."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rollbook.analysis import matching as selection
from rollbook.analysis.question import Study, is_study_file, study_of
from rollbook.analysis.study.settings import Settings
from rollbook.cli.output import printable, progress_bar
from rollbook.core.extras import require
from rollbook.core.text import some_of
from rollbook.query import Runs, groups

if TYPE_CHECKING:
    from rollbook.analysis.results import Analysis

Paths = Annotated[
    list[str],
    typer.Argument(
        metavar="PATH...", help="A study file, or stores, runs, and other tools' folders and files."
    ),
]
Pattern = Annotated[
    str | None, typer.Option(help="Labels from other tools' paths, as in '{algo}/{env}/seed{seed}'.")
]
Step = Annotated[str | None, typer.Option(help="A table's step column, or 'row' to number the rows.")]
Rename = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD=NEW", help="Map a metric name onto another; OLD may contain *."),
]
_WHERE = "Keep runs with this label, tag or config value; A,B allows both."
Where = Annotated[list[str] | None, typer.Option("--where", "-w", metavar="KEY=VALUE", help=_WHERE)]
Metric = Annotated[
    str | None,
    typer.Option("--metric", "-m", help="By default the evaluation return, else the training return."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Read on this Dask scheduler's workers.")
]


def _option(name: str, kind: Any, help: str, *flags: str, **more: Any) -> dict[str, Any]:
    """Its default is `None`, so that a study can tell whether it was given. The help shows the study's."""
    default = getattr(Settings, name, None)
    shown = str(default) if isinstance(default, str | float) or type(default) is int else False
    return {name: Annotated[kind | None, typer.Option(*flags, help=help, show_default=shown, **more)]}


RUNS = {
    "metric": Metric,
    **_option("clock", str, "For a metric that is on several clocks."),
    **_option("by", list[str], "Group by this label or config key, beside algo and env.", metavar="KEY"),
    **_option("until", float, "Cut every run at this step; one that did not get there has no score."),
    **_option("smooth", float, "Smooth each run exponentially, with a weight such as 0.9."),
    **_option("level", float, "The intervals' confidence level."),
    "where": Where,
    "pattern": Pattern,
    "step": Step,
    "rename": Rename,
}
SCORES = {
    **_option("how", str, "The score: final, last, best or auc."),
    **_option("better", str, "Whether higher or lower scores are better."),
    **_option("share", float, "The last share of steps that 'final' averages."),
    **_option("as_scores", bool, "Read score tables, even if they look like logs.", "--scores"),
}
CURVES = {
    **_option("x", str, "The x axis: step, time, episode or a metric.", "--x"),
    **_option("bins", int, "Points on each curve, at most."),
    **_option("band", str, "ci (Student t), std, sem, minmax, quartiles or none, over seeds."),
}
FIGURE = {
    **_option("width", str, "Such as 3.25in, 8cm, or a venue's: icml-column, icml-page, neurips."),
    **_option("height", str, "By default what suits the panels."),
    **_option("font_size", float, "In points, at that width."),
    **_option("columns", int, "Panels in a row."),
    **_option("center", str, "mean, median or iqm, over seeds."),
    **_option("show_seeds", bool, "Draw each seed behind its curve.", "--show-seeds"),
    **_option("x_multiplier", float, "Multiply the x values, as by 4 for Atari frames."),
    **_option("xscale", str, "linear, log or symlog."),
    **_option("yscale", str, "linear, log or symlog."),
    **_option("xlim", tuple[float, float], "The ends of the x axis.", metavar="LOW HIGH"),
    **_option("ylim", tuple[float, float], "The ends of the y axis.", metavar="LOW HIGH"),
    **_option("sharex", bool, "Give all panels one x axis.", "--sharex"),
    **_option("sharey", bool, "Give all panels one y axis.", "--sharey"),
    **_option("xlabel", str, "By default what the x axis counts."),
    **_option("ylabel", str, "By default the metric and the band."),
}
COMPARISON = {
    **_option(
        "normalize",
        str,
        "atari-human, minmax, none, or a file with env, low and high. By default human scores for Atari, and "
        "otherwise minmax over several envs.",
        metavar="REFERENCE",
    ),
    **_option("baseline", str, "Compare with this one only, not in all pairs.", metavar="ALGO"),
    **_option("statistic", str, "What is compared: iqm, mean, median or optimality_gap."),
    **_option("detect", float, "Estimate the seeds for this difference, not the observed one."),
    **_option(
        "seeds", int, "The seeds planned. The verdict then holds however often one looks.", "--max-seeds"
    ),
    **_option("interval", str, "calibrated, or percentile as in rliable."),
    **_option("reps", int, "Bootstrap resamples."),
    **_option("seed", int, "The bootstrap's random seed."),
    **_option("task_bootstrap", bool, "Resample the envs as well as the seeds.", "--task-bootstrap"),
}


def taking(*tables: dict[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command these options and --scheduler. It gets them as `**given`, to pass to `analyzing`."""
    shared = {name: kind for table in tables for name, kind in table.items()} | {"scheduler": Scheduler}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        *own, _ = inspect.signature(command).parameters.values()
        keyword = inspect.Parameter.KEYWORD_ONLY
        own += [
            inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in shared.items()
        ]
        whole: Any = wraps(command)(lambda **arguments: command(**arguments))
        whole.__signature__ = inspect.Signature(own)
        whole.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
        return whole

    return decorate


def group_keys(by: list[str] | None) -> tuple[str, ...]:
    given = [key.strip() for keys in by or [] for key in keys.split(",") if key.strip()]
    return tuple(dict.fromkeys(["algo", "env", *given]))


def _pairs(
    items: list[str] | None, flag: str, form: str, *, split_last: bool = False
) -> list[tuple[str, str]]:
    pairs = [(item.rpartition if split_last else item.partition)("=") for item in items or []]
    for (left, equals, _), item in zip(pairs, items or [], strict=True):
        if not left or not equals:
            raise ValueError(f"{flag} takes {form}, not {item!r}")
    return [(left, right) for left, _, right in pairs]


def conditions(where: list[str] | None) -> dict[str, list[Any]]:
    """The values that `--where` allows for each key."""
    wanted: dict[str, list[Any]] = {}
    for key, text in _pairs(where, "--where", "KEY=VALUE"):
        for part in dict.fromkeys([text, *text.split(",")]):
            wanted.setdefault(key, []).extend(groups.readings(part))
    return wanted


def renames(rename: list[str] | None) -> dict[str, str]:
    names: dict[str, str] = {}
    for old, new in _pairs(rename, "--rename", "OLD=NEW", split_last=True):
        if names.setdefault(old, new) != new:
            raise ValueError(f"--rename maps {old!r} onto both {names[old]!r} and {new!r}")
    return names


def study_from(paths: list[str], **given: Any) -> Study:
    parsers = {"where": conditions, "rename": renames, "by": group_keys}
    return study_of(
        paths, **given | {name: parse(given[name]) for name, parse in parsers.items() if given.get(name)}
    )[0]


def refuse_study_file(paths: list[str], reason: str) -> None:
    """For the commands that work on folders as they are."""
    for path in filter(is_study_file, paths):
        study = Study.load(path)
        named = some_of([*study.paths, *(source.path for source in study.sources)])
        raise ValueError(f"{path} is a study file, and {reason}; name its paths instead: {named}")


@contextmanager
def reading(scheduler: str | None) -> Iterator[dict[str, Any]]:
    with ExitStack() as stack:
        client = scheduler and stack.enter_context(
            require("distributed", "dask").Client(scheduler, timeout=15)
        )
        yield {"client": client, "progress": stack.enter_context(progress_bar())}


@contextmanager
def open_runs(paths: list[str], *, scheduler: str | None = None, **given: Any) -> Iterator[Runs]:
    """The selected runs, with a progress bar while the block lasts. Print results after it."""
    study = study_from(paths, **given)
    with reading(scheduler) as loading:
        runs = study.runs(**loading)
        if not runs:
            raise selection.nothing_matches(study, len(runs.whole))
        yield runs


def analyzing(
    paths: list[str], *, scheduler: str | None = None, **given: Any
) -> AbstractContextManager["Analysis"]:
    return analyzed(study_from(paths, **given), scheduler)


@contextmanager
def analyzed(study: Study, scheduler: str | None) -> Iterator["Analysis"]:
    """The study's answer, with a progress bar while the block lasts. Print results after it."""
    with reading(scheduler) as loading:
        analysis = study.analyze(**loading)
        if analysis.choice:
            print(printable(analysis.choice), file=sys.stderr)
        yield analysis
