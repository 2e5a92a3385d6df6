"""The Compare tab: what `rollbook compare` and `rollbook table` say of the selected runs."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from rollbook.analysis.env_rows import ENV_HEADER, env_caption, env_rows
from rollbook.analysis.results import Analysis
from rollbook.analysis.rounding import Interval
from rollbook.analysis.scores import Scores
from rollbook.board import payloads
from rollbook.board.api.catalog import Catalog
from rollbook.board.api.params import Params
from rollbook.board.api.selection import selection_of

# Past this, no table can be read.
MOST_COMPARED, _MOST_DIFFERENCES = 30, 200


def scoring(analysis: Analysis) -> payloads.Scoring:
    study = analysis.study
    return {
        "metric": analysis.name,
        "how": study.how,
        "better": study.better or "higher",
        "normalize": study.normalize if isinstance(study.normalize, str) else "",
        "statistic": study.statistic,
        "level": study.level,
    }


def worded(row: dict[str, Any], value: str = "value", decimals: int | None = None) -> Any:
    """The row as a `payloads.Estimate`."""
    interval = Interval(row[value], row["low"], row["high"], decimals)
    return row | {"value": row[value], "texts": interval.texts()}


def _score(scores: Scores, row: Any) -> payloads.Score:
    cell, seeds = scores.rounded[row["algo"], row["env"]], scores.seed_counts[row["algo"], row["env"]]
    return row | {"text": cell.texts()[0], "spread": cell.spread(), "seeds": seeds}


def compare(catalog: Catalog, params: Params) -> payloads.Comparison:
    selection = selection_of(catalog, params)
    if (count := len(selection.dataset.styles)) > MOST_COMPARED:
        raise ValueError(
            f"{count} groups are selected, and the limit is {MOST_COMPARED}; filter, or group by less"
        )
    analysis = Analysis(selection.dataset)
    study, comparison, per_env = analysis.study, analysis.comparison, analysis.per_env
    algos = [label for label in study.algos or analysis.dataset.styles if label in comparison.algos]
    baseline, aggregates = study.baseline or next(iter(algos), ""), analysis.aggregates
    verdicts = against_baseline = (
        comparison.compare() if comparison.shared and len(comparison.algos) > 1 else []
    )
    if verdicts and not study.baseline:
        against_baseline = comparison.compare(baseline=baseline)
    by_env = env_rows(comparison) if 0 < len(verdicts) * len(comparison.shared) <= _MOST_DIFFERENCES else []
    scores, found = (
        analysis.scored,
        [*analysis.findings, *(found for one in verdicts for found in one.findings)],
    )
    return {
        **scoring(analysis),
        "statistic": verdicts[0].statistic if verdicts else study.statistic,
        "choice": analysis.dataset.choice,
        "definition": scores.definition,
        "max_seeds": study.seeds,
        "envs": comparison.shared,
        "scale_sentence": comparison.scale.sentence,
        "baseline": baseline,
        "groups": [
            selection.look(label, in_dataset=True)
            for label in analysis.dataset.styles
            if label in set(per_env["algo"])
        ],
        "comparisons": [
            worded(asdict(one) | {"sentence": one.sentence, "advice": one.advice}, "difference")
            for one in verdicts
        ],
        "aggregates": [] if aggregates is None else list(map(worded, aggregates.to_dict("records"))),
        "improvements": [worded(asdict(one.improvement), decimals=2) for one in against_baseline],
        "scores": [_score(scores, row) for row in per_env.to_dict("records")],
        "differences": [ENV_HEADER, *(list(map(str, row)) for row in by_env)],
        "differences_note": env_caption(comparison) if by_env else "",
        "notes": [f"Each is {scores.summary_words}.", *scores.notes],
        "findings": [one for one in found if one not in scores.evident],
    }
