"""What only a pass over all of a run's points can tell."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rollbook.cache import disk as disk_cache
from rollbook.core import findings
from rollbook.core.model import ENV_STEP, EpisodeSeries, Series, Source
from rollbook.query.executor import Executor
from rollbook.query.recall import Recall
from rollbook.query.run_view import RunView, in_view


class Scan(NamedTuple):
    version: object  # That of the source before the pass.
    nonfinite: dict[str, int]  # How many NaN and infinities each metric has.
    last_step: int | None


def _columns(source: Source) -> Iterator[tuple[str, Series | EpisodeSeries, np.ndarray]]:
    for series in map(in_view, source.scalars()):
        yield series.metric, series, series.value
    # In an episode's other columns, NaN means that the value is unknown.
    for episodes in map(in_view, source.episodes()):
        yield f"{episodes.split}/return", episodes, episodes.columns["return"]


def scan(view: RunView) -> Scan:
    version, last_steps = view.source.version(), []
    nonfinite: Counter[str] = Counter()
    for name, stretch, values in _columns(view.source):
        nonfinite[view.rename(name)] += len(values) - int(np.count_nonzero(np.isfinite(values)))
        if len(stretch.step) and stretch.clock == ENV_STEP:
            last_steps.append(int(stretch.step.max()))
    return Scan(version, dict(+nonfinite), max(last_steps, default=None))


def _scan_if_sound(view: RunView) -> Scan | None:
    try:
        return scan(view)
    except Exception:  # The run's own scan meets it again, and shows it.
        return None


def scan_ahead(views: Sequence[RunView]) -> dict[str, Scan | None]:
    """By id, on all cores. That leaves other tools' logs decoded in the disk cache, and needs it."""
    if disk_cache.folder() is None:
        return {}
    with findings.collect():  # Each run shows its own problems.
        scans = Recall(views, Executor()).map("Reading", partial(_scan_if_sound))
    return {view.id: own for view, own in zip(views, scans, strict=True)}
