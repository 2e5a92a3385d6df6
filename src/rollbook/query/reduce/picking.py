"""The scores that pick a point of a seed's curve: where it reaches a level, and the best checkpoint."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rollbook.core.metric_names import direction_of
from rollbook.query.reduce import axes
from rollbook.query.reduce.score_kinds import ScoreRule
from rollbook.query.run_view import Points, RunView

_MOST_FOLDS = 10
# The clock and seed index, the score, and whether it is only a lower bound.
_Picked = Iterator[tuple[tuple[str, int], float, bool]]


def picked_scores(view: RunView, metric: str, points: Points, rule: ScoreRule) -> _Picked:
    kind, _, argument = rule.hows[0].partition(":")
    if kind == "reach":
        return _first_reached(view, points, float(argument), rule)
    if argument:
        return _chosen_by(view, points, argument, rule)
    return _held_out(view, metric, points, rule.sign)


def _finite(view: RunView, points: Points, x: str) -> Iterator[tuple[tuple[str, int], list[np.ndarray]]]:
    for key, arrays in axes.joined(axes.along(view, points, x)):
        if (kept := np.isfinite(arrays[-1])).any():
            yield key, [array[kept] for array in arrays]


def _step_means(view: RunView, points: Points, x: str = "step") -> dict[tuple[str, int], list[np.ndarray]]:
    """Returns each seed's distinct steps, their x values, and the mean at each."""
    found = {}
    for key, (step, position, value) in _finite(view, points, x):
        steps, first, index = np.unique(step, return_index=True, return_inverse=True)
        found[key] = [steps, position[first], np.bincount(index, value) / np.bincount(index)]
    return found


def _first_reached(view: RunView, points: Points, level: float, rule: ScoreRule) -> _Picked:
    curves = _step_means(view, points, rule.x)
    if not curves and _step_means(view, points):
        raise ValueError(f"{view.id} has no {rule.x!r} by which to say when it reached {level:g}.")
    for key, (_, position, mean) in curves.items():
        reached = rule.sign * mean >= rule.sign * level
        yield key, float(position[reached.argmax() if reached.any() else -1]), not reached.any()


def _chosen_by(view: RunView, points: Points, chooser: str, rule: ScoreRule) -> _Picked:
    choices = _step_means(view, axes.points_until(view, chooser, rule.until))
    for key, (steps, _, means) in _step_means(view, points).items():
        at, _, merits = choices.get(key, [steps[:0]] * 3)
        _, ours, theirs = np.intersect1d(steps, at, return_indices=True)
        if not len(ours):
            raise ValueError(f"{view.id} has no {chooser!r} at the steps of the metric, to choose one by.")
        sign = -1 if direction_of(chooser) == "lower" else 1
        yield key, float(means[ours[np.argmax(sign * merits[theirs])]]), False


def _held_out(view: RunView, metric: str, points: Points, sign: int) -> _Picked:
    """Each part of the evaluation episodes in turn scores the checkpoint that the other parts choose."""
    for key, (step, _, value) in _finite(view, points, "step"):
        _, first, index, sizes = np.unique(step, return_index=True, return_inverse=True, return_counts=True)
        is_whole = sizes > 1
        if is_whole.mean() < 0.5 or any("smooth" in words for words in view.source.transforms):
            raise ValueError(
                "A checkpoint's score takes the raw episodes of each evaluation, some to choose it and "
                f"others to score it, and {view.id} has only one {metric!r} a step, or smoothed ones. Log "
                "the episodes, or choose by another split, as with how='checkpoint:val/return'."
            )
        folds = min(_MOST_FOLDS, sizes[is_whole].min())
        cell = index * folds + (np.arange(len(step)) - first[index]) % folds
        totals, counts = (
            np.bincount(cell, weights, len(sizes) * folds).reshape(-1, folds)[is_whole]
            for weights in (value, None)
        )
        others = (totals.sum(axis=1, keepdims=True) - totals) / (counts.sum(axis=1, keepdims=True) - counts)
        chosen = np.argmax(sign * others, axis=0), np.arange(folds)
        yield key, float(totals[chosen].sum() / counts[chosen].sum()), False
