"""Parses the store's JSON, which is much of the cost of opening a run."""

import json
from typing import Any

import msgspec


def parse(text: bytes) -> Any:
    """As `json.loads`, in a fraction of its time."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, ValueError):
        return json.loads(text)  # It alone takes lone surrogates, as in a file name that is not UTF-8.
