"""`labels=`: what the user says of the runs, such as "env=Hopper-v4", "old/run3:algo=ppo" or "seed=@try1"."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from rollbook.labels.model import GIVEN, ROLES
from rollbook.labels.paths import RunPath
from rollbook.labels.patterns import typed

_ANSWER = re.compile(r"(?:(?P<folder>.+?):)?(?P<name>[A-Za-z_][\w.]*)=(?P<at>@)?(?P<value>.+)", re.DOTALL)


class Answer(NamedTuple):
    text: str
    folder: str | None
    name: str
    value: str
    is_column: bool  # Whether `value` names a column of the paths, and `name` is its role.

    @property
    def typed_value(self) -> str | float:
        return self.value if self.name in ("algo", "env") else typed(self.value)

    def parts_of(self, path: Sequence[str]) -> range | None:
        """Where a path has its folder, which may hold `*`."""
        globs = [glob for glob in re.split(r"[/\\]", self.folder or "") if glob not in ("", ".")]
        for start in range(len(path) - len(globs) + 1):
            pairs = zip(path[start:], globs, strict=False)
            if all(
                part == glob or fnmatchcase(part, glob) or glob.rpartition(".")[0] == part
                for part, glob in pairs
            ):
                return range(start, start + len(globs))
        return None


def parsed(text: str) -> Answer:
    found = _ANSWER.fullmatch(text.strip())
    if not found:
        raise ValueError(
            f"The label {text!r} is not written like env=Hopper-v4, old/run3:algo=ppo or seed=@try1"
        )
    answer = Answer(text, found["folder"], found["name"], found["value"], bool(found["at"]))
    if answer.is_column and (answer.folder or answer.name not in ROLES):
        raise ValueError(f"The label {text!r} names a column, so it starts with one of {', '.join(ROLES)}")
    if not answer.is_column and answer.name == "seed" and not isinstance(typed(answer.value), int):
        raise ValueError(f"The label {text!r} gives a seed that is no whole number")
    return answer


def give_labels(runs: Sequence[RunPath], answers: Sequence[Answer]) -> None:
    """A folder's labels win over those for all runs, and else the later answer wins."""
    for answer in sorted(answers, key=lambda answer: answer.folder is not None):
        value = answer.typed_value
        chosen = [run for run in runs if answer.parts_of(run.clues.path) is not None]
        if not chosen:
            raise ValueError(
                f"The label {answer.text!r} names no folder of a run such as {runs[0].clues.info.id}"
            )
        for run in chosen:
            if answer.name in ("algo", "env", "seed"):
                run.labels[answer.name], run.origins[answer.name] = value, GIVEN
            else:
                run.config = run.config | {answer.name: value}
            if answer.name == "algo" and answer.folder:
                run.named_parts = answer.parts_of(run.parts) or range(0)
