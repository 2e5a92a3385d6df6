"""The order in which the sources of a run's labels count."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

from rollbook.labels.vocabulary import seed_in
from rollbook.readers.facts import Facts, from_config
from rollbook.readers.search import Search
from rollbook.readers.words import PATH, from_layout, from_words


def ranked_facts(
    place: Path,
    search: Search,
    config: dict[str, Any],
    *,
    name: str = "",
    stated: Sequence[Facts] = (),
    problems: list[str] | None = None,
) -> Facts:
    """All that is known about the run `name` at `place`. `stated` is what the pattern and its files say."""
    parts, above = search.split(place)
    given = _joined([facts for facts in stated if not facts.guessed]) | from_layout(place.parts)
    configured = from_config(config)
    guessed = _joined([facts for facts in stated if facts.guessed])
    words = from_words(parts, above, name=name, known_env=(given | configured).env)
    # A bare number may count attempts or trials, so the config comes before it. "seed3" comes first.
    named = Facts()
    if words.seed != configured.seed and any(
        seed_in(part) is not None for part in (*above[-3:], *parts, name)
    ):
        named = Facts(seed=words.seed, origin=PATH)
        if problems is not None and given.seed is None and configured.seed is not None:
            problems.append(
                f"{place}: its name says seed {words.seed} and its config {configured.seed}; the name is used"
            )
    # An experiment's name is often the algorithm's, but the path is nearer to how its user thinks of it.
    last = Facts()
    if configured.origins.get("algo", "").endswith("exp_name"):
        last, configured = configured, replace(configured, algo=None)
    return given | named | configured | words | guessed | last | Facts(config=config)


def _joined(facts: list[Facts]) -> Facts:
    return reduce(or_, facts, Facts())
