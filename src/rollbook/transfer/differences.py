"""What a store lacks of another tool's run, and what it shows that the run has since abandoned."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rollbook.core.columns import stack_columns
from rollbook.core.model import EpisodeSeries, Series
from rollbook.store.format.layouts import EPISODES, SCALARS, to_microseconds


class Stream(NamedTuple):
    table: str
    name: str  # A metric, or a split of episodes.
    clock: str

    @property
    def of_episodes(self) -> bool:
        return self.table == EPISODES


@dataclass
class Track:
    """All the rows of one stream. The first column is the value or the return."""

    step: np.ndarray
    time: np.ndarray
    hidden: np.ndarray
    columns: dict[str, np.ndarray]

    def take(self, which: np.ndarray | slice) -> Track:
        columns = {name: column[which] for name, column in self.columns.items()}
        return Track(self.step[which], self.time[which], self.hidden[which], columns)

    def is_telling(self) -> bool:
        """Whether another run would hardly have the same rows. A counter changes evenly."""
        changes = np.diff(next(iter(self.columns.values())))
        return bool(np.isfinite(self.time).any() or not np.allclose(changes, changes[:1], equal_nan=True))

    def digests(self) -> np.ndarray:
        """64 bits for each row, equal for a row and its copy in the store."""
        value = next(iter(self.columns.values()))
        digest = np.zeros(len(value), np.uint64)
        for part in (self.step, to_microseconds(self.time), np.where(np.isnan(value), np.nan, value)):
            digest = (digest ^ np.ascontiguousarray(part).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
            digest ^= digest >> np.uint64(32)
        return digest


@dataclass
class Change:
    """Write `superseded`, hide every row so far from the step `cut` on, then write `in_view`."""

    superseded: Track
    cut: int | None
    in_view: Track

    def __bool__(self) -> bool:
        return self.cut is not None or len(self.in_view.step) > 0


def tracks(scalars: Iterable[Series], episodes: Iterable[EpisodeSeries]) -> dict[Stream, Track]:
    pieces: dict[Stream, list[Track]] = defaultdict(list)
    for series in scalars:
        pieces[Stream(SCALARS, series.metric, series.clock)].append(_track(series, {"value": series.value}))
    for each in episodes:
        columns = {"return": each.columns["return"]} | each.columns | each.codes
        pieces[Stream(EPISODES, each.split, each.clock)].append(_track(each, columns))
    return {stream: _joined(found) for stream, found in pieces.items()}


def _track(stretch: Series | EpisodeSeries, columns: dict[str, np.ndarray]) -> Track:
    hidden = np.zeros(len(stretch.step), bool) if stretch.superseded is None else stretch.superseded
    return Track(stretch.step, stretch.time, hidden, columns)


def _joined(pieces: list[Track]) -> Track:
    if len(pieces) == 1:
        return pieces[0]
    step, time, hidden = (
        np.concatenate([getattr(p, part) for p in pieces]) for part in ("step", "time", "hidden")
    )
    return Track(step, time, hidden, stack_columns([piece.columns for piece in pieces]))


def _beyond(rows: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Which digests are left when each of the others has cancelled one equal to it."""
    other = np.sort(np.concatenate(others))
    if not len(other):
        return np.ones(len(rows), bool)
    order = np.argsort(rows, kind="stable")
    ranked = rows[order]
    repeat = np.arange(len(ranked)) - np.searchsorted(ranked, ranked)
    left = np.empty(len(rows), bool)
    left[order] = repeat >= np.searchsorted(other, ranked, side="right") - np.searchsorted(other, ranked)
    return left


def holds(source: dict[Stream, Track], stored: dict[Stream, Track]) -> bool:
    """Whether every stored row in view is one of the source's."""
    return bool(stored) and all(
        stream in source and np.isin(track.take(~track.hidden).digests(), source[stream].digests()).all()
        for stream, track in stored.items()
    )


def change(source: Track, stored: Track | None) -> Change:
    stored = stored or source.take(slice(0))
    live, dead, shown = source.take(~source.hidden), source.take(source.hidden), stored.take(~stored.hidden)
    live_rows, dead_rows, shown_rows = live.digests(), dead.digests(), shown.digests()

    surplus = _beyond(shown_rows, live_rows)
    hidden_rows = stored.take(stored.hidden).digests()
    missing_dead = dead.take(_beyond(dead_rows, hidden_rows, shown_rows[surplus]))
    # Rows that merely vanished from the source stay in view, unless new ones start at or before them.
    new_steps = live.step[_beyond(live_rows, shown_rows)]
    replaced = shown.step >= new_steps.min() if len(new_steps) else False
    abandoned = surplus & (np.isin(shown_rows, dead_rows) | replaced)

    to_hide = np.concatenate([missing_dead.step, shown.step[abandoned]])
    cut = int(to_hide.min()) if len(to_hide) else None
    standing = shown_rows if cut is None else shown_rows[shown.step < cut]
    return Change(missing_dead, cut, live.take(_beyond(live_rows, standing)))
