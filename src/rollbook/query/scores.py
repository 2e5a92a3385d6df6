"""One number for each seed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rollbook.model import Series
from rollbook.query import axes, groups
from rollbook.query.curves import report_on, summarise
from rollbook.query.frames import whole_numbers
from rollbook.query.member import Member
from rollbook.query.spread import Spread, warn
from rollbook.text import some_of

HOWS = ("final", "last", "best", "auc")
# `best` and `auc` hold a mean for each step of a run. Past this many, neighbouring steps share one.
_MOST_STEPS = 1_000_000


def describe(how: str, share: float = 0.1) -> str:
    """The definition in words, for a table's caption."""
    return {
        "final": f"mean over the last {share * 100:g}% of steps",
        "last": "mean at the last step",
        "best": "highest mean at any one step",
        "auc": "area under the curve, divided by its length in steps",
    }[how]


class _Tail:
    def __init__(self, from_step: int) -> None:
        self._from_step, self._total, self._count = from_step, 0.0, 0

    def add(self, step: np.ndarray, value: np.ndarray) -> None:
        inside = value[step >= self._from_step]
        self._total += float(inside.sum())
        self._count += len(inside)

    def score(self) -> float:
        return self._total / self._count if self._count else np.nan


class _StepMeans:
    def __init__(self, how: str, most: int) -> None:
        self._how, self._most = how, most
        self._pieces: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._held = self._shift = 0

    def add(self, step: np.ndarray, value: np.ndarray) -> None:
        self._pieces.append((step, value, np.ones(len(step))))
        self._held += len(step)
        if self._held > self._most:
            self._merge()
            while self._held > self._most // 2:
                self._shift += 1
                self._merge()

    def _merge(self) -> None:
        step, total, count = map(np.concatenate, zip(*self._pieces, strict=True))
        steps, index = np.unique(step >> self._shift << self._shift, return_inverse=True)
        self._pieces, self._held = [(steps, np.bincount(index, total), np.bincount(index, count))], len(steps)

    def score(self) -> float:
        if not self._held:
            return np.nan
        self._merge()
        steps, total, count = self._pieces[0]
        means = total / count
        if self._how == "best" or len(steps) == 1:
            return float(means.max())
        return float(np.sum((means[1:] + means[:-1]) / 2 * np.diff(steps)) / (steps[-1] - steps[0]))


def _score(
    stretches: Iterable[Series], extents: dict[int, axes.Extent], how: str, share: float
) -> tuple[dict[int, float], int]:
    """Each seed's score, and how many NaN were passed over."""
    scorers: dict[int, _Tail | _StepMeans] = {}
    for seed_index, extent in extents.items():
        if how in ("best", "auc"):
            scorers[seed_index] = _StepMeans(how, 2 * max(_MOST_STEPS // len(extents), 1000))
        else:
            # Rounding must not drop a step that lies exactly on the boundary.
            reach = int((extent.high - extent.low) * share + 1e-9) if how == "final" else 0
            scorers[seed_index] = _Tail(int(extent.high) - reach)
    skipped = 0
    with np.errstate(invalid="ignore", over="ignore"):
        for series in stretches:
            if series.seed_index in scorers:
                numbers = ~np.isnan(series.value)
                skipped += len(numbers) - int(numbers.sum())
                keep = numbers & (series.step <= extents[series.seed_index].high)
                scorers[series.seed_index].add(series.step[keep], series.value[keep])
        return {seed_index: scorer.score() for seed_index, scorer in sorted(scorers.items())}, skipped


def _score_run(
    member: Member, metric: str, how: str, share: float, clock: str | None
) -> tuple[axes.Survey, dict[int, float], int]:
    survey = axes.survey(member, metric)
    own = survey.own_clock(clock)
    if clock is None and len(survey.extents) > 1:
        survey.remarks.append(f"{metric!r} is on several clocks; using {own}, and clock= chooses another")
    if own is None:
        survey.extents = {}
        return survey, {}, 0
    survey.extents = {own: survey.extents[own]}
    stretches = (series for series in member.points(metric).stretches if series.clock == own)
    return survey, *_score(stretches, survey.extents[own], how, share)


def scores_frame(
    members: Sequence[Member],
    spread: Spread,
    metric: str,
    *,
    how: str,
    by: tuple[str, ...],
    share: float,
    clock: str | None,
) -> pd.DataFrame:
    if how not in HOWS:
        raise ValueError(f"how must be one of {', '.join(HOWS)}, not {how!r}")
    if not 0 < share <= 1:
        raise ValueError(f"share must be above 0 and at most 1, as in 0.1, not {share!r}")
    work = partial(_score_run, metric=metric, how=how, share=share, clock=clock)
    results = list(spread.map(f"Scoring {metric}", work, members))
    surveys = [survey for survey, _, _ in results]
    groups.check_keys(by, [survey.info for survey in surveys])

    scored = [
        (groups.Sample(survey.info, survey.info.seeds[seed_index], extents[seed_index].last_step), score)
        for survey, scores, _ in results
        for extents in survey.extents.values()
        for seed_index, score in scores.items()
    ]
    report_on(surveys, [sample for sample, _ in scored], metric, by)
    if len(clocks := sorted({own for survey in surveys for own in survey.extents})) > 1:
        warn(f"the runs have {metric!r} on different clocks, {some_of(clocks)}; clock= chooses one")
    if broken := [survey.info.id for survey, _, skipped in results if skipped]:
        count = sum(skipped for *_, skipped in results)
        warn(f"{count:,} NaN values of {metric!r} are left out, in {some_of(broken)}")

    in_label = sorted((key for key in by if key != "env"), key=lambda key: key != "algo")
    scored.sort(key=lambda pair: groups.sort_key(pair[0].group([*in_label, "env", "seed", "run"])))
    samples = [sample for sample, _ in scored]
    frame = pd.DataFrame(
        {
            "algo": [groups.label(in_label, sample.group(in_label)) for sample in samples],
            "env": [sample.value("env") for sample in samples],
            "seed": whole_numbers([sample.seed for sample in samples]),
            "score": np.array([score for _, score in scored], np.float64),
            "run": [sample.info.id for sample in samples],
            "last_step": np.array([sample.last_step for sample in samples], np.int64),
        }
    )
    frame.attrs.update(metric=metric, how=how, definition=describe(how, share))
    return frame


def score_table(scores: pd.DataFrame, level: float = 0.95) -> list[dict[str, Any]]:
    """For each env and algo, the mean score with its Student t interval and the number of seeds."""
    rows = []
    for (env, algo), own in scores.groupby(["env", "algo"], sort=False)["score"]:
        summary = {
            name: column.item() for name, column in summarise(own.to_numpy()[:, None], "ci", level).items()
        }
        if summary["n"] < len(own):
            warn(f"{algo} on {env}: {len(own) - summary['n']} of {len(own)} seeds score NaN and are left out")
        rows.append({"algo": algo, "env": env, "score": summary.pop("value"), **summary})
    return sorted(rows, key=lambda row: row["env"])
