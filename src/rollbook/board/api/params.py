"""A request's parameters, checked. A `ValueError` here becomes a 400, and a `KeyError` a 404."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence

from starlette.requests import Request


def _refusal(name: str, wanted: str, given: str) -> ValueError:
    return ValueError(f"{name} must be {wanted}, not {given[:60]!r}")


class Params:
    def __init__(self, request: Request) -> None:
        self._parameters, self.byte_range = request.query_params, request.headers.get("range")

    def optional(self, name: str) -> str | None:
        return self._parameters.get(name)

    def text(self, name: str) -> str:
        if name not in self._parameters:
            raise ValueError(f"the parameter {name} is missing")
        return self._parameters[name]

    def texts(self, name: str) -> list[str] | None:
        """`name=` alone is an empty list, and no `name` at all is `None`."""
        given = self._parameters.getlist(name)
        return [text for text in dict.fromkeys(given) if text] if given else None

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """The first is the default."""
        given = self._parameters.get(name, choices[0])
        if given not in choices:
            raise _refusal(name, f"one of {', '.join(filter(None, choices))}", given)
        return given

    def flag(self, name: str, default: bool = False) -> bool:
        return self.choice(name, ("1", "0") if default else ("0", "1")) == "1"

    def number(self, name: str, default: float, low: float = -1e300, high: float = 1e300) -> float:
        given = self._parameters.get(name)
        try:
            value = default if given is None else float(given)
        except ValueError:
            value = math.nan
        if given is not None and not low <= value <= high:
            raise _refusal(name, f"a number from {low:g} to {high:g}", given)
        return value

    def span(self) -> tuple[float, float] | None:
        if "from" not in self._parameters and "to" not in self._parameters:
            return None
        low, high = self.number("from", -math.inf), self.number("to", math.inf)
        if low >= high:
            raise ValueError(f"from must be below to, and they are {low:g} and {high:g}")
        return low, high

    def filters(self) -> dict[str, list[str]]:
        given = self._parameters.get("where", "{}")
        try:
            found = json.loads(given)
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict) or not all(
            isinstance(texts, list) and all(isinstance(text, str) for text in texts)
            for texts in found.values()
        ):
            raise _refusal("where", 'JSON that gives each key its texts, as in {"algo": ["ppo"]}', given)
        return found
