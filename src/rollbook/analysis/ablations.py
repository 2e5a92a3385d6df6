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


def ablations(analysis: Analysis, sweeps: list[Sweep]) -> Iterator[Ablation]:
    """Finds the study's methods that differ only in switches, and the sweeps whose keys are all such."""
    yield from _of_methods(analysis)
    for sweep in sweeps:
        variants = {config: sweep.space.values(config) for config in sweep.ranked["config"].unique()}
        if len(variants) > 1 and all(isinstance(v, bool) for own in variants.values() for v in own.values()):
            yield _of_sweep(sweep, _switches(variants), analysis)


def _of_sweep(sweep: Sweep, switches: pd.DataFrame, analysis: Analysis) -> Ablation:
    scores, study = sweep.ranked.assign(algo=sweep.ranked["config"]), analysis.study
    options: dict[str, Any] = vars(sweep.criterion.method) | {"better": study.score_better, "found": []}
    values = stats.aggregate(scores, statistics=study.statistic, **options)
    verdicts = stats.compare_all(
        scores, baseline=switches.index[0], statistic=study.statistic, max_seeds=study.seeds, **options
    )
    return Ablation(sweep.name, switches, _results(switches, values, verdicts), analysis.sweeps.score_label)


def _of_methods(analysis: Analysis) -> Iterator[Ablation]:
    comparison = analysis.comparison
    families: dict[str, dict[str, dict[str, bool]]] = defaultdict(dict)
    for method in analysis.study.methods:
        wanted = conditions(method.where)
        own = {key: value for key, operator, value in wanted if operator == "=" and isinstance(value, bool)}
        if own and method.label in comparison.algos:
            rest = {key: value for key, value in method.where.items() if key not in own}
            families[repr([sorted(own), sorted(rest.items())])][method.label] = own
    for variants in families.values():
        if len(variants) > 1 and (table := comparison.aggregates) is not None:
            switches = _switches(variants)
            full, values = switches.index[0], table[table["statistic"] == analysis.study.statistic]
            verdicts = comparison.compare(list(variants), baseline=full)
            yield Ablation(full, switches, _results(switches, values, verdicts), comparison.score_label)


def _switches(variants: Mapping[str, Mapping[str, bool]]) -> pd.DataFrame:
    """The variant with the most parts of the method comes first."""
    switches = pd.DataFrame.from_dict(dict(variants), orient="index")
    parts = (switches ^ [bool(_NEGATED.search(key)) for key in switches]).sum(axis=1)
    switches = switches.loc[parts.sort_values(ascending=False, kind="stable").index]
    return switches.set_axis(short_names(list(switches)), axis=1)


def _results(switches: pd.DataFrame, values: pd.DataFrame, verdicts: list[stats.Comparison]) -> pd.DataFrame:
    differences = pd.DataFrame(
        [(each.difference, each.low, each.high, each.better) for each in verdicts],
        index=[each.a for each in verdicts],
        columns=["difference", "difference_low", "difference_high", "better"],
    )
    return values.set_index("algo").loc[switches.index, ["value", "low", "high"]].join(differences)
