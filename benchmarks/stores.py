"""Large stores in little time: a recorded run, and many more that are hard links to its data."""

import json
import os
from pathlib import Path

import numpy as np

import rollbook

METRIC = "eval/return"
ALGOS, ENVS = ("dqn", "ppo"), ("Ant", "Hopper", "Humanoid", "Swimmer", "Walker")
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
        marks = {"uid": "<uid>", "env": "<env>", "seed": "<seed>"}
        text = json.dumps(json.loads((run.path / "run.json").read_text()) | marks, indent=1)
        recorded.append((algo, text, list(run.path.glob("0*"))))

    for number in range(runs):
        algo, text, files = recorded[number % len(ALGOS)]
        seed, env = divmod(number // len(ALGOS), len(ENVS))
        folder = root / f"{algo}-{ENVS[env]}-{seed}"
        folder.mkdir(parents=True)
        own = text.replace("<uid>", f"{number:032x}").replace("<env>", ENVS[env])
        (folder / "run.json").write_text(own.replace('"<seed>"', str(seed)))
        for file in files:
            os.link(file, folder / file.name)
    return root
