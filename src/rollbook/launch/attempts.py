"""Each start of a job, on disk, so that every launcher knows of it.

A job has a folder. `N.json` says where attempt N runs, `N.raw` takes its masked output, `N.exit` its exit
code, and `N.log` the end of the output afterwards. Whoever creates `N.json` starts the attempt.
"""

from __future__ import annotations

import json
import os
import platform
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from rollbook.core.masking import mask_source
from rollbook.store.io.local import replacing

_KEPT_BYTES = 4 << 20


@dataclass(frozen=True)
class Holder:
    """The process, or the SLURM job, with which an attempt ends."""

    host: str = ""
    pid: int = 0
    created: float = 0  # A process id is used again.
    gpu: str | None = None
    slurm_id: str | None = None

    @classmethod
    def of(cls, pid: int, gpu: str | None = None) -> Holder:
        return cls(platform.node(), pid, psutil.Process(pid).create_time(), gpu)

    def exists_here(self) -> bool:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            return abs(process.create_time() - self.created) < 2 and process.status() != psutil.STATUS_ZOMBIE
        return False


@dataclass(frozen=True)
class Attempt:
    folder: Path
    number: int  # 0 before the first.

    @classmethod
    def latest(cls, folder: Path) -> Attempt:
        numbers = (int(path.stem) for path in folder.glob("*.json") if path.stem.isdecimal())
        return cls(folder, max(numbers, default=0))

    def file(self, suffix: str) -> Path:
        return self.folder / f"{self.number}.{suffix}"

    def claim(self) -> bool:
        self.folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), self.file("json").open("x") as file:
            json.dump(asdict(Holder.of(os.getpid())), file)
            return True
        return False

    def hand_to(self, holder: Holder) -> None:
        with replacing(str(self.file("json"))) as draft:
            Path(draft).write_text(json.dumps(asdict(holder)))

    @property
    def holder(self) -> Holder:
        with suppress(OSError, ValueError, TypeError):  # It is being written.
            return Holder(**json.loads(self.file("json").read_text()))
        return Holder()

    @property
    def exit_code(self) -> int | None:
        with suppress(OSError, ValueError):
            return int(self.file("exit").read_text())
        return None

    @property
    def started(self) -> float:
        return self.file("json").stat().st_mtime

    @property
    def last_sign(self) -> float:
        times = [0.0]
        for suffix in ("json", "raw", "exit", "log"):
            with suppress(OSError):
                times.append(self.file(suffix).stat().st_mtime)
        return max(times)

    @property
    def is_closed(self) -> bool:
        return not self.number or self.file("log").exists()

    def close(self) -> str:
        """Keeps the end of the output of an attempt that has ended, and returns it."""
        text = ""
        with suppress(FileNotFoundError), self.file("raw").open("rb") as file:
            if skipped := file.seek(max(0, file.seek(0, os.SEEK_END) - _KEPT_BYTES)):
                text = f"[{skipped + len(file.readline()):,} earlier bytes are left out]\n"
            # The launcher knows of secrets that the job does not, such as the URLs of alerts.
            text += mask_source(file.read().decode(errors="replace"))
        if not self.is_closed:
            with replacing(str(self.file("log"))) as draft:
                Path(draft).write_text(text, "utf-8", newline="")
        self.file("raw").unlink(missing_ok=True)
        return self.file("log").read_text("utf-8")

    def copy_output(self, target: Path) -> None:
        """Writes the output of all attempts so far. It only grows, which a sync relies on."""
        logs = (Attempt(self.folder, number).file("log") for number in range(1, self.number + 1))
        written = (log for log in logs if log.exists() and log.stat().st_size)
        texts = [f"--- attempt {log.stem} ---\n".encode() + log.read_bytes() for log in written]
        with replacing(str(target)) as draft:
            Path(draft).write_bytes(b"".join(texts))
