"""Writes the store that stands for the current format: `python -m tests.formats.write_store FOLDER`.

Run it once for each new format version, and commit the result as `v<number>`. The stores of earlier
versions never change.
"""

import os
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

import rollbook
from rollbook.transfer.importing import import_runs

store = Path(sys.argv[1])
PROVENANCE = {"git": None, "command": ["train.py"], "host": "node1", "python": "3.11.7", "packages": {}}
mock.patch("rollbook.record.provenance.gather", return_value=PROVENANCE).start()
mock.patch(
    "rollbook.store.writer.this_process", return_value={"host": "node1", "space": "", "pid": 1}
).start()

labels = {"name": "resumed", "algo": "ppo", "env": "Pong"}
with rollbook.start(store, **labels, seed=3, config={"lr": 0.001, "net": {"sizes": [64, 64]}}) as run:
    run.update_config({"gamma": 0.99})
    run.log({"loss": 0.5, "Reward / best (é)": -np.inf}, 10)
    run.log({"q": 1.5}, 1, clock="gradient_step")
    run.log_episodes([1, 2], [4, 6], [4, 10], success=[0, 1])
    run.attach("remark", "It moves.", 10)
    run.checkpoint(10, epoch=1)
    run.log({"loss": 9}, 20)
    run.log({"q": 9}, 2, clock="gradient_step")
with rollbook.start(
    store, **labels, config={"lr": 0.001, "net": {"sizes": [64, 64]}, "log_dir": "b"}, resume=True
) as run:
    run.restore()
    run.log_many({"loss": [0.25, 8]}, [20, 30])
    run.rewind(20)
    run.log({"loss": np.nan}, 2**40)
    run.log_episodes(7, None, 20, split="eval")
rollbook.tag(run, "paper")
rollbook.annotate(run, "A note.")

for attempt in range(20):
    with rollbook.start(store, name="requeued", algo="ppo", env="Pong", seed=4, resume=True) as run:
        run.restore()
        run.log({"loss": attempt}, attempt)
        run.checkpoint(attempt)
        run.log({"loss": -1}, attempt + 1)

old = rollbook.start(store, name="taken", algo="ppo", env="Pong", seed=7)
old.log({"loss": 1}, 1)
old.checkpoint(1)
with warnings.catch_warnings(), rollbook.start(store, name="taken", resume=True) as run:
    warnings.simplefilter("ignore", rollbook.RollbookWarning)
    run.restore()
    run.log({"loss": 2}, 2)
    old.log({"loss": -1}, 2)
    old.close()
    run.close(error=ValueError("It diverged."))

if os.fork() == 0:
    run = rollbook.start(store, name="killed", algo="dqn", env="Pong", seeds=[5, 6])
    run.log({"lr": 0.1}, 0)
    run.log_many({"loss": [[1, 2], [3, 4]], "lr": [0.2, 0.3]}, [1, 2])
    run.log_many({"loss": [[5], [6]]}, [[3], [4]])
    run.log_episodes([[10, 0], [20, 30]], 2, 4, mask=[[1, 0], [1, 1]])
    run.checkpoint(4)
    run.log({"lr": 9}, 5)
    run.restore()
    os._exit(0)
os.wait()
with next((store / "killed").glob("*.journal")).open("ab") as journal:
    journal.write(b"\xf7RB\xc1\x40\0\0\0\x02")  # A torn tail.
rollbook.exclude(store / "killed", "It crashed.")

with tempfile.TemporaryDirectory() as logs:
    table = Path(logs, "sac", "Hopper", "seed1", "metrics.csv")
    table.parent.mkdir(parents=True)
    table.write_text("step,timestamp,loss\n1,1700000000.5,0.75\n2,1700000001.5,0.5\n")
    runs = rollbook.load(logs, pattern="{algo}/{env}/seed{seed}")
    runs.members[0].labels["path"] = "logs/sac/Hopper/seed1"
    import_runs(runs, store)
