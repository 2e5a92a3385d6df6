"""Rollouts with 2 KB of text each. `ROLLOUTS=200000` makes it quicker than the default of a million."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from starlette.testclient import TestClient

import rollbook
from benchmarks.harness import Result, best_of, duration, peak_megabytes, seconds
from rollbook.board.server.app import create_app
from rollbook.board.server.auth import Access
from rollbook.cache import disk
from rollbook.cache.memory import decoded
from rollbook.live.watcher import Watcher

COUNT = int(os.environ.get("ROLLOUTS", "1000000"))
PROMPTS, GROUP, BATCH = 20_000, 8, 256


def _batches(count: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """The texts are this manual's words in random order, which compress less than real ones."""
    rng = np.random.default_rng(0)
    manual = "".join(path.read_text() for path in sorted(Path(__file__).parents[2].glob("docs/**/*.md")))
    text = " ".join(rng.choice(np.array(re.findall(r"\S+\n?", manual), object), 1_500_000))
    for step in range(count // BATCH):
        ids = rng.integers(PROMPTS, size=BATCH // GROUP).repeat(GROUP).tolist()
        starts = rng.integers(len(text) - 2000, size=BATCH).tolist()
        yield (
            step,
            {
                "rewards": (rng.random(BATCH) < 0.5).astype(float).tolist(),
                "lengths": rng.integers(100, 900, BATCH).tolist(),
                "prompt_ids": ids,
                "prompts": [text[300 * id : 300 * id + 300] for id in ids],
                "completions": [text[start : start + 1700] for start in starts],
            },
        )


def _log(scratch: Path, count: int) -> tuple[float, float]:
    """The two take turns at each batch. Ours includes `close`, and so the flush to disk."""
    labels: dict[str, Any] = {"algo": "grpo", "env": "math", "seed": 0}
    run, plain = (
        rollbook.start(scratch / "rollouts", **labels),
        rollbook.start(scratch / "episodes", **labels),
    )
    ours = theirs = 0.0
    with open(scratch / "rollouts.jsonl", "w") as file:

        def as_lines(step: int, batch: dict[str, Any]) -> None:
            for row in zip(*batch.values(), strict=True):
                file.write(json.dumps({"step": step, **dict(zip(batch, row, strict=True))}) + "\n")
            file.flush()

        for step, batch in _batches(count):
            ours += seconds(lambda: run.log_rollouts(step=step, **batch))  # noqa: B023
            theirs += seconds(lambda: as_lines(step, batch))  # noqa: B023
            plain.log_episodes(batch["rewards"], batch["lengths"], step)
    plain.close()
    return ours + seconds(run.close), theirs


def _use(scratch: Path) -> None:
    """All that reads texts without holding them."""
    runs = rollbook.load(scratch / "rollouts")
    runs.curves("train/pass@4")
    runs.rollouts(texts=False)
    runs.sql("select max(length(completion)) from rollouts")
    print(peak_megabytes())


def _board(scratch: Path, small: Path) -> Iterator[Result]:
    apps = [create_app(Watcher([str(folder / "rollouts")]), Access()) for folder in (scratch, small)]
    clients = [TestClient(app, base_url="http://127.0.0.1:6060") for app in apps]

    def ask(client: TestClient, *routes: str) -> None:
        for route in routes:
            client.get(f"/api/{route}").raise_for_status()

    first = seconds(partial(ask, clients[0], "prompts"))
    yield Result("The board's first map of prompts, which reads all rewards", "", first, "s")
    routes = "owners", "prompts", "rollouts?step=20"
    many, few = best_of(20, *(partial(ask, client, *routes) for client in clients))
    work = "A page of the board's Rollouts tab, against 10,000 rollouts"
    yield Result(work, f"{duration(many)}; {duration(few)}", many / few, at_most=2)


def measure(scratch: Path) -> Iterator[Result]:
    (small := scratch / "small").mkdir()
    _log(small, 10_000)
    ours, theirs = _log(scratch, COUNT)
    work = f"`log_rollouts`, {COUNT:,} in calls of {BATCH}, against JSON Lines"
    yield Result(work, f"{duration(ours / COUNT)} each; {duration(theirs / COUNT)}", ours / theirs, at_most=3)
    size = sum(path.stat().st_size for path in (scratch / "rollouts").rglob("*"))
    lines = (scratch / "rollouts.jsonl").stat().st_size
    (scratch / "rollouts.jsonl").unlink()
    yield Result(
        "Their size on disk", f"{size / 1e6:,.0f} MB; {lines / 1e6:,.0f} MB", size / lines, at_most=1
    )
    yield Result("Peak memory while logging", "", peak_megabytes(), "MB", at_most=1000)

    def curve(name: str, metric: str = "train/return") -> None:
        decoded.clear()
        with disk.bypassed():
            rollbook.load(scratch / name).curves(metric)

    ours, plain, derived = best_of(
        5, lambda: curve("rollouts"), lambda: curve("episodes"), lambda: curve("rollouts", "train/pass@4")
    )
    yield Result(
        "A curve, against plain episodes", f"{duration(ours)}; {duration(plain)}", ours / plain, at_most=2
    )
    yield Result("A curve of `pass@4`, likewise", f"{duration(derived)}; {duration(plain)}", derived / plain)

    yield from _board(scratch, small)
    script = f"from benchmarks.topics.rollouts import Path, _use; _use(Path({str(scratch)!r}))"
    peak = float(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    yield Result(
        "Peak memory for a curve, the frame without texts, and SQL over all texts",
        "",
        peak,
        "MB",
        at_most=1000,
    )
