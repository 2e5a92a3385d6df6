"""Runs one job, masks its output, and writes down its exit code, which then outlives the launcher.

It is started as a plain script, or by submitit, and imports no other package.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[2]))

from rollbook.core import masking

# SLURM signals the job and this process alike. submitit needs a moment to requeue them.
_GRACE_SECONDS = 5
# A process that the job leaves behind may hold the pipe open.
_DRAIN_SECONDS = 3
_HELD_BYTES = 1 << 16


def run(command: list[str], output: str, ending: str) -> int:
    Path(ending).unlink(missing_ok=True)  # From before a requeue.
    Path(output).touch(0o600)
    masking.learn_environment()
    known = masking.known_secrets()
    try:
        job = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={"PYTHONUNBUFFERED": "1", **os.environ},
            bufsize=0,
        )
    except OSError as error:
        _append(output, f"{command[0]} cannot be started: {error.strerror}\n".encode(errors="replace"))
        code = 127
    else:
        copier = threading.Thread(target=_copy_lines, args=(job.stdout, output), daemon=True)
        copier.start()
        code = job.wait()
        copier.join(_DRAIN_SECONDS)
    Path(ending).write_text(str(code))
    if masking.known_secrets() != known:  # A secret may have been printed bare before it was named.
        text = Path(output).read_bytes().decode(errors="replace")
        Path(output).write_bytes(masking.hide(text).encode())
    return code


def _copy_lines(pipe: IO[bytes], output: str) -> None:
    """Only a whole line, or a whole private key, can be masked."""
    held = b""
    with pipe:
        while piece := pipe.read(_HELD_BYTES):
            held += piece
            end = max(held.rfind(b"\n"), held.rfind(b"\r")) + 1
            if (key_start := held.rfind(b"-----BEGIN")) > held.rfind(b"-----END"):
                end = key_start
            if len(held) - end > _HELD_BYTES:
                end = len(held)
            if end:
                _append(output, held[:end])
                held = held[end:]
    _append(output, held)


def _append(output: str, lines: bytes) -> None:
    with suppress(OSError), open(output, "ab") as file:  # A full disk must not block the job.
        file.write(masking.mask_source(lines.decode(errors="replace")).encode())


class Requeueable:
    """submitit requeues at the time limit only what has a `checkpoint`. The job resumes by itself."""

    def __call__(self, command: list[str], folder: str, output: str, ending: str) -> None:
        os.chdir(folder)
        if run(command, output, ending) < 0:
            time.sleep(_GRACE_SECONDS)

    def checkpoint(self, *arguments: object) -> object:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, *arguments)


if __name__ == "__main__":
    # The whole group gets these, and this process has to see the job end.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    run(sys.argv[3:], *sys.argv[1:3])
