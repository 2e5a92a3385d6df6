"""Large stores in little time: a recorded run, and many more that are hard links to its data."""

import json
import multiprocessing
import os
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np

import rollbook
from benchmarks.harness import Result, duration, peak_megabytes

METRIC = "eval/return"
ALGOS, ENVS = ("dqn", "ppo"), ("Ant", "Hopper", "Humanoid", "Swimmer", "Walker")
WORKS = ("curves", "scores", "export", "report")
_CALL_POINTS = 250_000


def linked_store(root: Path, runs: int, points: int, metrics: int = 1) -> Path:
    """Each run has `points` of each metric, and a `run.json` of its own. Linked data stays in the page
    cache, so reading it costs the decoding and not the disk."""
    names = [METRIC, *(f"losses/{number}" for number in range(1, metrics))]
    config = {f"setting_{number}": number / 7 for number in range(30)}
    noise = np.random.default_rng(0)
    recorded = []
    for algo in ALGOS:
        with rollbook.start(root.with_name(root.name + "-recorded"), algo=algo, config=config) as run:
            for start in range(0, points, _CALL_POINTS):
                steps = np.arange(start, min(start + _CALL_POINTS, points))
                run.log_many({name: noise.normal(size=len(steps)) for name in names}, steps)
        recorded.append((json.loads((run.path / "run.json").read_text()), list(run.path.glob("0*"))))

    for number in range(runs):
        manifest, files = recorded[number % len(ALGOS)]
        seed, env = divmod(number // len(ALGOS), len(ENVS))
        folder = root / f"{manifest['algo']}-{ENVS[env]}-{seed}"
        folder.mkdir(parents=True)
        own = manifest | {"uid": f"{number:032x}", "env": ENVS[env], "seed": seed}
        (folder / "run.json").write_text(json.dumps(own, indent=1))
        for file in files:
            os.link(file, folder / file.name)
    return root


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def _do(work: str, store: Path) -> Cost:
    # Imports would be a constant that flatters the ratios.
    import pandas  # noqa: F401
    import pyarrow.parquet  # noqa: F401
    import scipy.special  # noqa: F401

    import rollbook.report.writer
    from rollbook.cli import main

    warnings.simplefilter("ignore")
    output = store.with_name("points.parquet" if work == "export" else "report")
    began = time.perf_counter()
    if work in ("curves", "scores"):
        assert len(getattr(rollbook.load(store), work)(METRIC))
    else:
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
            assert main([work, str(store), "-o", str(output)]) == 0
    seconds = time.perf_counter() - began
    if work == "export":
        output.unlink()
    return Cost(seconds, peak_megabytes())


def cost(work: str, store: Path) -> Cost:
    """In a new process, which has nothing cached and a peak memory of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_do, work, store).result()


def memory(what: str, costs: dict[str, Cost]) -> Result:
    each = ", ".join(
        f"{work} {one.megabytes:,.0f} MB in {duration(one.seconds)}" for work, one in costs.items()
    )
    peak = max(one.megabytes for one in costs.values())
    return Result(f"Peak memory, {what}", each, peak, "MB", at_most=1000)


def growth(small: Path, large: Path, step: str, size: str) -> Iterator[Result]:
    """`large` has ten times the data."""
    costs = {}
    for work in WORKS:
        before, costs[work] = cost(work, small), cost(work, large)
        times = f"{duration(before.seconds)}; {duration(costs[work].seconds)}"
        yield Result(f"`{work}`, {step}", times, costs[work].seconds / before.seconds, at_most=12)
    yield memory(size, costs)
