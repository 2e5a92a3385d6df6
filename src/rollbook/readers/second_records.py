"""A training that reports to a tracker often leaves event files or a Trainer's state as well."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from rollbook.core.model import RunInfo, Source
from rollbook.readers.formats.hugging_face import HuggingFace, first_entry, is_trainers
from rollbook.readers.formats.tensorboard import is_event_file
from rollbook.readers.formats.tensorboard.file import created, first_points
from rollbook.readers.run import ForeignRun

_HEAD_BYTES = 16 << 10
_HEAD_POINTS = 500
_STARTED_TOGETHER = 600  # seconds


def second_records(sources: Sequence[Source]) -> Iterator[tuple[Source, Source]]:
    """Yields each run whose first values are all another's too, with that other."""
    infos = [source.info for source in sources]
    trackers = [
        index
        for index, info in enumerate(infos)
        if info.format in ("wandb", "mlflow") or getattr(sources[index], "tracker", None)
    ]
    trainers = [
        i for i, info in enumerate(infos) if info.format != HuggingFace.name and is_trainers(info.config)
    ]

    @cache
    def head(index: int) -> dict[str, np.ndarray]:
        found: dict[str, np.ndarray] = {}
        for series in sources[index].scalars():
            name = _letters(series.metric)
            found[name] = np.append(found.get(name, []), series.value[:_HEAD_POINTS])[:_HEAD_POINTS]
        return found

    seconds = set()
    for index, (source, info) in sorted(enumerate(zip(sources, infos, strict=True)), key=_events_first):
        if info.format == HuggingFace.name:
            others = [other for other in trainers if other not in seconds]
        else:
            others = [other for other in trackers if _started_together(info, infos[other])]
        if others and isinstance(source, ForeignRun) and (first := _first_values(source, info)):
            for other in others:
                if all(_begins_with(head(other), name, values) for name, values in first.items()):
                    seconds.add(index)
                    yield source, sources[other]
                    break


def _events_first(run: tuple[int, tuple[Source, RunInfo]]) -> bool:
    return run[1][1].format == HuggingFace.name


def _started_together(events: RunInfo, tracked: RunInfo) -> bool:
    # A script may load its model or data between the two.
    start = tracked.started or 0
    end = max(start, tracked.last_seen or 0)
    return events.format == "tensorboard" and (
        start - _STARTED_TOGETHER < (events.started or 0) < end + _STARTED_TOGETHER
    )


def _first_values(run: ForeignRun, info: RunInfo) -> dict[str, np.ndarray]:
    with suppress(OSError, ValueError):  # Reading the data reports it.
        if info.format == HuggingFace.name:
            return {name: np.array([value]) for name, value in first_entry(run.data_files[0]).items()}
        if all(map(is_event_file, run.data_files)):
            oldest = min(run.data_files, key=lambda path: created(path) or 0)
            return {tag: points.value for tag, points in first_points(oldest, _HEAD_BYTES).items()}
    return {}


def _begins_with(head: dict[str, np.ndarray], name: str, values: np.ndarray) -> bool:
    """A tracker may put a group before the name. Event files hold float32."""
    values, name = values[:_HEAD_POINTS], _letters(name)
    alike = (own[: len(values)] for metric, own in head.items() if metric.endswith(name))
    return any(len(own) == len(values) and np.allclose(own, values, 1e-6, 0, equal_nan=True) for own in alike)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name)
