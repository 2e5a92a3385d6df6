"""Runs each topic in a process of its own, under caps, and keeps its rows as they come.

A run that was interrupted goes on with the topics that it had not finished, as long as the code is the same.
"""

import hashlib
import os
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import psutil

_HEADER = "| Work | Measured | Result | Target |\n|---|---|---|---|"
_POLL_SECONDS = 0.5


class Caps(NamedTuple):
    memory_bytes: float = 8e9  # Of a topic's process, with all that it started.
    disk_bytes: float = 25e9
    seconds: float = 3600


def run_topics(
    modules: Sequence[str], results: Path, code: Sequence[Path], caps: Caps | None = None
) -> list[str]:
    """Prints each topic's table, and returns the topics that did not finish."""
    folder = results / _digest(code, modules)
    if (folder / "whole").exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True, exist_ok=True)
    failed = []
    for module in modules:
        name = module.rpartition(".")[2]
        finished, begun = folder / f"{name}.md", folder / f"{name}.partial"
        print(f"\n## {name}\n\n{_HEADER}", flush=True)
        if finished.exists():
            print(finished.read_text(encoding="utf-8"), end="", flush=True)
        elif problem := _run_capped(module, begun, caps or Caps()):
            print(f"\nStopped: {problem}.", flush=True)
            failed.append(name)
        else:
            begun.rename(finished)
    if not failed:
        (folder / "whole").touch()
    return failed


def _digest(code: Sequence[Path], modules: Sequence[str]) -> str:
    digest = hashlib.sha256(repr(modules).encode())
    for path in sorted(path for folder in code for path in folder.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _run_capped(module: str, rows: Path, caps: Caps) -> str | None:
    """Returns why the topic did not finish."""
    # A repeat must not be answered from the disk cache. The rows about that name a folder of their own.
    environment = os.environ | {"ROLLBOOK_CACHE": "off"}
    with tempfile.TemporaryDirectory(prefix="rollbook-bench-") as scratch:
        command = [sys.executable, "-m", __name__, module, scratch, str(rows)]
        began, used = time.monotonic(), shutil.disk_usage(scratch).used
        process = psutil.Popen(command, env=environment, start_new_session=True)
        try:
            while process.poll() is None:
                if _memory(process) > caps.memory_bytes:
                    return f"it took more than {caps.memory_bytes / 1e9:g} GB of memory"
                if shutil.disk_usage(scratch).used - used > caps.disk_bytes:
                    return f"it took more than {caps.disk_bytes / 1e9:g} GB of disk"
                if time.monotonic() - began > caps.seconds:
                    return f"it took more than {caps.seconds:g} s"
                time.sleep(_POLL_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    return f"it ended with status {process.returncode}" if process.returncode else None


def _memory(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.NoSuchProcess):
        for one in [process, *process.children(recursive=True)]:
            total += one.memory_info().rss
    return total


def _measure(module: str, scratch: str, rows: str) -> None:
    with open(rows, "w", encoding="utf-8") as file:
        for result in import_module(module).measure(Path(scratch)):
            print(result.row(), file=file, flush=True)
            print(result.row(), flush=True)


if __name__ == "__main__":
    _measure(*sys.argv[1:])
