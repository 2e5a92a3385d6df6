"""What a paper's methods say of tuning: what was searched, how widely, and how a setting was chosen."""

from __future__ import annotations

from rollbook.analysis.results import Analysis
from rollbook.analysis.sweeps.sweep_keys import value_text
from rollbook.analysis.sweeps.tuning import Tuned
from rollbook.core.choices import STATISTICS
from rollbook.core.text import counted, some_of
from rollbook.query import groups

_MOST_LISTED = 5


def tuning_sentences(analysis: Analysis, *, in_full: bool = True) -> list[str]:
    if analysis.dataset.tuning is None:
        return []
    methods, spaces = analysis.dataset.tuning.methods, analysis.dataset.tuning.sweeps.spaces
    sentences = [_search(algo, one, STATISTICS[analysis.study.statistic]) for algo, one in methods.items()]
    if not in_full:
        return sentences
    if untuned := [
        algo for algo, space in spaces.items() if algo not in methods and len(space.settings) == 1
    ]:
        sentences.append(f"No search is reported for {some_of(untuned, 12)} (1 setting).")
    if corrected := [algo for algo, one in methods.items() if one.corrected]:
        sentences.append(
            f"The scores of {some_of(corrected, 12)} are corrected for that choice: each seed is scored by "
            "the setting that the other seeds choose, and the intervals of aggregates and their differences "
            "follow the hybrid inference on winners of Andrews, Kitagawa and McCloskey (2024). Other "
            "intervals do not allow for the choice, and curves show the chosen setting uncorrected."
        )
    if lone := [algo for algo, one in methods.items() if not (one.fresh or one.corrected) and one.tried > 1]:
        sentences.append(f"The scores of {some_of(lone, 12)} could not all be corrected, and are flattering.")
    return sentences


def _search(algo: str, tuned: Tuned, statistic: str) -> str:
    space = tuned.sweeps[0].space
    tried = [space.values(config) for sweep in tuned.sweeps for config in sweep.scores["config"].unique()]
    searched = " and ".join(f"{key} ({_span([setting[key] for setting in tried])})" for key in space.keys)
    chosen = "one for each environment" if tuned.per_env else f"{tuned.chosen[None]} for all environments"
    sentence = (
        f"For {algo} we searched {searched} with {counted(tuned.tried, 'setting')}, and chose "
        f"{chosen} by the {statistic} over seeds."
    )
    if tuned.fresh:
        seeds = some_of(list(tuned.method.fresh_seeds), 10)
        sentence += f" It is scored only on fresh seeds ({seeds}), which need no correction."
    return sentence


def _span(values: list[object]) -> str:
    distinct = sorted(set(values), key=lambda value: groups.sort_key([value]))
    if len(distinct) > _MOST_LISTED and all(type(value) in (int, float) for value in distinct):
        return f"{value_text(distinct[0])} to {value_text(distinct[-1])}"
    return some_of(list(map(value_text, distinct)), _MOST_LISTED)
