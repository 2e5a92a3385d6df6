"""The bootstrap beside rliable's, which runs in an environment of its own as it needs pandas below 3."""

import json
import subprocess
import sys
import time
import venv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import Result, best_of, duration
from rollbook import stats

ENVIRONMENT = Path(__file__).parents[2] / ".tools" / "rliable"
REQUIREMENTS = ("rliable==1.2.0", "pandas<3")

RLIABLE = """
import json, sys, time
import numpy as np
from rliable import library, metrics

a, b = np.load(sys.argv[1])
four = (metrics.aggregate_mean, metrics.aggregate_median, metrics.aggregate_iqm,
        metrics.aggregate_optimality_gap)
work = {
    "aggregate": (a, lambda scores: np.array([each(scores) for each in four]), 10_000),
    "improvement": ((a, b), metrics.probability_of_improvement, 2_000),
}
results = {}
for name, (scores, function, reps) in work.items():
    began = time.perf_counter()
    _, ends = library.get_interval_estimates({"a": scores}, function, reps=reps)
    results[name] = time.perf_counter() - began, ends["a"].T.tolist()
print(json.dumps(results))
"""

LARGE = """
import numpy as np, rollbook
rollbook.stats.aggregate({"a": np.random.default_rng(0).lognormal(-1, 1, (100, 57))}, reps=50_000)
"""


def rliable_python() -> Path:
    python = ENVIRONMENT / "bin" / "python"
    if not python.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True, stdout=sys.stderr)
    return python


def peak_megabytes(code: str) -> float:
    # Sampled from outside, as a child's ru_maxrss starts at the size of the process that spawned it.
    child, peak = psutil.Popen([sys.executable, "-c", code]), 0
    while child.poll() is None:
        peak = max(peak, child.memory_info().rss)
        time.sleep(0.005)
    if child.returncode:
        raise RuntimeError(f"The measured process ended with status {child.returncode}.")
    return peak / 1e6


def measure(scratch: Path) -> Iterator[Result]:
    arrays = np.random.default_rng(0).lognormal(-1, 0.7, (2, 10, 26))
    np.save(scratch / "scores.npy", arrays)
    command = [rliable_python(), "-c", RLIABLE, scratch / "scores.npy"]
    theirs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    one, both = {"a": arrays[0]}, {"a": arrays[0], "b": arrays[1]}
    stats.aggregate(one, reps=100)  # For the imports. rliable runs only once, and so does this.
    ours = best_of(1, lambda: stats.aggregate(one), lambda: stats.improvement(both, "a", "b"))
    rows = {
        "aggregate": ("four aggregates, 10 runs × 26 tasks, 10,000 resamples", ours[0], 30),
        "improvement": ("probability of improvement, 10 runs × 26 tasks, 2,000 resamples", ours[1], 100),
    }
    for name, (work, seconds, target) in rows.items():
        measured = f"{duration(seconds)}; rliable {duration(theirs[name][0])}"
        yield Result(work, measured, theirs[name][0] / seconds, "× faster", at_least=target)

    chance = stats.improvement(both, "a", "b", interval="percentile")
    ends = [
        *stats.aggregate(one, interval="percentile")[["low", "high"]].to_numpy(),
        (chance.low, chance.high),
    ]
    expected = np.array(theirs["aggregate"][1] + theirs["improvement"][1])
    apart = np.abs(np.array(ends) - expected).max(axis=1) / np.ptp(expected, axis=1)
    work = "the ends of those five percentile intervals, against rliable's"
    yield Result(work, "the largest gap", 100 * apart.max(), "% of the width", at_most=8)

    work = "four aggregates, 100 runs × 57 tasks, 50,000 resamples"
    yield Result(work, "peak memory of the process", peak_megabytes(LARGE), "MB", at_most=500)
