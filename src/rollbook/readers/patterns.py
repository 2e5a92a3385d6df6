"""`pattern=`: labels from a run's path, as in "{algo}/{env}/seed{seed}"."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rollbook.readers.labels import Labels, names_algorithm
from rollbook.readers.rows.cells import is_number, whole


class Pattern:
    def __init__(self, pattern: str) -> None:
        self.text = pattern
        pattern = pattern.replace("\\", "/").removeprefix("./").strip("/")
        self._depth = pattern.count("/") + 1
        pieces = re.split(r"(\{[^{}]*\}|\*+)", pattern)
        if any("{" in piece or "}" in piece for piece in pieces[::2]):
            raise ValueError(f"The pattern {self.text!r} has a brace without its partner")
        seen: set[str] = set()
        self._regex = re.compile(
            "".join(
                self._field(piece, seen) if index % 2 else re.escape(piece)
                for index, piece in enumerate(pieces)
            )
            + (r"(?:[_.-][^/]*)?" if pattern.endswith("{seed}") else "")
            + "(?:/|$)"
        )
        if not seen:
            raise ValueError(
                f"The pattern {self.text!r} has no field; write it like '{{algo}}/{{env}}/seed{{seed}}'"
            )

    def _field(self, piece: str, seen: set[str]) -> str:
        name = piece.strip("{}")
        if name in ("", "*", "_") or piece.startswith("*"):
            return ".*?" if piece == "**" else "[^/]*?"
        if not name.isidentifier():
            raise ValueError(f"The pattern {self.text!r} has the field {piece}, which is not a plain name")
        if name in seen:
            return f"(?P={name})"
        seen.add(name)
        return r"(?P<seed>-?\d+)" if name == "seed" else f"(?P<{name}>[^/]+?)"

    def match(self, parts: Sequence[str], above: Sequence[str]) -> Labels | None:
        """From the start of the relative path, else from further down; a short path borrows from `above`."""
        borrowed = max(1, self._depth - len(parts))
        starts = [parts[index:] for index in range(len(parts))]
        starts += [[*above[-count:], *parts] for count in range(borrowed, min(len(above), borrowed + 1) + 1)]
        for start in starts:
            if found := self._regex.match("/".join(start)):
                fields = found.groupdict()
                return Labels.of({k: v if k in ("algo", "env") else _typed(v) for k, v in fields.items()})
        return None


def _typed(word: str) -> str | int | float:
    if not re.fullmatch(r"[-+\d.e]+", word) or not is_number(word):
        return word
    number = whole(word)
    return number if number is not None and word.lstrip("-").isdecimal() else float(word)


def suggest(ids: Sequence[str]) -> str:
    """A pattern with a field for each part of these relative paths that varies."""
    depths = [name.count("/") for name in ids]
    rows = [name.split("/") for name in ids if name.count("/") == max(set(depths), key=depths.count)]
    separator = "/"
    if len(rows[0]) == 1 and len({row[0].count("_") for row in rows}) == 1:
        rows, separator = [row[0].split("_") for row in rows], "_"
    columns = [set(column) for column in zip(*rows, strict=True)]
    parts = [next(iter(column)) if len(column) == 1 else "" for column in columns]
    for index in reversed(range(len(columns))):
        stems = {found[1] if (found := re.fullmatch(r"(\D*)\d+", word)) else None for word in columns[index]}
        if not parts[index] and len(stems) == 1 and None not in stems:
            parts[index] = f"{stems.pop()}{{seed}}"
            break
    if all(len(column) == 1 for column in columns):
        return "{algo}"
    varying = sorted(
        (index for index, part in enumerate(parts) if not part),
        key=lambda index: not any(map(names_algorithm, columns[index])),
    )
    fields = dict(zip(varying, ("{algo}", "{env}"), strict=False))
    return separator.join(part or fields.get(index, "*") for index, part in enumerate(parts))
