"""`pattern=`: labels from a run's path, as in "{algo}/{env}/seed{seed}"."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rollbook.labels.leftover import STAMP
from rollbook.labels.vocabulary import KNOWN_ENV, names_algorithm

PATTERN = "--pattern"
_NUMBERED = re.compile(
    r"(?P<stem>.*?)(?P<mark>[_-]?(?:seed|run|trial|s)[_=-]?|[_-]|(?<![\d.]))(?P<number>\d+)"
)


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

    def match(self, parts: Sequence[str], above: Sequence[str]) -> dict[str, str | float] | None:
        """From the start of the relative path, else from further down; a short path borrows from `above`."""
        borrowed = max(1, self._depth - len(parts))
        starts = [parts[index:] for index in range(len(parts))]
        starts += [[*above[-count:], *parts] for count in range(borrowed, min(len(above), borrowed + 1) + 1)]
        for start in starts:
            if found := self._regex.match("/".join(start)):
                fields = found.groupdict()
                return {k: v if k in ("algo", "env") else typed(v) for k, v in fields.items()}
        return None


def typed(word: str) -> str | int | float:
    if re.fullmatch(r"-?\d{1,18}", word):
        return int(word)
    return float(word) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", word) else word


def _ends_in_stamp(word: str) -> bool:
    return any(found.end() == len(word) for found in STAMP.finditer(word))


def suggest(ids: Sequence[str]) -> str:
    """A pattern with a field for each part of these relative paths that varies."""
    depths = [name.count("/") for name in ids]
    depth = max(sorted(set(depths)), key=depths.count)
    rows = [name.split("/") for name in ids if name.count("/") == depth]
    columns = [set(column) for column in zip(*rows, strict=True)]
    if all(len(column) == 1 for column in columns):
        return "/".join(["*"] * depth + ["{algo}"])
    endings = [""] * len(columns)
    for index in reversed(range(len(columns))):
        # The end of a time is no seed.
        words = columns[index]
        numbered = [
            found for word in words if not _ends_in_stamp(word) and (found := _NUMBERED.fullmatch(word))
        ]
        marks, numbers = ({found[name] for found in numbered} for name in ("mark", "number"))
        if len(numbered) == len(words) and len(marks) == 1 < len(numbers):
            endings[index] = f"{marks.pop()}{{seed}}"
            columns[index] = {found["stem"] for found in numbered}
            break
    varying = [index for index, column in enumerate(columns) if len(column) > 1]
    varying.sort(
        key=lambda at: (not any(map(names_algorithm, columns[at])), any(map(KNOWN_ENV.search, columns[at])))
    )
    fields = dict(zip(varying, ("{algo}", "{env}"), strict=False))
    if len(named := [at for at in varying if any(map(names_algorithm, columns[at]))]) > 1:
        fields = {max(named): "{algo}"}
    elif len(varying) == 1 and all(map(KNOWN_ENV.fullmatch, columns[varying[0]])):
        fields = {varying[0]: "{env}"}
    return "/".join(
        (fields.get(index, "*") if index in varying else re.sub(r"[{}\\]", "*", min(column))) + endings[index]
        for index, column in enumerate(columns)
    )
