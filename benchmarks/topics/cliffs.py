"""Costs that must follow the data: each odd way of recording beside an ordinary one of the same size."""

import subprocess
import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

import rollbook
from benchmarks.harness import Result, best_of, duration, seconds
from rollbook.record import media
from rollbook.store import attachments
from rollbook.store.writer import Writer

_KEYS = """
import random, sys, time, rollbook, rollbook.store.format.segments
from benchmarks.harness import peak_megabytes
names, rng = [f"losses/metric_{number}" for number in range(30)], random.Random(0)
run = rollbook.start(sys.argv[1])
for step in range(20_000):
    chosen = sorted(rng.sample(names, 15)) if sys.argv[2] == "random" else names[:15]
    run.log({name: rng.random() for name in chosen}, step)
began = time.perf_counter()
run.close()
print(time.perf_counter() - began, peak_megabytes())
"""
_METRICS = """
import sys, time, rollbook, pandas, rollbook.store.format.segments
from benchmarks.harness import peak_megabytes
runs = rollbook.load(sys.argv[1])
began = time.perf_counter()
runs.metrics()
print(time.perf_counter() - began, peak_megabytes())
"""


def _in_processes(code: str, *cases: list[object]) -> np.ndarray:
    """The least seconds and megabytes of each case in three fresh processes."""
    commands = [[sys.executable, "-c", code, *map(str, case)] for case in cases]
    rounds = [[subprocess.check_output(command).split() for command in commands] for _ in range(3)]
    return np.array(rounds, float).min(axis=0)


def _bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def _times(work: str, odd: float, plain: float, at_most: float | None) -> Result:
    return Result(work, f"{duration(odd)} against {duration(plain)}", odd / plain, at_most=at_most)


def _sizes(work: str, odd: float, plain: float, at_most: float) -> Result:
    return Result(work, f"{odd:.3g} MB against {plain:.3g} MB", odd / plain, at_most=at_most)


def _random_keys(scratch: Path) -> Iterator[Result]:
    odd, plain = _in_processes(_KEYS, [scratch / "keys", "random"], [scratch / "keys", "fixed"])
    yield _times(
        "`close` after 20,000 calls with a random half of 30 keys, against fixed keys", odd[0], plain[0], 5
    )
    yield _sizes("Its peak memory", odd[1], plain[1], 1.5)


def _names_in_turn(scratch: Path) -> Iterator[Result]:
    runs = {names: rollbook.start(scratch / "names") for names in (4_200, 4_000)}

    def log(names: int) -> None:
        run, rows = runs[names], [{f"task_{number}/return": 0.5} for number in range(names)]
        for step in range(84_000):
            run.log(rows[step % names], step)

    odd, plain = best_of(3, lambda: log(4_200), lambda: log(4_000))
    yield _times("84,000 calls with 4,200 names in turn, against 4,000", odd, plain, 1.5)
    yield _sizes("Their files before sealing", *(_bytes(run.path) / 1e6 for run in runs.values()), 1.2)
    for run in runs.values():
        run.close()


def _resumes(scratch: Path) -> Iterator[Result]:
    times, sizes = [], []
    for step in range(200):

        def job(step: int = step) -> None:
            with rollbook.start(scratch, name="resumed", resume=True) as run:
                run.restore()
                run.log({"x": 0.5}, step)
                run.checkpoint(step)

        times.append(seconds(job))
        sizes.append(_bytes(scratch / "resumed") / 1e6)
    yield _times("200 resumes, against 4 times the first 50", sum(times[1:]), 4 * sum(times[1:51]), 1.5)
    yield _sizes("Their files", sizes[-1], 4 * sizes[49], 1.2)


def _checkpoints(scratch: Path) -> Iterator[Result]:
    steps = count()
    with rollbook.start(scratch / "marks") as old, rollbook.start(scratch / "marks") as new:
        for _ in range(3_000):
            old.checkpoint(next(steps))
        works = [lambda run=run: [run.checkpoint(next(steps)) for _ in range(20)] for run in (old, new)]
        yield _times("20 checkpoints after 3,000, against the first", *best_of(5, *works), 1.5)


def _attachments(scratch: Path) -> Iterator[Result]:
    # One histogram is worked out, and its note written for every step as `attach` would, to save a minute.
    fields = media.prepare(scratch, (None,), "weights", np.random.default_rng(0).normal(size=1000))
    for name, histograms in ("attached", 100_000), ("bare", 0):
        with rollbook.start(scratch, name=name) as run:
            run.log_many({"x": np.zeros(100_000)}, range(100_000))
            writer = Writer(run.path)
            for step in range(histograms):
                writer.placed_note(attachments.NOTE, step, step=step, clock="env_step", **fields)
            writer.end()
    odd, plain = _in_processes(_METRICS, [scratch / "attached"], [scratch / "bare"])
    notes = max((scratch / "attached").glob("*.notes"))
    (floor,) = best_of(3, notes.read_bytes)
    yield _times("`metrics()` with 100,000 attachments, against reading their notes' bytes", odd[0], floor, 5)
    yield _sizes("Its peak memory, against a run with none", odd[1], plain[1], 1.5)


def measure(scratch: Path) -> Iterator[Result]:
    for part in (_random_keys, _names_in_turn, _resumes, _checkpoints, _attachments):
        yield from part(scratch)
