"""A run's path, from which each step of the inference cuts the cells that it understands."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from rollbook.core.configs import flatten_config
from rollbook.core.prefixes import shared_start
from rollbook.core.text import some_of
from rollbook.labels.model import PATH, PATTERN, RunClues
from rollbook.labels.vocabulary import is_label, with_namespaces

CUT = "\0"
SEPARATORS = " _-,.="
Item = TypeVar("Item")


class Cell(NamedTuple):
    part: int
    start: int
    end: int
    text: str
    column: Hashable  # Equal for the cells of one column.
    role: str = "setting"
    is_number: bool = False


class Verdict(IntEnum):
    """Whether a column has some role."""

    NO = 0
    MAYBE = 1
    LIKELY = 2
    YES = 3


class Doubt(NamedTuple):
    reason: str
    column: Hashable
    other_role: str | None = None


def doubts_of(verdict: Verdict, role: str, cells: Sequence[Cell]) -> list[Doubt]:
    texts = some_of(list(dict.fromkeys(cell.text for cell in cells)), 3)
    if verdict == Verdict.LIKELY:
        return [Doubt(f"{texts} are taken for {role}s", cells[0].column, "setting")]
    return [Doubt(f"{texts} may be {role}s", cells[0].column, role)] if verdict == Verdict.MAYBE else []


class RunPath:
    def __init__(self, clues: RunClues, parts: list[str]) -> None:
        self.clues, self.parts = clues, parts
        self.shape = len(parts), clues.depth  # Paths of one shape are compared part by part.
        self.free = list(parts)  # With `CUT` for each character that a cell has taken.
        self.cells: list[Cell] = []
        # These stay within a longer name, unless the user gives them a role of their own.
        self.inner_cells: list[Cell] = []
        self.labels: dict[str, Any] = {}
        self.origins: dict[str, str] = {}
        self.config = clues.info.config
        self.named_parts = range(0)  # The folders that the user has given an algo's name.
        self.attempt = ""  # As in "#2", for the second of the folders that a tool numbers.
        self.is_repeat = False  # Whether its path makes it a seed, with or without a number.
        self.take_stated(but=clues.guessed)

    def take_stated(self, but: Iterable[str] = ()) -> None:
        info = self.clues.info
        for role, value in (("algo", info.algo), ("env", info.env), ("seed", info.seeds[0])):
            if role not in but:
                self.give(role, value, info.origins.get(role, "its files"))

    @cached_property
    def has_config(self) -> bool:
        """Whether its config is full enough that equal configs mean equal experiments."""
        return len(flatten_config(self.clues.info.config)) > 3

    @property
    def by_pattern(self) -> bool:
        """Whether the user's pattern has said which experiment it belongs to."""
        return PATTERN in (self.origins.get("algo"), self.origins.get("seed"))

    def give(self, role: str, value: object, origin: str = PATH) -> None:
        """The first to give a label wins."""
        if value is not None and role not in self.labels:
            self.labels[role], self.origins[role] = value, origin

    def is_free(self, cell: Cell) -> bool:
        return CUT not in self.free[cell.part][cell.start : cell.end]

    def cut(self, cell: Cell, role: str) -> None:
        text = self.free[cell.part]
        self.free[cell.part] = text[: cell.start].ljust(cell.end, CUT) + text[cell.end :]
        self.cells.append(cell._replace(role=role))

    def cut_all(self, form: re.Pattern[str], role: str) -> list[re.Match[str]]:
        """Returns the matches, the nearest part's first."""
        matches = [(part, found) for part, text in enumerate(self.free) for found in form.finditer(text)]
        for part, found in matches:
            column = (self.shape, part) if role == "skip" else role
            self.cut(Cell(part, *found.span(), found[0], column), role)
        return [found for _, found in reversed(matches)]

    def texts(self, role: str) -> tuple[str, ...]:
        cells = [cell for cell in self.cells if cell.role == role and not cell.is_number]
        return tuple(cell.text for cell in sorted(cells, key=lambda cell: cell[:2]))


def paths_of(clues: Sequence[RunClues]) -> list[RunPath]:
    """A path counts from the folder that holds all the roots. Above that, only a label's whole name does."""
    shared = shared_start([own.path[: -own.depth] for own in clues] or [()])
    labels = list(filter(is_label, shared[-3:]))
    return [RunPath(own, with_namespaces([*labels, *own.path[len(shared) :]])) for own in clues]


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
