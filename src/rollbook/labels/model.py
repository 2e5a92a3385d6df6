"""What labelling takes and gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from rollbook.core.model import Finding, RunInfo, Source

# A setting keeps runs apart, and joins their method's name. What is skipped, such as a time, says nothing.
Role = Literal["algo", "env", "seed", "setting", "skip"]
ROLES: tuple[Role, ...] = get_args(Role)

# Where labels come from.
PATH = "the path"
NUMBERED = "its number among the runs beside it"
PATTERN = "--pattern"
GIVEN = "--label"
RECORDED = "recorded with the run"


@dataclass(frozen=True)
class RunClues:
    """What is known of one run before it is seen beside the others."""

    source: Source
    info: RunInfo  # With the labels that its files or the pattern state.
    root: str  # The path that the user named.
    path: tuple[str, ...]  # All the parts of its path, and then its names within a file.
    depth: int  # How many of those lie below the root.
    guessed: frozenset[str] = frozenset()  # The labels of `info` that hold only if the path has none.


@dataclass(frozen=True)
class RunLabels:
    """These replace the fields of the same names in a `RunInfo`."""

    algo: str | None
    env: str | None
    seeds: tuple[int | None, ...]
    variant: str | None
    variant_keys: tuple[str, ...]
    origins: dict[str, str]
    config: dict[str, Any] | None  # None unless the user gave settings.

    def changes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "config" or value}


@dataclass(frozen=True)
class Column:
    """One place in the runs' paths."""

    name: str  # A value that no earlier column has. The answer `env=@NAME` means this column.
    role: Role
    values: tuple[str, ...]
    runs: int
    doubt: str | None = None


@dataclass(frozen=True)
class Labelling:
    runs: tuple[RunLabels, ...]
    columns: tuple[Column, ...]
    env_names: Mapping[str, str]  # The name for each other spelling of an env.
    findings: tuple[Finding, ...]
    # Each doubt with the answer that takes the other reading. That has been tried, and changes the groups.
    suggestions: tuple[tuple[str, str], ...] = ()
