"""Calls on a run, and what a run must hold after them, worked out with plain lists."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

import rollbook
from rollbook.store.io.local import LocalFolder
from rollbook.store.reader import StoredRun

SEEDS = (4, 2)
KINDS = ("log", "log_seeds", "log_many", "update", "episodes", "checkpoint", "restore", "rewind")


class Call(NamedTuple):
    kind: str
    step: int
    serial: int  # It goes into every value, so that no two rows are alike.


def random_calls(rng, count, first_serial):
    kinds = rng.choices(KINDS, weights=(5, 3, 3, 3, 3, 3, 1, 1), k=count)
    return [Call(kind, rng.randrange(1000), first_serial + number) for number, kind in enumerate(kinds)]


def open_run(root):
    return rollbook.start(root, name="run", seeds=SEEDS, resume=True)


def _many(call):
    """Now and then the record spans many pages, so that a kill can land inside its write."""
    return np.arange(call.step, call.step + (400 if call.serial % 7 == 0 else 3))


def perform(run, call):
    kind, step, serial = call
    both = np.array([serial, serial + 0.5])
    match kind:
        case "log":
            return run.log({"a": float(serial), "b": -serial}, step)
        case "log_seeds":
            return run.log({"a": both}, step)
        case "log_many":
            return run.log_many({"b": np.repeat(both[:, None], len(_many(call)), axis=1)}, _many(call))
        case "update":
            return run.log({"loss": serial}, serial, clock="update")
        case "episodes":
            return run.log_episodes(both, None, step)
        case "checkpoint":
            return run.checkpoint(step, serial=serial)
        case "restore":
            return run.restore()
        case "rewind":
            return run.rewind(step)


def _rows(call):
    """name, seed, step, value"""
    kind, step, serial = call
    both = list(zip(SEEDS, (serial, serial + 0.5), strict=True))
    match kind:
        case "log":
            return [row for seed in SEEDS for row in (("a", seed, step, serial), ("b", seed, step, -serial))]
        case "log_seeds":
            return [("a", seed, step, value) for seed, value in both]
        case "log_many":
            return [("b", seed, own, value) for seed, value in both for own in _many(call).tolist()]
        case "update":
            return [("loss", seed, serial, serial) for seed in SEEDS]
        case "episodes":
            return [("train", seed, step, value) for seed, value in both]


@dataclass(frozen=True)
class Model:
    rows: tuple = ()  # (row, the env step at which it lies, whether it is superseded)
    checkpoints: tuple = ()  # (step, serial, the number of rows before it)
    reached: int = -1

    def after(self, call):
        kind, step, serial = call
        if kind == "checkpoint":
            added = (*self.checkpoints, (step, serial, len(self.rows)))
            return replace(self, checkpoints=added, reached=max(self.reached, step))
        if kind == "restore":
            step, _, kept = self.checkpoints[-1] if self.checkpoints else (-1, None, 0)
            rows = self.rows[:kept] + tuple((row, at, True) for row, at, _ in self.rows[kept:])
            return Model(rows, self.checkpoints, step)
        if kind == "rewind":
            rows = tuple((row, at, hidden or at > step) for row, at, hidden in self.rows)
            return Model(rows, tuple(mark for mark in self.checkpoints if mark[0] <= step), step)
        new = tuple((row, self.reached if kind == "update" else row[2], False) for row in _rows(call))
        return Model(self.rows + new, self.checkpoints, max(self.reached, *(at for _, at, _ in new)))

    def after_superseded(self, call):
        """A call by a job from which a newer one has taken the run over. Its marks do nothing."""
        return replace(self, rows=self.rows + tuple((row, row[2], True) for row in _rows(call) or ()))

    @property
    def last_checkpoint(self):
        return self.checkpoints[-1][1] if self.checkpoints else None

    @property
    def in_view(self):
        return sorted(row for row, _, hidden in self.rows if not hidden)

    @property
    def state(self):
        return sorted((row, hidden) for row, _, hidden in self.rows), [mark[1] for mark in self.checkpoints]


def source_at(root):
    return StoredRun(LocalFolder(f"{root}/run"))


def observe(source):
    """What the run holds, in the form of `Model.state`."""
    rows = []
    for name, stretch, values in [
        *((series.metric, series, series.value) for series in source.scalars()),
        *((series.split, series, series.columns["return"]) for series in source.episodes()),
    ]:
        flags = [False] * len(values) if stretch.superseded is None else stretch.superseded.tolist()
        for step, value, hidden in zip(stretch.step.tolist(), values.tolist(), flags, strict=True):
            rows.append(((name, SEEDS[stretch.seed_index], step, value), hidden))
    return sorted(rows), [mark["counters"]["serial"] for mark in source.checkpoints()]


def judge(root, model, in_flight=None):
    """A call that did not return took effect wholly or not at all. Returns the model that fits."""
    source = source_at(root)
    state, step = observe(source), source.info.last_step
    allowed = [model] if in_flight is None else [model, model.after(in_flight)]
    fitting = [one for one in allowed if one.state == state]
    assert fitting, (
        f"the run fits no model, with {in_flight} in flight: {set(state[0]) ^ set(model.state[0])}"
    )
    assert not source.problems, source.problems
    # A restore or rewind that hid nothing shows only in the step.
    return next((one for one in fitting if one.reached == (-1 if step is None else step)), fitting[0])


def assert_only_true_rows(rows, model):
    found = [row for row, _ in rows]
    assert len(found) == len(set(found)), "a row is there twice"
    assert set(found) <= {row for row, _, _ in model.rows}, "a row was never recorded"
