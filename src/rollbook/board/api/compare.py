"""The Compare tab: what `rollbook compare` and `rollbook table` say of the selected runs."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from rollbook.analysis.rounding import Interval
from rollbook.board import payloads
from rollbook.board.api.catalog import Catalog
from rollbook.board.api.params import Params
from rollbook.board.api.selection import Selection
from rollbook.core import findings
from rollbook.query.reduce.score_kinds import SCORE_KINDS

if TYPE_CHECKING:
    from rollbook.analysis.results import Analysis

# Past this, no table can be read.
MOST_COMPARED = 30


def chosen_score(params: Params) -> dict[str, str | None]:
    """The toolbar's choices as a study's options. An empty one leaves the choice to the study."""
    scales = ("", "minmax", "atari-human", "none")
    return {
        "how": params.choice("how", ("", *SCORE_KINDS)) or None,
        "normalize": params.choice("scale", scales) or None,
    }


def worded(row: dict[str, Any], value: str = "value", decimals: int | None = None) -> Any:
    """The row as a `payloads.Estimate`."""
    interval = Interval(row[value], row["low"], row["high"], decimals)
    return row | {"value": row[value], "texts": interval.texts()}


def compare(catalog: Catalog, params: Params) -> payloads.Comparison:
    selection, options = Selection(catalog, params), chosen_score(params)
    if not (runs := selection.runs()):
        raise ValueError("none of the selected runs is left to compare")
    labels = {seed.label for seed in selection.seeds if not seed.entry.info.excluded}
    if len(labels) > MOST_COMPARED:
        raise ValueError(
            f"{len(labels)} groups are selected, and the limit is {MOST_COMPARED}; filter, or group by less"
        )
    study = selection.study(selection.metric, **options)

    def against(baseline: str | None) -> Analysis:
        return selection.analysis(replace(study, baseline=baseline), runs, with_published=True)

    analysis = against(None)
    scored = set(analysis.scores["algo"])
    algos = [label for label in analysis.study.algos or analysis.dataset.styles if label in scored]
    # A baseline that the filters have removed is no mistake of the user's.
    wanted = next((one for one in (params.optional("baseline"), study.baseline) if one in algos), None)
    analysis = analysis if wanted is None else against(wanted)
    findings.warn(analysis.findings)
    is_comparable, baseline = (
        bool(analysis.comparison.shared) and len(algos) > 1,
        wanted or next(iter(algos), ""),
    )
    comparisons = against_baseline = analysis.comparison.compare() if is_comparable else []
    if is_comparable and wanted is None:
        with findings.collect():  # They are those of the pairs.
            against_baseline = against(baseline).comparison.compare()
    aggregates, scale = analysis.aggregates, analysis.comparison.scale
    return {
        "metric": analysis.name,
        "choice": analysis.dataset.choice,
        "how": study.how,
        "definition": analysis.scored.definition,
        "level": study.level,
        "statistic": study.statistic,
        "max_seeds": comparisons[0].max_seeds if comparisons else None,
        "envs": analysis.comparison.shared,
        "scale": "none" if scale.kind == "raw" else scale.kind,
        "scale_sentence": scale.sentence,
        "baseline": baseline,
        "groups": [
            selection.look(label)
            for label in analysis.dataset.styles
            if label in set(analysis.per_env["algo"])
        ],
        "comparisons": [
            worded(asdict(one) | {"sentence": one.sentence, "advice": one.advice}, "difference")
            for one in comparisons
        ],
        "aggregates": [] if aggregates is None else list(map(worded, aggregates.to_dict("records"))),
        "improvements": [worded(asdict(one.improvement), decimals=2) for one in against_baseline],
        "scores": [
            worded(row, "score", analysis.scored.rounded[row["algo"], row["env"]].decimals)
            for row in analysis.per_env.to_dict("records")
        ],
    }
