"""`pattern=`: labels from a run's path, as in "{algo}/{env}/seed{seed}"."""

from __future__ import annotations

import re
from collections.abc import Sequence

_SKIP = "skip"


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
        # With a plus, a field takes as much as it can, so that {algo+}_{env} keeps ppo_lagrangian whole.
        form = "[^/]+" if name.endswith("+") else "[^/]+?"
        name = name.removesuffix("+")
        name = f"{_SKIP}__{len(seen)}" if name == _SKIP else name
        if not name.isidentifier():
            raise ValueError(f"The pattern {self.text!r} has the field {piece}, which is not a plain name")
        if name in seen:
            return f"(?P={name})"
        seen.add(name)
        return r"(?P<seed>-?\d+)" if name == "seed" else f"(?P<{name}>{form})"

    def _fields(self, parts: Sequence[str], above: Sequence[str]) -> dict[str, str] | None:
        """From the start of the relative path, else from further down; a short path borrows from `above`."""
        borrowed = max(1, self._depth - len(parts))
        starts = [parts[index:] for index in range(len(parts))]
        starts += [[*above[-count:], *parts] for count in range(borrowed, min(len(above), borrowed + 1) + 1)]
        return next(
            (found.groupdict() for start in starts if (found := self._regex.match("/".join(start)))), None
        )

    def match(self, parts: Sequence[str], above: Sequence[str]) -> dict[str, str | float] | None:
        if (fields := self._fields(parts, above)) is None:
            return None
        named = {name: text for name, text in fields.items() if not name.startswith(f"{_SKIP}__")}
        return {name: text if name in ("algo", "env") else typed(text) for name, text in named.items()}

    def skipped(self, parts: Sequence[str]) -> list[str]:
        """What its `{skip}` fields match."""
        fields = self._fields(parts, ()) if _SKIP in self.text else None
        return [text for name, text in (fields or {}).items() if name.startswith(f"{_SKIP}__")]


def typed(word: str) -> str | int | float:
    if re.fullmatch(r"-?\d{1,18}", word):
        return int(word)
    return float(word) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", word) else word
