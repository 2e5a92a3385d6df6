"""`rollbook sweep` beside `rollbook table`, on the same runs."""

import itertools
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import rollbook
from benchmarks.harness import Result, best_of, duration

SETTINGS, ENVS, SEEDS = 200, 5, 5
# So many runs are recorded. The others are hard links to their data, drawn at random.
_RECORDED = 100


def searched_store(scratch: Path) -> Path:
    noise, recorded = np.random.default_rng(0), []
    for _ in range(_RECORDED):
        with rollbook.start(scratch / "recorded", algo="ppo", git_diff=False) as run:
            run.log_many({"eval/return": noise.normal(size=100)}, np.arange(100))
        recorded.append((json.loads((run.path / "run.json").read_text()), list(run.path.glob("0*"))))
    configs = [{"lr": 10 ** noise.uniform(-5, -2), "clip": noise.uniform(0.1, 0.3)} for _ in range(SETTINGS)]
    for number, (config, env, seed) in enumerate(itertools.product(configs, range(ENVS), range(SEEDS))):
        (manifest, files), folder = recorded[noise.integers(_RECORDED)], scratch / "runs" / str(number)
        folder.mkdir(parents=True)
        own = manifest | {"uid": f"{number:032x}", "env": f"env{env}", "seed": seed, "config": config}
        (folder / "run.json").write_text(json.dumps(own))
        for file in files:
            os.link(file, folder / file.name)
    return scratch / "runs"


def measure(scratch: Path) -> Iterator[Result]:
    store = searched_store(scratch)
    commands = ([sys.executable, "-m", "rollbook", name, store] for name in ("sweep", "table"))
    sweep, table = best_of(
        2, *(partial(subprocess.run, one, check=True, capture_output=True) for one in commands)
    )
    work = f"`sweep` on {SETTINGS} settings × {ENVS} envs × {SEEDS} seeds"
    yield Result(work, f"{duration(sweep)}; `table` {duration(table)}", sweep / table, at_most=2)
