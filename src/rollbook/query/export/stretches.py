"""One run's rows of the table `scalars`. It loads no pandas, so that helper processes start quickly."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rollbook.core.model import Series
from rollbook.query.run_view import RunView, in_view, taken

BATCH_ROWS = 2**17


class RunLabels(NamedTuple):
    id: str
    algo: str | None
    env: str | None
    variant: str | None
    seeds: tuple[int | None, ...]


def member_series(
    member: RunView, metrics: Sequence[str], with_episodes: bool
) -> Iterator[tuple[str, Series]]:
    names: Iterable[str | None] = dict.fromkeys(metrics) or [None]
    for name in names:
        yield from (("scalar", series) for series in member.scalars(name, or_episodes=False))
    if with_episodes:
        yield from (("episodes", s) for s in member.episode_columns() if not metrics or s.metric in metrics)


def pieces(
    member: RunView, metrics: Sequence[str], with_episodes: bool, superseded: bool
) -> Iterator[tuple[str, Series]]:
    """As `member_series`, with none longer than a batch."""
    for kind, series in member_series(member, metrics, with_episodes):
        shown = series if superseded else in_view(series)
        for start in range(0, size := len(shown.step), BATCH_ROWS):
            yield kind, shown if size <= BATCH_ROWS else taken(shown, np.s_[start : start + BATCH_ROWS])


def short_run(member: RunView, **options: Any) -> tuple[RunLabels, list[tuple[str, Series]] | None]:
    """With its `pieces`, or None for a run that is too long to be handed over whole."""
    info, held, size = member.info, [], 0
    labels = RunLabels(info.id, info.algo, info.env, info.variant, info.seeds)
    for piece in pieces(member, **options):
        held.append(piece)
        if (size := size + len(piece[1].step)) > 2 * BATCH_ROWS:
            return labels, None
    return labels, held
