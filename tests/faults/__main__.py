"""`python -m tests.faults [--seed N] [--share F] [SCENARIO...]` runs the campaign and counts its faults."""

import argparse
import math
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

# Loaded once here, and not again in each of a thousand children.
import pandas  # noqa: F401

import rollbook.store.format.segments  # noqa: F401
from tests.faults import copies, disks, identities, kills, overlaps
from tests.faults.outage import outage


def fuzz(target, root, rng):
    flags = [
        f"-seed={rng.randrange(1, 2**31)}",
        f"-runs={math.ceil(60_000 * arguments.share)}",
        f"-max_total_time={math.ceil(90 * arguments.share)}",
    ]
    command = [sys.executable, "-m", "tests.faults.fuzz", target, root, *flags]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    yield from [f"fuzzed {target} input"] * int(re.search(r"Done (\d+) runs", done.stderr)[1])


# Each with its rounds in a whole campaign. The S3 client comes last: it does not survive a fork.
SCENARIOS = {
    "recording": (kills.recording, 110),
    "importing": (kills.importing, 30),
    "syncing": (kills.syncing, 30),
    "failing-calls": (disks.failing_calls, 60),
    "power-loss": (disks.power_loss, 60),
    "rot": (disks.rot, 60),
    "plain-copies": (copies.plain_copies, 60),
    "lost-files": (copies.lost_files, 20),
    "takeovers": (overlaps.takeovers, 40),
    "ranks": (overlaps.ranks, 20),
    "endings": (identities.endings, 10),
    "lookalikes": (identities.lookalikes, 20),
    "wandb-ids": (identities.wandb_ids, 20),
    "tidying": (identities.tidying, 20),
    "fuzz-journal": (partial(fuzz, "journal"), 1),
    "fuzz-events": (partial(fuzz, "events"), 1),
    "fuzz-wandb": (partial(fuzz, "wandb"), 1),
    "outage": (outage, 3),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--share", type=float, default=1.0, help="of the whole campaign")
arguments = parser.parse_args()

faults = Counter()
for name in arguments.scenarios or SCENARIOS:
    scenario, rounds = SCENARIOS[name]
    print(f"Running {name}", file=sys.stderr, flush=True)
    for number in range(math.ceil(rounds * arguments.share)):
        root = Path(tempfile.mkdtemp(prefix="rollbook-faults-"))
        try:
            faults.update(filter(None, scenario(root, random.Random(f"{arguments.seed} {name} {number}"))))
        except BaseException:
            print(f"Round {number} of {name} failed; its files are in {root}", file=sys.stderr)
            raise
        shutil.rmtree(root)

print("| Fault | Survived |\n|---|---|")
for fault, count in sorted(faults.items()):
    print(f"| {fault} | {count:,} |")
