"""Two sources' runs of one algo, such as two papers' SAC, are not seeds of one experiment."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from pathlib import PurePath

from rollbook.core import findings
from rollbook.core.text import some_of
from rollbook.query.run_view import RunView


def keep_sources_apart(found: list[tuple[str, RunView]], unnamed: Collection[str]) -> None:
    """Names a source in the variant of its runs, where another has the same algo on one of their envs.

    Args:
        found: Each run, with the path of its source.
        unnamed: The sources whose algo the user has not stated. Only their runs are renamed, and of those
            only other tools', since rollbook's own were labelled by whoever ran them.
    """
    runs = [(root, view, view.info) for root, view in found]
    roots = defaultdict(set)
    for root, _, info in runs:
        roots[info.algo, info.variant, info.env].add(root)
    rivals: dict[tuple[str, str | None, str | None], set[str]] = defaultdict(set)
    for root, _, info in runs:
        if root in unnamed and info.format != "rollbook":
            rivals[root, info.algo, info.variant] |= roots[info.algo, info.variant, info.env] - {root}
    apart = {}
    for root, view, info in runs:
        if others := rivals.get((root, info.algo, info.variant)):
            variant = " ".join(filter(None, [info.variant, _own_name(root, others)]))
            view.labels = view.labels | {"variant": variant, "variant_keys": ()}
            apart[info.id] = " ".join(filter(None, [info.algo, variant]))
    if apart:
        names = some_of(sorted(set(apart.values())))
        message = (
            f"Runs of one algo from different sources are kept apart: {names}. "
            "Give each source an `algo` to name it, or the same one to average them."
        )
        findings.add("kept-apart", message, apart)


def _own_name(root: str, others: set[str]) -> str:
    """The first folder that only this path has."""
    taken = {part for other in others for part in PurePath(other).parts}
    return next((part for part in PurePath(root).parts if part not in taken), root)
