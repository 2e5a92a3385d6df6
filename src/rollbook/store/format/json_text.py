"""Parses and writes the store's JSON, which is much of the cost of opening a run."""

import json
from typing import Any

import msgspec


def parse(text: bytes) -> Any:
    """As `json.loads`, in a fraction of its time."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, ValueError):
        return json.loads(text)  # It alone takes lone surrogates, as in a file name that is not UTF-8.


def indented(value: Any) -> str:
    """As `json.dumps` with an indent, in a fraction of its time."""
    try:
        return msgspec.json.format(json.dumps(value, allow_nan=False), indent=1)
    except msgspec.DecodeError:
        return json.dumps(value, indent=1)
