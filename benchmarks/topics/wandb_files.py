"""Reading a `.wandb` file, against the wandb package's own reader.

Its newer releases read the file only in their Go service, to upload it. The peer is therefore the
reader of an older release, which `make bench` installs in `.tools/wandb`.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from wandb.proto.wandb_internal_pb2 import Record

import rollbook
from benchmarks.harness import Result, best_of, duration
from rollbook.cache.memory import decoded
from tests.readers.wandb_files import write_run

POINTS = 1_000_000
KEYS = [
    f"{group}/{name}" for group in ("losses", "charts") for name in ("a", "value", "policy", "kl", "entropy")
]
ROUNDS = 2
PEER = f"""
import collections, json, sys, time
sys.path.insert(0, {str(Path(__file__).parents[2] / ".tools" / "wandb")!r})
import wandb
from wandb.proto.wandb_internal_pb2 import Record
from wandb.sdk.internal.datastore import DataStore
wandb._assert_is_internal_process = True
for _ in range({ROUNDS}):
    began, store, columns = time.perf_counter(), DataStore(), collections.defaultdict(list)
    store.open_for_scan(sys.argv[1])
    while (data := store.scan_data()) is not None:
        for item in Record.FromString(data).history.item:
            columns[item.key or ".".join(item.nested_key)].append(json.loads(item.value_json))
    print(time.perf_counter() - began)
    assert sum(len(columns[key]) for key in {KEYS}) == {POINTS}
"""


def _records() -> Iterator[Record]:
    """As the package writes them today: each row also updates the summary, in two records."""
    for step, values in enumerate(
        np.random.default_rng(0).normal(size=(POINTS // len(KEYS), len(KEYS))).tolist()
    ):
        row = dict(zip(KEYS, values, strict=True)) | {
            "_step": 64 * step,
            "_timestamp": 1.7e9 + step,
            "_runtime": step,
        }
        items = [{"nested_key": [key], "value_json": json.dumps(value)} for key, value in row.items()]
        yield Record(num=3 * step, summary={"update": items[-1:]})
        yield Record(num=3 * step + 1, summary={"update": items})
        yield Record(num=3 * step + 2, history={"item": items, "step": {"num": 64 * step}})


def _load(path: Path) -> None:
    decoded.clear()
    assert len(rollbook.load(path.parent).scalars()) == POINTS


def measure(scratch: Path) -> Iterator[Result]:
    path = write_run(scratch, _records())
    (ours,) = best_of(ROUNDS, lambda: _load(path))
    theirs = min(map(float, subprocess.check_output([sys.executable, "-c", PEER, path]).split()))
    yield Result(
        "A million points from a `.wandb` file into a frame, against the wandb package's reader into lists",
        f"{duration(ours)} against {duration(theirs)}",
        theirs / ours,
        at_least=5,
    )
