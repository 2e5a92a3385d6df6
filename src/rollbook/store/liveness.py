"""Whether a writer may still write."""

import enum
import os
import platform
from contextlib import suppress
from functools import cache

from rollbook.store.format.metadata_log import Note, WriterNotes

# A writer touches its notes this often, and is given up after a silence that is long beside both
# that and any ordinary disagreement between clocks.
HEARTBEAT_SECONDS = 15
SILENCE_SECONDS = 600


class Life(enum.Enum):
    ALIVE = "alive"
    SILENT = "silent"  # Probably dead, but it could be suspended, or cut off from the disk.
    GONE = "gone"  # It closed, or its process no longer exists.


@cache
def _process_space() -> str:
    """Equal for two processes only if a process id means the same to both."""
    parts = [platform.node()]
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot:
        parts += [boot.read().strip(), os.readlink("/proc/self/ns/pid")]
    return " ".join(parts)


def this_process() -> Note:
    return {"host": platform.node(), "space": _process_space(), "pid": os.getpid()}


def _exists(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def is_on_this_host(notes: WriterNotes) -> bool:
    return (notes.find("writer") or {}).get("space") == _process_space()


def life_of(notes: WriterNotes, silence: float) -> Life:
    if notes.find("end"):
        return Life.GONE
    process = notes.find("writer")
    if process and is_on_this_host(notes) and not _exists(process["pid"]):
        return Life.GONE
    return Life.SILENT if silence > SILENCE_SECONDS else Life.ALIVE
