"""The tables as streams of Arrow batches, for SQL and export, which never hold one whole."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rollbook.configs import config_text
from rollbook.model import EpisodeSeries, RunInfo, Series
from rollbook.query.member import Member, in_view
from rollbook.query.spread import Spread, problems_of, warn

_BATCH_ROWS = 2**17
_LABELS = [("run", pa.string()), ("algo", pa.string()), ("env", pa.string()), ("seed", pa.int64())]
_WHEN = [("clock", pa.string()), ("step", pa.int64()), ("time", pa.float64())]

Stream = tuple[pa.Schema, Iterator[pa.RecordBatch]]


def runs_stream(frame: pd.DataFrame) -> Stream:
    """A config key with values of several types, or with lists, becomes text."""
    columns = {}
    for name, column in frame.items():
        values = [None if value is pd.NA or value != value else value for value in column.tolist()]
        kinds = {type(value) for value in values if value is not None}
        fits = all(abs(value) < 2**63 for value in values if type(value) is int)
        if kinds and fits and (kinds <= {int, float} or kinds == {bool}):
            columns[name] = pa.array(values, pa.float64() if float in kinds else None, safe=False)
        else:
            texts = [None if value is None else config_text(value) for value in values]
            columns[name] = pa.array(texts, pa.int64() if name in ("seed", "last_step") else pa.string())
    table = pa.table(columns)
    return table.schema, iter(table.to_batches())


def _batches(
    schema: pa.Schema, info: RunInfo, stretch: Series | EpisodeSeries, given: dict[str, Any]
) -> Iterator[pa.RecordBatch]:
    """`given` holds an array or a constant for each further column. The others are null."""
    size = len(stretch.step)
    hidden = np.zeros(size, bool) if stretch.superseded is None else stretch.superseded
    given |= {"run": info.id, "algo": info.algo, "env": info.env, "seed": info.seeds[stretch.seed_index]}
    given |= {"clock": stretch.clock, "step": stretch.step, "time": stretch.time, "superseded": hidden}
    for start in range(0, size, _BATCH_ROWS):
        rows = min(_BATCH_ROWS, size - start)
        arrays = [
            # A NaN time is an unknown one. A NaN value is data.
            pa.array(value[start : start + rows], field.type, from_pandas=field.name == "time")
            if isinstance(value := given.get(field.name), np.ndarray)
            else pa.repeat(pa.scalar(value, field.type), rows)
            for field in schema
        ]
        yield pa.RecordBatch.from_arrays(arrays, schema=schema)


def _each(members: Sequence[Member], spread: Spread, label: str) -> Iterator[Member]:
    """Rows are written here, so workers would only add a copy over the network."""
    for done, member in enumerate(members, 1):
        yield member
        for problem in problems_of(member):
            warn(problem)
        if spread.progress is not None:
            spread.progress(label, done, len(members))


def scalars_stream(
    members: Sequence[Member],
    spread: Spread,
    *,
    metrics: Sequence[str] = (),
    superseded: bool = False,
    with_episodes: bool = False,
) -> Stream:
    """`with_episodes` adds the episode columns as metrics, and a column `kind` to tell them apart."""
    extra = [("kind", pa.string())] * with_episodes + [("superseded", pa.bool_())] * superseded
    schema = pa.schema([*_LABELS, ("metric", pa.string()), *_WHEN, ("value", pa.float64()), *extra])

    def batches() -> Iterator[pa.RecordBatch]:
        for member in _each(members, spread, "Reading scalars"):
            info = member.info
            for kind, series in member_series(member, metrics, with_episodes):
                shown = series if superseded else in_view(series)
                yield from _batches(
                    schema, info, shown, {"metric": shown.metric, "value": shown.value, "kind": kind}
                )

    return schema, batches()


def member_series(
    member: Member, metrics: Sequence[str], with_episodes: bool
) -> Iterator[tuple[str, Series]]:
    names: Iterable[str | None] = dict.fromkeys(metrics) or [None]
    for name in names:
        yield from (("scalar", series) for series in member.scalars(name, or_episodes=False))
    if with_episodes:
        yield from (("episodes", s) for s in member.episode_columns() if not metrics or s.metric in metrics)


def episodes_stream(members: Sequence[Member], spread: Spread, *, superseded: bool = False) -> Stream:
    names = dict.fromkeys(["return", "length"])
    for member in members:
        names |= dict.fromkeys(name for stretch in member.episodes() for name in stretch.columns)
    extra = [(name, pa.float64()) for name in names] + [("superseded", pa.bool_())] * superseded
    schema = pa.schema([*_LABELS, ("split", pa.string()), *_WHEN, *extra])

    def batches() -> Iterator[pa.RecordBatch]:
        for member in _each(members, spread, "Reading episodes"):
            info = member.info
            for stretch in member.episodes():
                shown = stretch if superseded else in_view(stretch)
                yield from _batches(schema, info, shown, {**shown.columns, "split": shown.split})

    return schema, batches()


def wide_stream(members: Sequence[Member], spread: Spread, metrics: Sequence[str]) -> Stream:
    """A column for each metric, null where it has no point. Repeats at one step get a row each."""
    fixed = [*_LABELS, ("clock", pa.string()), ("step", pa.int64())]
    taken = {name for name, _ in fixed}
    headers = {metric: f"metric.{metric}" if metric in taken else metric for metric in metrics}
    schema = pa.schema([*fixed, *((header, pa.float64()) for header in headers.values())])

    def batches() -> Iterator[pa.RecordBatch]:
        for member in _each(members, spread, "Reading scalars"):
            info = member.info
            pieces: dict[tuple[int, str], dict[str, list[Series]]] = {}
            for _, series in member_series(member, metrics, True):
                by_metric = pieces.setdefault((series.seed_index, series.clock), {})
                by_metric.setdefault(headers[series.metric], []).append(in_view(series))
            for (seed_index, clock), by_metric in sorted(pieces.items()):
                labels = {"run": info.id, "algo": info.algo, "env": info.env, "seed": info.seeds[seed_index]}
                yield _widen(schema, labels | {"clock": clock}, by_metric)

    return schema, batches()


def _widen(schema: pa.Schema, labels: dict[str, Any], by_metric: dict[str, list[Series]]) -> pa.RecordBatch:
    columns = {}
    for name, stretches in by_metric.items():
        step = np.concatenate([series.step for series in stretches])
        order = np.argsort(step, kind="stable")
        step = step[order]
        repeat = np.arange(len(step)) - np.searchsorted(step, step)
        columns[name] = step, repeat, np.concatenate([series.value for series in stretches])[order]
    steps = np.unique(np.concatenate([step for step, _, _ in columns.values()]))
    depth = np.zeros(len(steps), np.int64)
    for step, repeat, _ in columns.values():
        np.maximum.at(depth, np.searchsorted(steps, step), repeat + 1)
    first_row, rows = np.cumsum(depth) - depth, int(depth.sum())

    arrays = {"step": pa.array(np.repeat(steps, depth))}
    for name, (step, repeat, value) in columns.items():
        cells, empty = np.zeros(rows), np.ones(rows, bool)
        at = first_row[np.searchsorted(steps, step)] + repeat
        cells[at], empty[at] = value, False
        arrays[name] = pa.array(cells, mask=empty)
    return pa.RecordBatch.from_arrays(
        [
            arrays[f.name] if f.name in arrays else pa.repeat(pa.scalar(labels.get(f.name), f.type), rows)
            for f in schema
        ],
        schema=schema,
    )
