"""Runs the blocks on standard input, in order, and prints a NUL after each."""

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from types import ModuleType

from rollbook.cli import main


def run_command(line):
    words = shlex.split(line, comments=True)
    # In this process, a command does not wait for pandas to load again.
    if words[:1] == ["rollbook"] and not {"|", "||"} & set(words):
        return main(words[1:])
    return subprocess.call(["bash", "-c", line])


script = sys.modules["example"] = ModuleType("example")
for block in json.load(sys.stdin):
    if block["title"]:
        Path(block["title"]).write_text(block["body"])
    elif block["language"] == "python":
        exec(block["body"], vars(script))
    else:
        for line in block["body"].replace("\\\n", " ").splitlines():
            assert run_command(line) == (-signal.SIGKILL if block["note"] == "is killed" else 0), line
    print(end="\0")
