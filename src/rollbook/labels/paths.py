"""A run's path, from which each step of the inference cuts the cells that it understands."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from rollbook.core.configs import flatten_config
from rollbook.labels.model import PATH, PATTERN, Role, RunClues
from rollbook.labels.vocabulary import ENV_ID, NAMESPACES, is_label

CUT = "\0"
SEPARATORS = " _-,.="
Item = TypeVar("Item")


class Cell(NamedTuple):
    part: int
    start: int
    end: int
    text: str
    column: Hashable  # Equal for the cells of one column.
    role: Role = "setting"
    is_number: bool = False


class Doubt(NamedTuple):
    reason: str
    column: Hashable
    other_role: Role | None  # The other reading of that column, if there is one.


@dataclass(eq=False)
class RunPath:
    clues: RunClues
    parts: list[str]
    free: list[str] = field(init=False)  # The parts, with `CUT` for each character that a cell has taken.
    cells: list[Cell] = field(default_factory=list)
    # Cells that stay within a longer name, and that the user may yet give a role of their own.
    inner_cells: list[Cell] = field(default_factory=list)
    labels: dict[str, Any] = field(default_factory=dict)  # The algo, env and seed, as far as they are known.
    origins: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)  # Those that the user gave.
    named_parts: range = range(0)  # The folders that the user has given an algo's name.
    attempt: str = ""  # As in "#2", for the second of the folders that a tool numbers.
    is_repeat: bool = False  # Whether it counts as a seed, with or without a number.

    def __post_init__(self) -> None:
        self.free = list(self.parts)
        for role, value in self._stated().items():
            if role not in self.clues.guessed:
                self.give(role, value, self.clues.info.origins.get(role, "its files"))

    def _stated(self) -> dict[str, Any]:
        info = self.clues.info
        return {"algo": info.algo, "env": info.env, "seed": info.seeds[0]}

    def take_guesses(self) -> None:
        for role, value in self._stated().items():
            if role in self.clues.guessed:
                self.give(role, value, self.clues.info.origins.get(role, "its files"))

    @cached_property
    def shape(self) -> tuple[int, int]:
        """Paths of one shape are compared part by part."""
        return len(self.parts), max(self.clues.depth, 1)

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

    def cut(self, cell: Cell, role: Role) -> None:
        text = self.free[cell.part]
        self.free[cell.part] = text[: cell.start] + CUT * (cell.end - cell.start) + text[cell.end :]
        self.cells.append(cell._replace(role=role))

    def matches(self, form: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        """Within what is still free, from the nearest part upwards."""
        for part in reversed(range(len(self.parts))):
            for found in form.finditer(self.free[part]):
                yield part, found

    def cut_all(self, form: re.Pattern[str], role: Role) -> None:
        for part, found in self.matches(form):
            column = (self.shape, part, role) if role == "skip" else role
            self.cut(Cell(part, *found.span(), found[0], column), role)

    def texts(self, role: Role) -> tuple[str, ...]:
        cells = sorted(
            (cell for cell in self.cells if cell.role == role and not cell.is_number),
            key=lambda cell: cell[:2],
        )
        return tuple(cell.text for cell in cells)


def paths_of(clues: Sequence[RunClues]) -> list[RunPath]:
    """A path counts from the folder that holds all the roots. Above that, only a label's whole name does."""
    above = {own.path[: -max(own.depth, 1)] for own in clues}
    shared = min(map(len, above), default=0)
    while len({path[:shared] for path in above}) > 1:
        shared -= 1
    labels = list(filter(is_label, min(above, default=())[:shared][-3:]))
    return [RunPath(own, with_namespaces([*labels, *own.path[shared:]])) for own in clues]


def with_namespaces(parts: Sequence[str]) -> list[str]:
    """An id such as ALE/Pong-v5 makes two folders, and is one part."""
    joined: list[str] = []
    for part in parts:
        is_inner = joined and joined[-1] in NAMESPACES and ENV_ID.match(part)
        joined.append(f"{joined.pop()}/{part}" if is_inner else part)
    return joined


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
