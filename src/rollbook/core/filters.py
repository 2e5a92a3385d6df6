"""The filter language, as in `seed>2`, `algo!=ppo` and `seed=1,2`, and the table that a filter is kept as.

The table's keys end in their operator, unless that is `=`: `{"seed>": [2], "algo": ["ppo"]}`.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from datetime import date, datetime
from typing import Any, NamedTuple

from rollbook.core.configs import config_text, flatten_config

ABSENT = "(none)"
ORDERS = ("<", "<=", ">", ">=")
_OPERATOR = r"!=|<=|>=|==?|<|>"
_QUOTED = r""""[^"]*"|'[^']*'"""
_WORD = re.compile(rf"(?:{_QUOTED}|\s*(?:{_OPERATOR}|,)\s*|\S)+")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?")  # JSON takes neither .5 nor +1.
_UNITS = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_MOST_CHARACTERS = 100_000


class Condition(NamedTuple):
    subject: str  # A label, fact, config key or metric.
    operator: str
    value: Any  # With `=` any item of a list will do. With the others, each item must hold.

    @property
    def key(self) -> str:
        return self.subject if self.operator == "=" else self.subject + self.operator

    def __str__(self) -> str:
        return f"{self.subject}{self.operator}{config_text(next(iter(listed(self.value)), ''))}"


def conditions(where: Mapping[str, Any]) -> list[Condition]:
    found = []
    for key, value in where.items():
        operator = next((one for one in ("!=", *ORDERS) if key.endswith(one)), "")
        found.append(Condition(key.removesuffix(operator), operator or "=", value))
    return found


def parse(given: str | Iterable[str] | Mapping[str, Any]) -> dict[str, Any]:
    """Takes a text of conditions, several such texts, or a table."""
    if isinstance(given, Mapping):
        return dict(_entry(key, value) for key, value in flatten_config(given).items())
    texts = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    return _table(_condition(part) for text in texts for part in _parts(text))


def search(text: str) -> tuple[dict[str, Any], list[str]]:
    """Splits what was typed into a search box into a filter and plain words."""
    words = [word for word in _words(text) if word != "and"]
    plain = [_unquoted(word) for word in words if not _operator_in(word)]
    return _table(map(_condition, filter(_operator_in, words))), plain


def listed(value: Any) -> list[Any]:
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, list | tuple | Set | range) else [value]


def readings(text: str) -> list[Any]:
    """A text has no type, so `1e-3` stands for the text and for the number alike."""
    spelt = {"True": "true", "False": "false", "None": "null", ABSENT: "null"}.get(text, text)
    with suppress(ValueError, RecursionError):
        return [text, json.loads(spelt)]
    return [text, float(text)] if _NUMBER.fullmatch(text) else [text]


def _words(text: str) -> list[str]:
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(f"a filter has at most {_MOST_CHARACTERS:,} characters")
    return _WORD.findall(" ".join(text.split()))


def _parts(text: str) -> list[str]:
    """A value may hold spaces, `and` and `=`, as in `algo=ppo lr=0.1`, which names one method."""
    if not isinstance(text, str):
        raise ValueError(f"a condition is text such as 'seed>2', not {text!r}")
    words = _words(text)
    if re.search("[<>]|!=", text) and len(words) > 1 and all(map(_operator_in, words)):
        return words
    ands = re.finditer(rf"(?<=\S) +and +(?=(?:(?! and ).)+?(?:{_OPERATOR}))", _masked(text))
    ends = [0, *(end for one in ands for end in one.span()), len(text)]
    return [text[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True)]


def _masked(text: str) -> str:
    return re.sub(_QUOTED, lambda quoted: "_" * len(quoted[0]), text)


def _operator_in(text: str) -> re.Match[str] | None:
    return re.search(_OPERATOR, _masked(text))


def _condition(text: str) -> Condition:
    found = _operator_in(text)
    if not found or not (subject := _unquoted(text[: found.start()].strip())):
        raise ValueError(f"a condition is KEY=VALUE, or has !=, <, <=, > or >=, unlike {text!r}")
    operator, value = found[0].replace("==", "="), text[found.end() :]
    if operator in ORDERS:
        return Condition(subject, operator, [_bound(_unquoted(value.strip()), text)])
    parts = [value.strip()] if _unquoted(value.strip()) != value.strip() else value.split(",")
    texts = dict.fromkeys([value, *parts, *(_unquoted(part.strip()) for part in parts)])
    return Condition(subject, operator, [one for part in texts for one in readings(part)])


def _table(found: Iterable[Condition]) -> dict[str, Any]:
    table: dict[str, list[Any]] = {}
    for one in found:
        table.setdefault(one.key, []).extend(one.value)
    return {key: own[0] if len(own) == 1 and not _has_operator(own[0]) else own for key, own in table.items()}


def _entry(key: str, value: Any) -> tuple[str, Any]:
    """A table may also have the operator in its value, as in `{ seed = ">2" }`."""
    (one,) = conditions({key: value})
    if one.operator in ORDERS:
        bounds = [_bound(item, f"{key}{item}") for item in listed(value)]
        return key, bounds[0] if len(bounds) == 1 else bounds
    if one.operator == "=" and _has_operator(value):
        return _table([_condition(key + value)]).popitem()
    return key, str(value) if isinstance(value, date) else value


def _has_operator(value: Any) -> bool:
    return isinstance(value, str) and bool(re.match(r"!=|[<>]=?\s*[-+.\d]", value))


def _bound(given: Any, condition: str) -> float | str:
    """Returns a number, or a local time as "2026-03-01 12:00:00" or a start of that."""
    text = str(given)
    number, unit = re.fullmatch(r"(.*?)(?:([kmgt]i?)?b?)", text.lower(), re.DOTALL).groups()  # type: ignore[union-attr]
    with suppress(ValueError):
        if not math.isnan(value := float(number) * _UNITS.get(unit, 1)):
            return int(value) if value.is_integer() and abs(value) < 2**53 else value
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text + "-01" if len(text) == 7 else text.replace("Z", "+00:00"))
        whole = moment.astimezone().strftime("%Y-%m-%d %H:%M:%S")
        return whole if moment.tzinfo else whole[: len(text)]
    raise ValueError(f"{condition!r} must compare with a number, a size such as 10MB or a date as 2026-03-01")


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text
