"""Variants of a method that differ only in switches, each against the full method."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rollbook import stats
from rollbook.analysis.results import Analysis
from rollbook.analysis.sweeps.sweep import Sweep
from rollbook.analysis.sweeps.sweep_keys import short_names
from rollbook.core.filters import conditions
from rollbook.stats.resampling import Method

# Such a switch is on where a part of the method is left out.
_NEGATED = re.compile(r"(^|\.)(no|not|disable|without|skip|ablate)[_-]", re.IGNORECASE)


@dataclass(frozen=True)
class Ablation:
    name: str
    switches: pd.DataFrame  # a row for each variant, the full method first; a column for each switch
    # By variant: value, low, high; and for all but the full method difference, difference_low,
    # difference_high and better. The differences hold together.
    results: pd.DataFrame
    score_label: str


def ablations(analysis: Analysis, sweeps: list[Sweep]) -> list[Ablation]:
    """Finds the sweeps whose keys are all true or false, and the study's methods that differ only in such."""
    found = list(_of_methods(analysis))
    for sweep in sweeps:
        configs = sweep.ranked["config"].unique()
        switches = {config: sweep.space.values(config) for config in configs}
        if len(configs) > 1 and all(_is_switch(v) for own in switches.values() for v in own.values()):
            found.append(_of_sweep(sweep, switches, analysis))
    return found


def _is_switch(value: Any) -> bool:
    return isinstance(value, bool)


def _of_sweep(sweep: Sweep, switches: Mapping[str, Mapping[str, bool]], analysis: Analysis) -> Ablation:
    scores = sweep.ranked.assign(algo=sweep.ranked["config"])
    label = analysis.sweeps.score_label
    return _ablation(sweep.name, switches, scores, label, analysis, sweep.criterion.method, {})


def _of_methods(analysis: Analysis) -> Iterator[Ablation]:
    families: dict[str, dict[str, dict[str, bool]]] = defaultdict(dict)
    for method in analysis.study.methods:
        switches = {
            key: value
            for key, operator, value in conditions(method.where)
            if operator == "=" and _is_switch(value)
        }
        if switches and analysis.comparison.shared and method.label in analysis.comparison.algos:
            rest = {key: value for key, value in method.where.items() if key not in switches}
            families[repr([sorted(switches), sorted(rest.items())])][method.label] = switches
    for variants in families.values():
        if len(variants) > 1:
            scores = analysis.normalized[analysis.normalized["algo"].isin(variants)]
            yield _ablation(
                "",
                variants,
                scores,
                analysis.comparison.score_label,
                analysis,
                analysis.comparison.method,
                analysis.comparison.selections,
            )


def _ablation(
    name: str,
    variants: Mapping[str, Mapping[str, bool]],
    scores: pd.DataFrame,
    label: str,
    analysis: Analysis,
    method: Method,
    selections: Mapping[str, Any],
) -> Ablation:
    switches = pd.DataFrame.from_dict(dict(variants), orient="index")
    parts = (switches ^ [bool(_NEGATED.search(key)) for key in switches]).sum(axis=1)
    switches = switches.loc[parts.sort_values(ascending=False, kind="stable").index]
    full, study = switches.index[0], analysis.study
    options: dict[str, Any] = vars(method) | {
        "better": study.score_better,
        "selections": selections,
        "found": [],
    }
    results = stats.aggregate(scores, statistics=study.statistic, **options).set_index("algo")
    found = stats.compare_all(
        scores, baseline=full, statistic=study.statistic, max_seeds=study.seeds, **options
    )
    differences = pd.DataFrame(
        [(each.difference, each.low, each.high, each.better) for each in found],
        index=[each.a for each in found],
        columns=["difference", "difference_low", "difference_high", "better"],
    )
    results = results.loc[switches.index, ["value", "low", "high"]].join(differences)
    return Ablation(name or full, switches.set_axis(short_names(list(switches)), axis=1), results, label)
