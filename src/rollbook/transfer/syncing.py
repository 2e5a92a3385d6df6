"""`sync` and `merge`: copy what is new from one folder or bucket to another."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from rollbook.core import findings
from rollbook.core.model import Finding
from rollbook.core.threads import in_threads
from rollbook.query.executor import Progress
from rollbook.store.io.destinations import LocalPlace, Place, place_at
from rollbook.store.io.run_files import Unit, folders_above, units
from rollbook.store.sync.tree import Copied, copy_unit, holds_run, takes_run

Path = str | os.PathLike[str]

# What a folder of runs gets in a store where a run has its name.
_FOLDER_SUFFIX = "~runs"


@dataclass
class Synced:
    """What a `sync` or a `merge` did."""

    runs: int = 0  # Those that the source has.
    changed_runs: int = 0
    files: int = 0
    bytes: int = 0
    # The path in the source of each run whose name was taken, and its path in the destination.
    renamed: dict[str, str] = field(default_factory=dict)
    # What could not be copied, and why.
    problems: list[str] = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        renames = [
            f"another run has the name of {old}, which is at {new}" for old, new in self.renamed.items()
        ]
        return [findings.finding("sync", remark) for remark in renames + self.problems]


def sync(source: Path, destination: Path, *, progress: Progress | None = None) -> Synced:
    """Copies what one folder or bucket lacks of the runs and other files in another.

    Runs may be live, the call may be interrupted at any point, and newer data is never overwritten.

    - Where another run has the same folder name, the copy is named `NAME~1a2b3c4d`, with a warning, and later
      passes find it there. A folder of runs that is named like a run is copied as `NAME~runs`, because
      readers do not look inside a run.
    - A source that is a single run goes into the destination by its name if that holds other runs. Otherwise
      the destination becomes the run.
    - The copy of a live run keeps the writer's last heartbeat, so it shows as crashed 10 minutes after that.
    - The copy of a writer that never closed stays a journal, also under `check --seal`, as the original may
      hold more. Seal the original and sync again.
    - A destroyed `run.json` or Parquet footer is replaced from a sound copy.
    - Other files, such as models and other tools' logs, are copied if missing and extended if they grew. They
      are compared in full, unless their sizes and times show that neither changed since the last copy.
    - One of those that was rewritten in a run's folder is replaced if the source's run is further on and its
      file is more recent. Otherwise it is left, and reported unless the destination has both the later run
      and the more recent file.
    - A killed sync can leave a hidden `.tmp` file, which is ignored and safe to delete.
    - S3 has no lock, so two syncs that upload different stages of one live run at the same moment can leave
      the earlier stage. Another sync from the later one restores it.

    Args:
        source: A folder, or an `s3://` path as text.
        destination: The same.
        progress: Is called with a label, the work done and its total.

    Returns:
        What was done, as `runs`, `changed_runs`, `files`, `bytes` and `renamed`, and the `problems` of what
        was left uncopied.

    Raises:
        FileNotFoundError: The source does not exist.
        ValueError: The destination lies inside the source.
        OSError: A bucket cannot be reached.
    """
    return _warned(Mirror(source, destination).update(progress))


def merge(sources: Path | Iterable[Path], destination: Path, *, progress: Progress | None = None) -> Synced:
    """Gathers the runs of several stores in one, without the files that belong to no run.

    A run that several sources have under one name is kept once, with everything that any of them had. No
    source changes, and merging again adds only what is new.

    Args:
        sources: Folders or `s3://` paths. The destination may be among them.
        destination: The store to fill.
        progress: As for `sync`.

    Returns:
        As for `sync`.

    Raises:
        FileNotFoundError: A source does not exist.
        ValueError: The destination is a run, or lies inside a source.
        OSError: A bucket cannot be reached.
    """
    return _warned(merge_quietly(sources, destination, progress))


def merge_quietly(sources: Path | Iterable[Path], destination: Path, progress: Progress | None) -> Synced:
    listed = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    total = Synced()
    # The store may be named among its own sources, as by `merge * -o all` the second time.
    others = [source for source in listed if _real(place_at(source)) != _real(place_at(destination))]
    for mirror in [Mirror(source, destination, runs_only=True) for source in others or listed]:
        before = total.runs
        mirror.update(progress, total)
        if total.runs == before:
            total.problems.append(
                f"{mirror.source.path} holds no rollbook runs; `rollbook import` takes in other tools' logs"
            )
    return total


def _warned(result: Synced) -> Synced:
    findings.warn(result.findings)
    return result


def _real(place: Place) -> str:
    return (os.path.realpath(place.path) if isinstance(place, LocalPlace) else place.path).rstrip("/") + "/"


class Mirror:
    """Remembers what it has copied, so that a further `update` looks only at what changed in the source."""

    def __init__(
        self, source: Path, destination: Path, *, runs_only: bool = False, missing_ok: bool = False
    ) -> None:
        self.source, self._target = place_at(source), place_at(destination)
        self._runs_only = runs_only
        self._settled: dict[str, tuple[int, Copied]] = {}
        self._hides: dict[str, bool] = {}
        if _real(self._target).startswith(_real(self.source)):
            raise ValueError(f"cannot copy {self.source.path} into itself, at {self._target.path}")
        if not missing_ok and not self.source.exists():
            raise FileNotFoundError(f"{os.fspath(source)} does not exist")
        for place in (self.source, self._target):
            if place.is_file():
                raise NotADirectoryError(f"{place.path} is a file; name a folder")

    def update(self, progress: Progress | None = None, result: Synced | None = None) -> Synced:
        result = result or Synced()
        found = units(self.source.walk(result.problems))
        # Where each folder of the source lies in the target. What is inside a run goes where the run went.
        homes = {"": self._top(found)}
        runs = {unit.relative for unit in found if unit.is_run}
        folders = {above for run in runs for above in folders_above(run) if above} - runs
        levels = defaultdict(list)
        for unit in found:
            levels[_depth(unit.relative)].append(unit)
        done = 0
        for depth in range(max(levels, default=0) + 1):
            self._keep_out_of_runs([name for name in folders if _depth(name) == depth], homes, result)
            jobs = [(unit, _home(unit.relative, homes)) for unit in levels[depth]]
            for (unit, meant), copied in zip(jobs, in_threads(self._copy, jobs), strict=True):
                homes[unit.relative] = copied.relative
                if len(copied.relative) > len(meant) and copied.is_new:
                    new_home = self._target.child(copied.relative)
                    result.renamed[self.source.child(unit.relative).path] = new_home.path
                result.runs += copied.is_run
                result.changed_runs += copied.is_run and copied.files > 0
                result.files += copied.files
                result.bytes += copied.bytes
                result.problems += copied.problems
                done += 1
                if progress is not None:
                    progress("Copying", done, len(found))
        return result

    def _top(self, found: list[Unit]) -> str:
        """A single run goes into a store by its name. Otherwise the target stands for the source."""
        if found and not found[0].relative and holds_run(self.source, found[0].entries):
            name = posixpath.basename(self.source.path)
            return "" if takes_run(self._target, self.source, if_free=not self._runs_only) else name
        if found and holds_run(self._target, self._target.files(), closed=True):
            raise ValueError(f"{self._target.path} is a run; name the store that it should go to")
        return ""

    def _keep_out_of_runs(self, folders: list[str], homes: dict[str, str], result: Synced) -> None:
        """Readers do not look inside a run, so a folder of runs must not go where the target has one."""
        meant = [_home(folder, homes) for folder in folders]
        for folder, home, hides in zip(folders, meant, in_threads(self._would_hide, meant), strict=True):
            if hides:
                homes[folder] = home + _FOLDER_SUFFIX
                if not (place := self._target.child(homes[folder])).exists():
                    result.renamed[self.source.child(folder).path] = place.path

    def _would_hide(self, home: str) -> bool:
        if home not in self._hides:
            place = self._target.child(home)
            self._hides[home] = not place.is_file() and holds_run(place, place.files(), closed=True)
        return self._hides[home]

    def _copy(self, job: tuple[Unit, str]) -> Copied:
        unit, meant = job
        state = hash(frozenset(unit.entries.items()))
        known, last = self._settled.get(unit.relative, (None, None))
        if last and known == state:
            return Copied(is_run=last.is_run, relative=last.relative)
        copied = copy_unit(self.source, unit, self._target, meant, runs_only=self._runs_only)
        if not copied.problems:
            self._settled[unit.relative] = state, copied
        return copied


def _depth(relative: str) -> int:
    return relative.count("/") + bool(relative)


def _home(relative: str, homes: dict[str, str]) -> str:
    above = relative
    while above not in homes:
        above = posixpath.dirname(above)
    return posixpath.join(homes[above], relative[len(above) :].lstrip("/")).rstrip("/")
