"""Wrote `v2-additions`, the optional parts of version 2. It takes a folder as its argument."""

import sys
from pathlib import Path
from unittest import mock

import rollbook
from rollbook.cli.app import main
from rollbook.record import hooks

store = Path(sys.argv[1])
PROVENANCE = {"git": None, "command": ["train.py"], "host": "node1", "python": "3.11.7", "packages": {}}
PROCESS = {"host": "node1", "space": "", "pid": 1}
mock.patch("rollbook.record.provenance.gather", return_value=PROVENANCE).start()
mock.patch("rollbook.store.writer.this_process", return_value=PROCESS).start()

with rollbook.start(store, name="parent", algo="pop", env="Pong", seed=0, config={"lr": 1}) as run:
    run.log_many({"loss": [1, 2, 3]}, [1, 2, 3])
    hooks.supersede_points(run, {"loss": {"env_step": 2}})
    run.log({"loss": 4}, 2)
    run.close(error=ValueError("It diverged."))
main(["relabel", str(run.path), "--set", "algo=ppo", "--set", "lr=2", "--yes"])

fork = rollbook.start(store, name="fork", fork="parent", at=2, seed=9)
fork.log({"loss": 5}, 3)
fork._end(rollbook.record.outcomes.UNKNOWN)
