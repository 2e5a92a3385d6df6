"""The stage that follows each prompt along training, for each method and env."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from rollbook.analysis.scores import Scores
from rollbook.core.text import some_of
from rollbook.query.prompt_maps import PromptMap, prompt_map
from rollbook.query.rollouts import Rollouts

_COLUMNS = 10


def prompt_maps(scores: Scores, steps: Sequence[int] | None) -> Iterator[tuple[str, str, PromptMap]]:
    """Yields algo, env and the map of the metric's split. With `steps`, each checkpoint counts as an algo."""
    parts: dict[tuple[str, str], list[Rollouts]] = defaultdict(list)
    split, seeds = scores.dataset.name.partition("/")[0], scores.of_runs
    for seed, ((view, index), *_) in (
        zip(seeds.frame.itertuples(), seeds.origins, strict=True) if seeds else ()
    ):
        for own in view.rollouts(split):
            if (own.seed_index, own.clock) == (index, scores.dataset.clock) and not np.isnan(
                own.prompt_codes
            ).all():
                parts[seed.algo, seed.env].append(own.take(own.step <= seed.last_step))
    if not parts:
        raise ValueError(
            f"No run has {split!r} rollouts with prompts. Log them with log_rollouts, or choose --metric."
        )
    for (algo, env), every in parts.items():
        if not steps:
            yield algo, env, prompt_map(every, _COLUMNS)
        for step in steps or ():
            if not (there := [own for part in every if len(own := part.at_step(step))]):
                known = some_of(np.unique(every[0].step).tolist(), 12)
                raise ValueError(f"{algo} has no {split} rollouts at step {step}, but at {known}.")
            yield f"{algo} at {step}", env, prompt_map(there)


def prompt_table(found: PromptMap) -> pd.DataFrame:
    """A row for each prompt, in the order of their fates. `values` has one for each of the map's steps."""
    columns = {"prompt_id": pd.Series(found.ids(slice(None)), dtype=object), "fate": found.fates}
    more = {"first": found.first, "last": found.last, "values": found.values.tolist()}
    return pd.DataFrame(columns | more).iloc[found.order]


def prompt_differences(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The prompts that two tables share, with those first on which they end furthest apart."""
    theirs = dict(zip(second["prompt_id"].astype(str), second["last"], strict=True))
    rows = first[["prompt_id"]].assign(a=first["last"], b=first["prompt_id"].astype(str).map(theirs))
    rows = rows.dropna(subset="b").assign(difference=lambda own: own["a"] - own["b"])
    return rows.sort_values("difference", key=abs, ascending=False, kind="stable")
