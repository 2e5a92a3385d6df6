"""The cost of a call, the size on disk, the time to import, and memory over a long run."""

import csv
import itertools
import os
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import rollbook
from benchmarks.harness import Result, best_of, duration

NAMES = [f"losses/metric_{number}" for number in range(10)]
CALLS = 5_000

_LONG_RUN = """
import sys, time, numpy as np, psutil, rollbook
from benchmarks.harness import peak_megabytes
root, chunks = sys.argv[1], int(sys.argv[2])
rng = np.random.default_rng(0)
with rollbook.start(root, name="long") as run:
    for start in range(0, chunks * 10_000, 10_000):
        run.log_many({f"m{i}": rng.normal(size=10_000) for i in range(10)}, np.arange(start, start + 10_000))
        if start % 1_000_000 == 0:
            run.checkpoint(start)
peak, read = peak_megabytes(), psutil.Process().io_counters().read_chars
began = time.perf_counter()
run = rollbook.start(root, name="long", resume=True)
run.restore()
print(peak, time.perf_counter() - began, psutil.Process().io_counters().read_chars - read)
"""


def _calls(scratch: Path) -> Iterator[Result]:
    from stable_baselines3.common.logger import configure
    from torch.utils.tensorboard import SummaryWriter

    values = np.random.default_rng(0).normal(size=10)
    floats = dict(zip(NAMES, values.tolist(), strict=True))
    numpy_scalars = dict(zip(NAMES, values.astype(np.float32), strict=True))
    row = values.tolist()
    descriptor = os.open(scratch / "floor", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    run = rollbook.start(scratch / "runs")
    sb3, events = configure(str(scratch / "sb3"), ["csv"]), SummaryWriter(str(scratch / "events"))

    def floor() -> None:
        for _ in range(CALLS):
            os.write(descriptor, struct.pack("<10d", *row))

    def log(metrics: dict[str, float]) -> Callable[[], None]:
        def calls() -> None:
            for step in range(CALLS):
                run.log(metrics, step)

        return calls

    def dict_writer() -> None:
        with open(scratch / "plain.csv", "a", newline="") as file:
            writer = csv.DictWriter(file, NAMES)
            for _ in range(CALLS):
                writer.writerow(floats)
                file.flush()

    def sb3_csv() -> None:
        for step in range(CALLS):
            for name, value in floats.items():
                sb3.record(name, value)
            sb3.dump(step)

    def summary_writer() -> None:
        for step in range(CALLS // 10):
            for name, value in floats.items():
                events.add_scalar(name, value, step)
        events.flush()

    base, plain, with_numpy = (time / CALLS for time in best_of(30, floor, log(floats), log(numpy_scalars)))
    peer_floor, *peers = (time / CALLS for time in best_of(3, floor, dict_writer, sb3_csv, summary_writer))
    for close in (run.close, sb3.close, events.close):
        close()
    os.close(descriptor)

    def against_floor(work: str, time: float, at_most: float | None = None, base: float = base) -> Result:
        return Result(work, f"{duration(time)} a call; floor {duration(base)}", time / base, at_most=at_most)

    yield against_floor("`log`, 10 Python floats, against the floor", plain, 2.5)
    yield against_floor("`log`, 10 NumPy scalars", with_numpy, 4)
    yield against_floor("`csv.DictWriter`, flushed", peers[0], base=peer_floor)
    yield against_floor("SB3's CSV logger", peers[1], base=peer_floor)
    yield against_floor("torch's `SummaryWriter`", peers[2] * 10, base=peer_floor)


def _arrays(scratch: Path) -> Iterator[Result]:
    rng = np.random.default_rng(0)
    arrays, steps = {name: rng.normal(size=(8, 100_000)) for name in NAMES}, np.arange(100_000)
    runs = [rollbook.start(scratch / "many", seeds=range(8)) for _ in range(5)]
    unused, numbers = iter(runs), itertools.count()

    def save() -> None:
        for array in arrays.values():
            np.save(scratch / f"{next(numbers)}.npy", array)

    ours, saved = best_of(len(runs), lambda: next(unused).log_many(arrays, steps), save)
    for run in runs:
        run.close()
    work = "`log_many`, 10 metrics × 8 seeds × 100,000 steps, against `np.save`"
    yield Result(work, f"{duration(ours)}; {duration(saved)}", ours / saved, at_most=5)


def _size(scratch: Path) -> Iterator[Result]:
    with rollbook.start(scratch / "size") as run:
        for step, row in enumerate(np.random.default_rng(0).normal(size=(100_000, 10)).tolist()):
            run.log(dict(zip(NAMES, row, strict=True)), step)
    size = sum(path.stat().st_size for path in run.path.iterdir())
    work = "Sealed folder, float64 noise from `log`"
    yield Result(work, f"{size / 1e6:.2f} MB for 1M points", size / 1e6, "bytes a point", at_most=10)


def _imports() -> Iterator[Result]:
    def timed(code: str) -> float:
        program = f"import time; began = time.perf_counter(); {code}; print(time.perf_counter() - began)"
        return float(subprocess.check_output([sys.executable, "-c", program]))

    codes = ["import numpy", "import rollbook", "from rollbook import start"]
    numpy, bare, ready = np.min([[timed(code) for code in codes] for _ in range(9)], axis=0)
    for code, time in zip(codes[1:], (bare, ready), strict=True):
        work = f"`{code}`, against `import numpy`"
        yield Result(work, f"{duration(time)}; {duration(numpy)}", time / numpy, at_most=1.5)


def _memory(scratch: Path) -> Iterator[Result]:
    def long_run(chunks: int) -> list[float]:
        command = [sys.executable, "-c", _LONG_RUN, str(scratch / f"long{chunks}"), str(chunks)]
        return [float(word) for word in subprocess.check_output(command).split()]

    (small, _, _), (large, resuming, read) = long_run(100), long_run(1000)
    work = "Peak memory, recording and closing 100M points, against 10M"
    yield Result(work, f"{large:.0f} MB; {small:.0f} MB", large / small, at_most=1.1)
    size = sum(path.stat().st_size for path in (scratch / "long1000" / "long").iterdir())
    measured = f"{read / 1e3:,.0f} kB of {size / 1e6:,.0f} MB, in {duration(resuming)}"
    yield Result("Read to resume and restore that run", measured, 100 * read / size, "%", at_most=1)


def measure(scratch: Path) -> Iterator[Result]:
    yield from _calls(scratch)
    yield from _arrays(scratch)
    yield from _size(scratch)
    yield from _imports()
    yield from _memory(scratch)
