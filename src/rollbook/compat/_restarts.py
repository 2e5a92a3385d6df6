"""What a SummaryWriter replaces when it is opened on a folder that was written before."""

from pathlib import Path

from rollbook.core.model import ENV_STEP
from rollbook.readers.formats.tensorboard.clocks import clocks_of
from rollbook.readers.formats.tensorboard.file import EventFile
from rollbook.readers.formats.tensorboard.resumes import abandoned
from rollbook.record import Run, hooks

# A writer that still lives may be a worker beside this one, which shows only once both have gone on.
_STEPS_BESIDE_A_LIVE_WRITER = 64


class Restart:
    """Applies the reader's rule for event files to the run, so that changing the import changes no result.

    It does so after 1, 2, 4, 8... steps, in case of a kill, and when the run closes.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        # Each of this writer's files, those that lay beside it, and the run's name for its one tag.
        self._files: list[tuple[EventFile, list[EventFile], str | None]] = []
        self._cuts: dict[str, int] = {}
        self._last_step: int | None = None
        self._steps = 0
        self._due = _STEPS_BESIDE_A_LIVE_WRITER if run.previous_status == "running" else 1
        run.before_close(self._settle)

    def follow(self, path: Path, metric: str | None = None) -> None:
        earlier = [EventFile(other) for other in path.parent.glob("*tfevents*.rollbook*") if other != path]
        self._files.append((EventFile(path), earlier, metric))

    def wrote(self, step: int) -> None:
        self._steps += self._last_step not in (None, step)
        self._last_step = step
        if self._steps >= self._due:
            self._due *= 2
            self._settle()

    def _settle(self) -> None:
        cuts: dict[str, int] = {}
        for own, others, metric in self._files:
            for other in (other for other in others if other.path.exists() and own.path.exists()):
                earlier, later = other.update(), own.update()
                for tag, hidden in abandoned(earlier, later, clocks_of(earlier.tags | later.tags)).items():
                    if hidden.any():
                        name, first = metric or tag, int(earlier.tags[tag].step[hidden].min())
                        cuts[name] = min(first, cuts.get(name, first))
        if cuts.items() - self._cuts.items():
            steps = {name: {ENV_STEP: step} for name, step in cuts.items()}
            hooks.supersede(self._run, steps, earlier_jobs_only=True)
            self._cuts = cuts
