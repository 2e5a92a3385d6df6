"""The table of each env's differences, as the command, the report and the board all show it."""

from __future__ import annotations

import math

from rollbook.analysis.comparison import Comparison
from rollbook.analysis.rounding import Interval

ENV_HEADER = ["env", "A", "B", "A − B", "p (Holm)", "better"]


def env_rows(comparison: Comparison) -> list[tuple[str, str, str, Interval, str, str]]:
    return [
        (
            row.env,
            row.a,
            row.b,
            Interval(row.difference, row.low, row.high),
            "–" if math.isnan(row.p_holm) else f"{row.p_holm:.2g}",
            row.better or "cannot tell",
        )
        for row in comparison.per_env.itertuples()
    ]


def env_caption(comparison: Comparison) -> str:
    table, study = comparison.per_env, comparison.study
    test = "Welch's t test" + (", or the paired one between the same runs" if table["paired"].any() else "")
    if comparison.offsets is not None:
        test = "a t test over seeds and paired prompts, which with one seed is about the two models only"
    notes = " Lower is better." if study.score_better == "lower" else ""
    if comparison.scores.all["unfinished"].any():
        notes += " A verdict must also stand with the unfinished runs at the worst."
    return (
        f"Differences in the mean score ({comparison.scores.words}), each with its own "
        f"{study.level * 100:g}% interval, by {test}. The p-values are corrected for all the rows.{notes}"
    )
