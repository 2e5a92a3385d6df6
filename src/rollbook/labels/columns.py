"""The columns that one reading of the paths has found, under the names by which the user means them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence

from rollbook.core.text import suggest
from rollbook.labels.model import GIVEN
from rollbook.labels.paths import Cell, RunPath


class Columns:
    def __init__(self, runs: Sequence[RunPath]) -> None:
        found: dict[Hashable, list[tuple[int, Cell]]] = defaultdict(list)  # Each with the index of its run.
        for index, run in enumerate(runs):
            for cell in (*run.cells, *run.inner_cells):
                found[cell.column].append((index, cell))
        # A name such as try1 is also a number, and is listed as that.
        keys = {tuple((index, *cell[:3]) for index, cell in own): key for key, own in found.items()}
        self.cells = {key: found[key] for _, key in sorted(keys.items(), key=lambda pair: pair[0][0][1:3])}
        self.values = {
            key: tuple(dict.fromkeys(cell.text for _, cell in own)) for key, own in self.cells.items()
        }
        self.names: dict[Hashable, str] = {}
        self._keys: dict[str, Hashable] = {}
        for number, (key, values) in enumerate(self.values.items(), 1):
            unused = [value for value in values if value not in self._keys] or [f"{values[0]}#{number}"]
            self.names[key] = unused[0]
            self._keys.update(dict.fromkeys(unused, key))

    def named(self, name: str) -> Hashable:
        if name not in self._keys:
            raise ValueError(f"No column of the paths holds {name!r}; {suggest(name, self._keys)}")
        return self._keys[name]

    def assign(self, runs: Sequence[RunPath], key: Hashable, role: str) -> None:
        """Gives a column the role that the user named, at the start of another reading."""
        for index, cell in self.cells[key]:
            run = runs[index]
            # A setting that is a piece of a longer name stays in it.
            if run.is_free(cell) and not (role == "setting" and (cell.is_number or cell.role == role)):
                text = run.parts[cell.part][cell.start : cell.end]
                if role in ("algo", "env"):
                    run.labels[role], run.origins[role] = text, GIVEN
                elif role == "seed" and (number := re.fullmatch(r"\D*(\d{1,18})", text)):
                    run.labels[role], run.origins[role] = int(number[1]), GIVEN
                run.is_repeat |= role == "seed"
                run.cut(cell, role)

    def role_in(self, runs: Sequence[RunPath], key: Hashable) -> str:
        """The role that a column has in another reading."""
        index, first = self.cells[key][0]
        return next((cell.role for cell in runs[index].cells if cell[:2] == first[:2]), "setting")
