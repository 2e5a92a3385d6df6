"""The cost of a call in W&B, in Trackio and in the drop-in for W&B. Nothing is sent, and no server starts."""

import itertools
import os
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.harness import Result, best_of, duration
from benchmarks.topics.recording import NAMES
from rollbook.compat import wandb as drop_in

CALLS = 1_000
ROUNDS = 7
_OFFLINE = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_SILENT": "true",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def _seconds_a_call(scratch: Path) -> list[float]:
    import trackio
    import wandb

    row = np.random.default_rng(0).normal(size=10).tolist()
    floats = dict(zip(NAMES, row, strict=True))

    def calls(tracker: Any) -> Callable[[], None]:
        steps = itertools.count(0, 128)

        def log() -> None:
            for step in itertools.islice(steps, CALLS):
                tracker.log(floats, step=step)

        return log

    def floor() -> None:
        for _ in range(CALLS):
            os.write(file.fileno(), struct.pack("<10d", *row))

    starts = {
        drop_in: {"dir": scratch / "ours"},
        wandb: {
            "dir": scratch,
            "settings": {"console": "off", "x_disable_stats": True, "x_disable_meta": True},
        },
        trackio: {"embed": False, "auto_log_cpu": False, "auto_log_gpu": False},
    }
    with open(scratch / "floor", "ab") as file:
        times = best_of(ROUNDS, floor)
    # One after another, because the peers go on working in the background after their calls return.
    for tracker, options in starts.items():
        tracker.init(project="cost", **options)
        times += best_of(ROUNDS, calls(tracker))
        tracker.finish()
    wandb.teardown()
    return [time / CALLS for time in times]


def measure(scratch: Path) -> Iterator[Result]:
    # The user's own settings could name a server, a Space or a webhook.
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("TRACKIO_", "SPACE_", "WANDB_"))}
    variables |= _OFFLINE | {"TRACKIO_DIR": str(scratch / "trackio")}
    with mock.patch.dict(os.environ, variables, clear=True), redirect_stdout(sys.stderr):
        floor, ours, wandb, trackio = _seconds_a_call(scratch)
    for work, time in (("W&B offline", wandb), ("Trackio", trackio)):
        work += ", 10 floats, against the floor; its call only queues them"
        yield Result(work, f"{duration(time)} a call; floor {duration(floor)}", time / floor)
    work = "The drop-in's `wandb.log`, 10 floats, against W&B's offline"
    yield Result(work, f"{duration(ours)} against {duration(wandb)}", wandb / ours, at_least=10)
