"""A training that reports to a tracker often leaves event files or a Trainer's state as well."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from rollbook.core.model import Source
from rollbook.readers.formats.hugging_face import HuggingFace, first_entry, is_trainers
from rollbook.readers.formats.tensorboard import is_event_file
from rollbook.readers.formats.tensorboard.file import created, first_points
from rollbook.readers.run import ForeignRun

_HEAD_BYTES = 16 << 10
_HEAD_POINTS = 100
_LEAST_POINTS = 3
# Each metric's first values as event files round them, by its name. As text, NaN equals itself.
_Head = dict[str, list[str]]


def second_records(sources: Sequence[Source]) -> Iterator[tuple[Source, Source]]:
    """Yields each run that begins with another's values, and that other, which takes over its event files."""
    tracked = [
        source
        for source in sources
        if source.info.format in ("wandb", "mlflow", "sacred") or getattr(source, "tracker", None)
    ]
    events = [source for source in sources if source.info.format == "tensorboard"]
    pairs = list(_matched(events, tracked))
    yield from pairs
    trainers = [run for run in (*tracked, *events) if is_trainers(run.info.config) and run not in dict(pairs)]
    yield from _matched([source for source in sources if source.info.format == HuggingFace.name], trainers)


def _matched(seconds: list[Source], firsts: list[Source]) -> Iterator[tuple[Source, Source]]:
    heads: dict[Source, _Head] = {first: defaultdict(list) for first in (firsts if seconds else ())}
    holders = defaultdict(set)
    for first, head in heads.items():
        for series in first.scalars():
            head[_letters(series.metric)] += _rounded(series.value)
        for value in {value for values in head.values() for value in values[:_LEAST_POINTS]}:
            holders[value].add(first)
    for second in seconds if heads else ():
        assert isinstance(second, ForeignRun)
        own, name = _head_of(second), Path(second.path).name
        shared = Counter(first for values in own.values() for first in holders[values[0]] if first in heads)
        # Runs that began alike, as with one seed, are told apart by their folders' names.
        for first in sorted(shared, key=lambda run: (-shared[run], Path(run.path).name != name, run.path)):
            can_join = isinstance(first, ForeignRun) and second.info.format == "tensorboard"
            if _agree(own, heads[first], whole=not can_join):
                if can_join and isinstance(first, ForeignRun):
                    first.join(second)
                del heads[first]
                yield second, first
                break


def _head_of(run: ForeignRun) -> _Head:
    with suppress(OSError, ValueError):  # Reading the data reports it.
        if run.info.format == HuggingFace.name:
            entry = first_entry(run.data_files[0])
            return {_letters(name): _rounded(np.array([value])) for name, value in entry.items()}
        oldest = min(filter(is_event_file, run.data_files), key=lambda path: created(path) or 0)
        return {_letters(tag): _rounded(own.value) for tag, own in first_points(oldest, _HEAD_BYTES).items()}
    return {}


def _agree(second: _Head, first: _Head, *, whole: bool) -> bool:
    """Unless it must hold the `whole` of the second, the first may lack some of its metrics."""
    points = 0
    for name, values in second.items():
        # A tracker may put a group before the name.
        alike = [first[name]] if name in first else [first[key] for key in first if key.endswith(name)]
        same = [own for own in alike if own[: len(values)] == values[: len(own)]]
        if not same and (whole or name in first):
            return False
        points += min(len(values), len(same[0])) if same else 0
    total = sum(map(len, second.values()))
    return points >= min(total, max(_LEAST_POINTS, total / 4))


def _rounded(values: np.ndarray) -> list[str]:
    with np.errstate(over="ignore"):
        return list(map(repr, values[:_HEAD_POINTS].astype(np.float32).tolist()))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name)
