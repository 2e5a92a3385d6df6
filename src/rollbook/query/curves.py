"""Curves over seeds: average within each run and bin first, then across the seeds."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rollbook.model import ENV_STEP
from rollbook.query import axes, groups
from rollbook.query.frames import whole_numbers
from rollbook.query.member import Member
from rollbook.query.spread import Spread, warn
from rollbook.text import some_of

BANDS = ("ci", "std", "sem", "minmax")
MOST_BINS = 100_000


class Bins(NamedTuple):
    """Equal widths from `low` to `high`, or one bin for each of the `exact` x values."""

    low: float
    high: float
    size: int
    exact: np.ndarray | None = None

    def place(self, x: np.ndarray) -> np.ndarray:
        if self.exact is not None:
            return np.searchsorted(self.exact, x)
        scale = self.size / (self.high - self.low) if self.high > self.low else 0.0
        return np.minimum(((x - self.low) * scale).astype(np.int64), self.size - 1)


def _choose_bins(extents: list[axes.Extent], count: int, span: tuple[float, float] | None) -> Bins:
    low, high = min(extent.low for extent in extents), max(extent.high for extent in extents)
    if span is not None:
        return Bins(max(low, span[0]), min(high, span[1]), count)
    distinct = [extent.distinct for extent in extents if extent.distinct is not None]
    if len(distinct) == len(extents):
        # Seeds that were measured at the same few steps keep exactly those steps.
        union = np.unique(np.concatenate(distinct))
        if len(union) == max(map(len, distinct)):
            return Bins(low, high, len(union), union)
    return Bins(low, high, count)


def _bin_sums(
    member: Member, clock: str, bins: dict[int, Bins], metric: str, x: str
) -> dict[int, np.ndarray]:
    """For each seed, rows of: points, their sum of x, finite points, and their sum of values."""
    sums = {seed_index: np.zeros((4, own.size)) for seed_index, own in bins.items()}
    for found, seed_index, _, position, value in axes.along(member, member.info, member.points(metric), x):
        if found != clock or seed_index not in bins:
            continue
        own = bins[seed_index]
        inside = (position >= own.low) & (position <= own.high)  # A live run has grown since its survey.
        if not inside.all():
            position, value = position[inside], value[inside]
        index, finite = own.place(position), np.isfinite(value)
        for row, weights in enumerate((None, position - own.low, finite, np.where(finite, value, 0.0))):
            sums[seed_index][row] += np.bincount(index, weights, own.size)
    return sums


@dataclass
class Binned:
    """The seeds of one group on common x values. Arrays are (seeds, bins), NaN where a seed is absent."""

    group: tuple[Any, ...]
    samples: list[groups.Sample]
    x: np.ndarray
    values: np.ndarray
    measured: np.ndarray
    nonfinite: np.ndarray


def _align(
    group: tuple[Any, ...], bins: Bins, seeds: list[tuple[groups.Sample, float, np.ndarray]]
) -> Binned:
    points, x_sum, finite, value_sum = np.stack([sums for *_, sums in seeds], axis=1)
    used = points.any(axis=0)
    points, x_sum, finite, value_sum = (part[:, used] for part in (points, x_sum, finite, value_sum))
    with np.errstate(invalid="ignore"):
        own_x, values = bins.low + x_sum / points, value_sum / finite
    if bins.exact is not None:
        x = bins.exact[used]
    else:
        # No point of the curve lies past the end of a seed that counts towards it.
        ends = np.where(points > 0, np.array([end for _, end, _ in seeds])[:, None], np.inf)
        x = np.minimum(np.nanmean(own_x, axis=0), ends.min(axis=0))
    for row, has in enumerate(points > 0):
        # A seed that is still running has a value between its own points. Leaving it out there would
        # make the curve jump from seed to seed.
        gaps = ~has & np.maximum.accumulate(has) & np.maximum.accumulate(has[::-1])[::-1]
        if gaps.any():
            values[row, gaps] = np.interp(x[gaps], own_x[row, has], values[row, has])
    return Binned(group, [sample for sample, *_ in seeds], x, values, finite > 0, points - finite)


def _common_clock(surveys: Sequence[axes.Survey], metric: str, wanted: str | None) -> str | None:
    uses = Counter(clock for survey in surveys for clock in survey.extents)
    if wanted is not None and uses and wanted not in uses:
        raise KeyError(f"{metric!r} is not on the clock {wanted!r}, but on {some_of(sorted(uses))}")
    if wanted is not None or not uses:
        return wanted
    clock = ENV_STEP if ENV_STEP in uses else max(sorted(uses), key=uses.__getitem__)
    if len(uses) > 1:
        others = some_of(sorted(set(uses) - {clock}))
        warn(f"{metric!r} is on several clocks; using {clock} and leaving out {others}, which clock= chooses")
    return clock


def report_on(
    surveys: Sequence[axes.Survey], samples: Sequence[groups.Sample], metric: str, by: Sequence[str]
) -> None:
    """Warn of all that a reader of the result should know."""
    for remark in dict.fromkeys(remark for survey in surveys for remark in survey.remarks):
        warn(remark)
    if samples and (lacking := [survey.info.id for survey in surveys if not survey.extents]):
        warn(f"{len(lacking)} of {len(surveys)} runs have no {metric!r} and are left out: {some_of(lacking)}")
    for doubt in groups.doubts(samples, by):
        warn(doubt)


def bin_seeds(
    members: Sequence[Member],
    spread: Spread,
    metric: str,
    *,
    by: tuple[str, ...],
    x: str,
    bins: int,
    clock: str | None,
    span: tuple[float, float] | None,
) -> tuple[list[Binned], str | None]:
    """The groups, in order, and the clock that was used."""
    if x not in axes.X_AXES:
        raise ValueError(f"x must be 'step', 'time' or 'episode', not {x!r}")
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= MOST_BINS:
        raise ValueError(f"bins must be a whole number from 1 to {MOST_BINS:,}, not {bins!r}")
    if span is not None and not span[0] <= span[1]:
        raise ValueError(f"span must be (low, high), not {span!r}")
    surveys = list(
        spread.map(f"Reading {metric}", partial(axes.survey, metric=metric, x=x, keep_distinct=bins), members)
    )
    groups.check_keys(by, [survey.info for survey in surveys])
    clock = _common_clock(surveys, metric, clock)

    placed = defaultdict(list)
    for number, survey in enumerate(surveys):
        for seed_index, extent in sorted(survey.extents.get(clock or "", {}).items()):
            sample = groups.Sample(survey.info, survey.info.seeds[seed_index], extent.last_step)
            placed[sample.group(by)].append((number, seed_index, sample, extent))
    everyone = [entry for entries in placed.values() for entry in entries]
    report_on(surveys, [sample for _, _, sample, _ in everyone], metric, by)
    if broken := {sample.info.id: None for _, _, sample, extent in everyone if extent.nonfinite}:
        count = sum(extent.nonfinite for *_, extent in everyone)
        warn(f"{count:,} NaN or infinite values of {metric!r} are left out, in {some_of(list(broken))}")

    chosen = {
        group: _choose_bins([entry[3] for entry in entries], bins, span) for group, entries in placed.items()
    }
    plans: dict[int, dict[int, Bins]] = defaultdict(dict)
    for group, entries in placed.items():
        for number, seed_index, *_ in entries:
            plans[number][seed_index] = chosen[group]
    # Last read, first binned: those are the runs that are still in memory.
    order = sorted(plans, reverse=True)
    work = partial(_bin_sums, metric=metric, x=x)
    jobs = [members[number] for number in order], [clock] * len(order), [plans[number] for number in order]
    sums = dict(zip(order, spread.map(f"Binning {metric}", work, *jobs), strict=True))
    return [
        _align(
            group,
            chosen[group],
            [(s, extent.high, sums[n].pop(index)) for n, index, s, extent in placed[group]],
        )
        for group in sorted(placed, key=groups.sort_key)
    ], clock


def summarise(values: np.ndarray, band: str = "ci", level: float = 0.95) -> dict[str, np.ndarray]:
    """The mean, `low`, `high` and `n` over axis 0, without NaN. One seed alone has no interval."""
    if band not in BANDS:
        raise ValueError(f"band must be one of {', '.join(BANDS)}, not {band!r}")
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as in 0.95, not {level!r}")
    n = (~np.isnan(values)).sum(axis=0)
    with np.errstate(all="ignore"):
        mean = np.nansum(values, axis=0) / n
        if band == "minmax":
            return {"value": mean, "low": np.fmin.reduce(values), "high": np.fmax.reduce(values), "n": n}
        squares = np.where(np.isnan(values), 0, (values - mean) ** 2)
        reach = np.sqrt(squares.sum(axis=0) / np.maximum(n - 1, 0))
        if band != "std":
            reach = reach / np.sqrt(n)
        if band == "ci":
            from scipy.special import stdtrit

            reach = reach * stdtrit(n - 1, (1 + level) / 2)
        return {"value": mean, "low": mean - reach, "high": mean + reach, "n": n}


def _frame(
    parts: Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]], labels: list[str], numbers: list[str]
) -> pd.DataFrame:
    listed = list(parts)
    sizes = [len(columns[numbers[0]]) for _, columns in listed]
    frame = {}
    for name in labels:
        values = [own[name] for own, _ in listed]
        frame[name] = (whole_numbers(values) if name == "seed" else pd.Series(values)).repeat(sizes).array
    for name in numbers:
        frame[name] = np.concatenate([columns[name] for _, columns in listed] or [np.empty(0)])
    return pd.DataFrame(frame)


def curves_frame(binned: list[Binned], by: tuple[str, ...], x: str, band: str, level: float) -> pd.DataFrame:
    def parts() -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
        for one in binned:
            counts = {
                "measured": one.measured.sum(axis=0),
                "nonfinite": one.nonfinite.sum(axis=0).astype(np.int64),
            }
            yield (
                dict(zip(by, one.group, strict=True)),
                {x: one.x, **summarise(one.values, band, level), **counts},
            )

    return _frame(parts(), list(by), [x, "value", "low", "high", "n", "measured", "nonfinite"])


def binned_frame(binned: list[Binned], by: tuple[str, ...], x: str) -> pd.DataFrame:
    labels = list(dict.fromkeys(["run", "algo", "env", "seed", *by]))

    def parts() -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
        for one in binned:
            for sample, values, nonfinite in zip(one.samples, one.values, one.nonfinite, strict=True):
                there = ~np.isnan(values) | (nonfinite > 0)
                yield {key: sample.value(key) for key in labels}, {x: one.x[there], "value": values[there]}

    return _frame(parts(), labels, [x, "value"])
