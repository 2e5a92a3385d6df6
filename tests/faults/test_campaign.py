import importlib.util
import subprocess
import sys

import pytest

from tests.cluster import s3_server
from tests.support import PROJECT, needs


@pytest.mark.parametrize(
    ("scenarios", "faults"),
    [
        (["recording"], ["SIGKILL: logging", "SIGKILL: checkpoint", "SIGKILL: sealing"]),
        (["importing", "syncing"], ["SIGKILL: import", "SIGKILL: sync"]),
        (
            ["failing-calls", "power-loss", "rot"],
            ["short write", "stale handle", "power loss", "damaged parquet"],
        ),
        (
            ["plain-copies", "lost-files", "takeovers", "ranks"],
            ["plain copy: seal", "lost writer", "takeover", "launch of four ranks"],
        ),
        (
            ["endings", "lookalikes", "wandb-ids", "tidying"],
            ["run left open", "excluded run", "checkpoint scored again", "SIGKILL: rm"],
        ),
        (["fuzz-journal", "fuzz-events"], ["fuzzed journal", "fuzzed events"]),
        (["outage"], ["object store gone"]),
    ],
    ids=lambda words: words[0],
)
def test_a_short_campaign(scenarios, faults):
    needs(sys.platform == "linux", "the campaign uses fork and /proc")
    needs("outage" not in scenarios or s3_server.PROGRAM, s3_server.ABSENT)
    needs("fuzz-journal" not in scenarios or importlib.util.find_spec("atheris"), "atheris is not installed")
    command = [sys.executable, "-m", "tests.faults", "--share", "0.05", *scenarios]
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [fault for fault in faults if fault not in done.stdout] == []
