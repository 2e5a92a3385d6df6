from typing import TYPE_CHECKING, Annotated, Any

import typer

from rollbook.analysis.study.settings import MetricSettings
from rollbook.cli import options
from rollbook.cli.output import print_json, print_table, printable

if TYPE_CHECKING:
    from rollbook.analysis.results import Analysis

_METRIC = "By default the evaluation return, else the training return. Repeat it for more columns."
_BETTER = "Whether higher or lower scores are better: once, or once for each metric."


@options.taking(
    options.RUNS,
    options.SCORES,
    {
        "metric": Annotated[list[str] | None, typer.Option("--metric", "-m", help=_METRIC)],
        "better": Annotated[list[str] | None, typer.Option(help=_BETTER)],
    },
)
def command(paths: options.Paths, as_json: options.AsJson = False, **given: Any) -> None:
    """Print the score of each algo on each env, with its interval and the number of seeds."""
    with options.analyzing(paths, **given | _metrics(given["metric"], given["better"])) as analysis:
        analyses, found = [analysis, *analysis.others], analysis.findings
        rows = [one.per_env.to_dict("records") for one in analyses]
    if as_json:
        shared = {"level": analysis.study.level, "findings": [vars(one) for one in found]}
        print_json(
            [
                row | {"metric": one.metric, "how": one.study.how} | shared
                for one, own in zip(analyses, rows, strict=True)
                for row in own
            ]
        )
        return
    groups = list(dict.fromkeys((row["algo"], row["env"]) for own in rows for row in own))
    columns: list[list[Any]] = [["env", *(env for _, env in groups)], ["algo", *(algo for algo, _ in groups)]]
    for one in analyses:
        columns += _columns(one, groups, one.name if analysis.others else "score")
    header, *body = zip(*columns, strict=True)
    print_table(header, body)
    words = [
        f"{one.study.how} {one.name} ({one.scored.definition})" if one.runs else one.scored.words
        for one in analyses
    ]
    lower = [", where lower is better" * (one.study.better == "lower") for one in analyses]
    score = "; ".join(map("".join, zip(words, lower, strict=True)))
    print(f"\nScore: {printable(score)}. Interval: Student t over seeds.")


def _metrics(names: list[str] | None, better: list[str] | None) -> dict[str, Any]:
    count = len(names or [None])
    if better and len(better) not in (1, count):
        raise ValueError(f"--better is given {len(better)} times, for {count} metric{'s' * (count > 1)}")
    each: list[Any] = (better or [None]) * count  # type: ignore[operator, list-item]
    others = [MetricSettings(name, own) for name, own in zip(names or (), each, strict=False)][1:]
    return {"metric": names[0] if names else None, "better": each[0], "metrics": others if names else None}


def _columns(analysis: "Analysis", groups: list[tuple[str, str]], title: str) -> list[list[Any]]:
    texts = [
        analysis.scored.rounded[group].texts() if group in analysis.scored.rounded else ["-"]
        for group in groups
    ]
    seeds = {(row.algo, row.env): row.n for row in analysis.per_env.itertuples()}
    scores = [title, *(score for score, *_ in texts)]
    return [
        [score.rjust(max(map(len, scores))) for score in scores],
        [
            f"{analysis.study.level * 100:g}% interval",
            *(f"[{', '.join(ends)}]" if ends else "-" for _, *ends in texts),
        ],
        ["seeds", *(seeds.get(group, 0) for group in groups)],
    ]
