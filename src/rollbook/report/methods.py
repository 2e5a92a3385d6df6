"""A report's prose: its headline, and the paragraph that says how the numbers were made."""

from __future__ import annotations

import rollbook
from rollbook.report.analysis import BAND_REPS, Analysis
from rollbook.stats.resampling import Method
from rollbook.text import some_of


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def seed_words(analysis: Analysis) -> str:
    fewest, most = analysis.per_env["n"].min(), analysis.per_env["n"].max()
    return counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"


def interval_words(method: Method) -> str:
    over = " over environments and seeds" if method.task_bootstrap else ""
    return f"{method.level * 100:g}% {method.interval} stratified-bootstrap intervals{over}"


def headline(analysis: Analysis) -> str:
    found, baseline = analysis.comparisons, analysis.settings.baseline
    if len(found) < 2:
        return found[0].sentence if found else ""
    focus = baseline or analysis.algos[0]
    outcomes: dict[str, list[str]] = {}
    for each in found:
        if focus in (each.a, each.b):
            other = each.b if each.a == focus else each.a
            outcome = {focus: "It scores higher than", other: "It scores lower than"}.get(each.better or "")
            outcomes.setdefault(outcome or "These runs cannot tell it apart from", []).append(other)
    opening = f"The baseline is {focus}." if baseline else f"{focus} has the highest IQM."
    return " ".join([opening, *(f"{outcome} {some_of(others, 12)}." for outcome, others in outcomes.items())])


def methods_paragraph(analysis: Analysis) -> str:
    scored, method = analysis.scored, analysis.settings.method
    sentences = [
        f"We evaluate {counted(len(analysis.algos), 'algorithm')} on "
        f"{counted(len(analysis.envs), 'environment')}, with {seed_words(analysis)} "
        "for each algorithm and environment."
    ]
    if scored.definition:
        sentences.append(f"The metric is {scored.metric}, and a run's score is its {scored.definition}.")
    else:
        sentences.append(f"Each run has one score ({scored.words}).")
    left_out = [] if analysis.runs is None else [(len(analysis.runs.excluded()), "excluded")]
    for count, why in [*left_out, (len(scored.unusable), "left out for a NaN or infinite score")]:
        if count:
            sentences.append(f"{counted(count, 'run')} {'is' if count == 1 else 'are'} {why}.")
    shown = (
        "Scores per environment" if analysis.runs is None else "Learning curves and scores per environment"
    )
    sentences.append(f"{shown} are means over seeds with {method.level * 100:g}% Student t intervals.")
    if analysis.shared:
        sentences += _aggregate_sentences(analysis)
    return " ".join([*sentences, f"The analysis was made with rollbook {rollbook.__version__}."])


def _aggregate_sentences(analysis: Analysis) -> list[str]:
    method = analysis.settings.method
    over = "weigh the environments equally"
    if analysis.shared != analysis.envs:
        shared = counted(len(analysis.shared), "environment")
        over = f"cover the {shared} that all algorithms share, with equal weight"
    bands = f", or {BAND_REPS:,} for bands and probabilities" if method.reps > BAND_REPS else ""
    drawn = "environments, and then " if method.task_bootstrap else ""
    sentences = [
        analysis.scale.sentence,
        f"Aggregates follow Agarwal et al. (2021) and {over}; the interquartile mean (IQM) is the mean "
        "of the middle half of all runs.",
        f"They have {interval_words(method)}, from resampling {drawn}seeds within each environment "
        f"({method.reps:,} resamples{bands}; random seed {method.seed}).",
    ]
    if method.interval == "calibrated":
        few, freedom = "seeds", "Welch–Satterthwaite degrees of freedom"
        if method.task_bootstrap:
            few, freedom = "environments", f"{counted(len(analysis.shared) - 1, 'degree')} of freedom"
        sentences.append(
            f"Calibration widens the percentile interval for few {few}, by a Student t factor with {freedom}."
        )
    if len(analysis.comparisons) > 1:
        sentences.append(
            f"The {len(analysis.comparisons)} comparisons are Bonferroni-corrected for their number."
        )
    return sentences
