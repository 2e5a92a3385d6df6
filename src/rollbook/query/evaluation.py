"""An expression's points, from those of its metrics. Each seed and clock is worked out by itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from rollbook.core.expressions import Term
from rollbook.core.model import Series

_POINTWISE: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "negative": np.negative,
    "defined": np.positive,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "min": np.minimum,
    "max": np.maximum,
}
# These see the mean at each step, or else the best of many episodes would pass for the best evaluation.
_ALONG_STEPS: dict[str, Any] = {
    "cummax": np.fmax.accumulate,
    "cummin": np.fmin.accumulate,
    "diff": lambda value: np.diff(value, prepend=np.nan),
    "max": lambda value: np.full_like(value, np.fmax.reduce(value)),
    "min": lambda value: np.full_like(value, np.fmin.reduce(value)),
}
Operand = Series | float


class _NoPoints(Exception):
    """The metrics do not overlap, or one has too few steps for a difference."""


def evaluate(
    term: Term, logged: Mapping[str, Sequence[Series]], constants: Mapping[str, float], remarks: list[str]
) -> Iterator[Series]:
    """Yields a series for each seed and clock that has all the metrics, and adds to `remarks`."""
    names = term.names(logged)
    stretches: dict[tuple[str, int], dict[str, list[Series]]] = defaultdict(lambda: defaultdict(list))
    for name in names:
        for series in logged.get(name, ()):
            stretches[series.clock, series.seed_index][name].append(series)
    for own in stretches.values():
        known: dict[str, Operand] = {name: value for name, value in constants.items() if name not in logged}
        known |= {name: _joined(parts) for name, parts in own.items()}
        if known.keys() >= set(names):
            try:
                with np.errstate(all="ignore"):
                    result = _value(term, known, remarks)
            except _NoPoints:
                continue
            assert isinstance(result, Series)
            yield result


def _joined(parts: list[Series]) -> Series:
    step, time, value = (
        np.concatenate([getattr(one, name) for one in parts]) for name in ("step", "time", "value")
    )
    whole = replace(parts[0], step=step, time=time, value=value)
    return _at(whole, np.argsort(step, kind="stable")) if (step[1:] < step[:-1]).any() else whole


def _at(series: Series, index: np.ndarray | slice) -> Series:
    return replace(series, step=series.step[index], time=series.time[index], value=series.value[index])


def _value(term: Term, known: Mapping[str, Operand], remarks: list[str]) -> Operand:
    if term.kind == "number":
        return float(term.text)
    if term.text in known:
        return known[term.text]
    first, *others = (_value(operand, known, remarks) for operand in term.operands)
    if others:
        result = reduce(lambda a, b: _combined(term.kind, a, b, remarks), others, first)
    elif not isinstance(first, Series):
        if term.kind not in _POINTWISE:
            raise _NoPoints
        return first if term.kind in _ALONG_STEPS else float(_POINTWISE[term.kind](first))
    elif term.kind == "cumsum" or term.kind in _ALONG_STEPS:
        result = _along_steps(term.kind, first)
    else:
        result = replace(first, value=_POINTWISE[term.kind](first.value))
    return replace(result, metric=term.text) if isinstance(result, Series) else result


def _along_steps(function: str, series: Series) -> Series:
    """A NaN stays where it is, and is passed over."""
    means = _step_means(series)
    if function == "cumsum":
        value = np.nancumsum(series.value)[np.searchsorted(series.step, means.step, "right") - 1]
    else:
        value = _ALONG_STEPS[function](means.value)
    result = replace(means, value=np.where(np.isnan(means.value), np.nan, value))
    if function == "diff" and len(result.step) < 2:
        raise _NoPoints
    return _at(result, np.s_[1:]) if function == "diff" else result


def _step_means(series: Series) -> Series:
    if (is_new := np.concatenate([[True], series.step[1:] != series.step[:-1]])).all():
        return series
    starts, is_known = np.flatnonzero(is_new), ~np.isnan(series.value)
    totals = np.add.reduceat(np.where(is_known, series.value, 0), starts)
    return replace(_at(series, starts), value=totals / np.add.reduceat(is_known.astype(int), starts))


def _combined(operator: str, a: Operand, b: Operand, remarks: list[str]) -> Operand:
    if isinstance(a, Series) and isinstance(b, Series) and not np.array_equal(a.step, b.step):
        a, b = _aligned(_step_means(a), _step_means(b), remarks)
    value = _POINTWISE[operator](*(one.value if isinstance(one, Series) else one for one in (a, b)))
    base = next((one for one in (a, b) if isinstance(one, Series)), None)
    return float(value) if base is None else replace(base, value=value)


def _aligned(a: Series, b: Series, remarks: list[str]) -> tuple[Operand, Operand]:
    """Puts both on the steps of the one that is logged less often. One with a single step is a constant."""
    if len(b.step) == 1:
        return a, float(b.value[0])
    if len(a.step) == 1:
        return float(a.value[0]), b
    gap_a, gap_b = (np.median(np.diff(one.step)) for one in (a, b))
    sparse, dense, gap = (a, b, gap_b) if gap_a >= gap_b else (b, a, gap_a)
    # The last evaluation often comes a little after the last loss, and must not be lost for that.
    sparse = _at(sparse, (sparse.step >= dense.step[0] - gap) & (sparse.step <= dense.step[-1] + gap))
    if not len(sparse.step):
        raise _NoPoints
    nearest = np.minimum(np.searchsorted(dense.step, sparse.step), len(dense.step) - 1)
    remark = f"{dense.metric!r} is interpolated at the steps of {sparse.metric!r}"
    if remark not in remarks and (dense.step[nearest] != sparse.step).any():
        remarks.append(remark)
    moved = replace(sparse, value=np.interp(sparse.step, dense.step, dense.value))
    return (sparse, moved) if gap_a >= gap_b else (moved, sparse)
