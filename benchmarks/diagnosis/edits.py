"""Faults planted by editing one seed of a healthy run as it is read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rollbook.query.run_view import RunView
from rollbook.query.wrapped_source import WrappedSource

_LOSSES = ("train/value_loss", "train/critic_loss", "train/loss", "td_error", "losses/td", "losses/value")
# Each edit, with the kind of fault that it should be found as.
KINDS = {
    "loss turns NaN": "nan",
    "one infinite loss": "nan",
    "loss jumps 1,000-fold": "explosion",
    "loss grows 100,000-fold": "explosion",
    "return falls to its start": "collapse",
    "return slides to its start": "collapse",
    "return never rises": "departure",
}


@dataclass
class Planted:
    edit: str
    run: RunView
    # The range of steps in which a finding must place the start.
    earliest: float
    latest: float


class _Edited(WrappedSource):
    def __init__(self, inner, seed_index, edit):
        super().__init__(inner)
        self._seed_index, self._edit = seed_index, edit

    def scalars(self, metrics=None):
        for series in self.inner.scalars(metrics):
            yield replace(series, value=self._apply(series.metric, series, series.value))

    def episodes(self, split=None):
        for own in self.inner.episodes(split):
            returns = self._apply(f"{own.split}/return", own, own.columns["return"])
            yield replace(own, columns=own.columns | {"return": returns})

    def _apply(self, metric, stretch, value):
        return self._edit(metric, stretch.step, value) if stretch.seed_index == self._seed_index else value


def _points(run: RunView, metric: str, seed_index: int) -> tuple[np.ndarray, np.ndarray]:
    own = [series for series in run.points(metric).stretches if series.seed_index == seed_index]
    return np.concatenate([one.step for one in own]), np.concatenate([one.value for one in own])


def plant(run: RunView, seed_index: int, share: float, *, has_siblings: bool) -> Iterator[Planted]:
    """Each edit that applies, from this share of the run on. A return can fall only if it has risen."""

    def planted(name, edit, onset, span, end):
        edited = RunView(_Edited(run.source, seed_index, edit), run.id)
        return Planted(name, edited, onset - 0.05 * end, onset + (span + 0.05) * end)

    names = {count.metric for count in run.metrics()}
    loss = next((name for name in _LOSSES if name in names), None) or min(n for n in names if "loss" in n)
    steps, _ = _points(run, loss, seed_index)
    end = steps.max()
    onset = steps[steps >= share * end].min()
    for name, span, change in (
        ("loss turns NaN", 0, lambda step, value: np.nan),
        ("one infinite loss", 0, lambda step, value: np.where(step == onset, np.inf, value)),
        ("loss jumps 1,000-fold", 0, lambda step, value: value * 1000),
        ("loss grows 100,000-fold", 0.1, lambda step, value: value * 1e5 ** ((step - onset) / (end - onset))),
    ):

        def edit_loss(metric, step, value, change=change):
            return np.where(step >= onset, change(step, value), value) if metric == loss else value

        yield planted(name, edit_loss, onset, span, end)

    steps, returns = _points(run, "train/return", seed_index)
    last = steps.max()
    early = returns[steps <= max(0.05 * last, steps.min())]
    before = returns[(steps > (share - 0.1) * last) & (steps <= share * last)]
    if not len(before) or before.mean() - early.mean() < max(2 * early.std(), abs(early.mean()) / 2, 1e-9):
        return
    for name, begin, span in (
        ("return falls to its start", share, 0),
        ("return slides to its start", share, 0.1),
        *[("return never rises", 0, 0.7)] * has_siblings,
    ):

        def edit_returns(metric, step, value, begin=begin, span=span):
            if not re.search("return|rew", metric):
                return value
            lost = np.clip((step / last - begin) / span, 0, 1) if begin and span else step >= begin * last
            return value + lost * (np.random.default_rng(0).choice(early, len(value)) - value)

        yield planted(name, edit_returns, begin * last, span, last)
