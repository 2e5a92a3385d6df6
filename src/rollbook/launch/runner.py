"""Runs one job, and writes down its exit code, which then outlives the launcher.

It is started as a plain script, or by submitit, and imports only the standard library.
"""

import os
import signal
import subprocess
import sys
import time

# SLURM signals the job and this process alike. submitit needs a moment to requeue them.
_GRACE_SECONDS = 5


def run(command: list[str], output: str, ending: str) -> int:
    if os.path.exists(ending):  # From before a requeue.
        os.remove(ending)
    # It is not yet masked.
    with open(os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as file:
        environment = {"PYTHONUNBUFFERED": "1", **os.environ}
        try:
            code = subprocess.call(
                command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=environment
            )
        except OSError as error:
            file.write(f"{command[0]} cannot be started: {error.strerror}\n".encode(errors="replace"))
            code = 127
    with open(ending, "w") as note:
        note.write(str(code))
    return code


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
