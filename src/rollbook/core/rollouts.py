"""A rollout is an episode with *codes*: further columns of numbers that stand for its ids and texts.

`NAME::id` holds a whole number, or the hash of a short text. `NAME::at` holds the place of a whole text,
in the file that the column `::file` names. So whatever reads episodes reads no text.
"""

from __future__ import annotations

import re
from hashlib import blake2b
from typing import Any

import msgspec

ID, AT, FILE = "::id", "::at", "::file"
# Every rollout has this column, with NaN where its prompt is unknown.
PROMPT_ID = "prompt_id" + ID
GROUP = "group" + ID
# Codes from here to 2**53, up to which a float holds every whole number, are hashes.
HASHED = 2**52


def is_code(column: str) -> bool:
    return column.endswith((ID, AT, FILE))


def names_an_id(column: str) -> bool:
    """Whether whole numbers in such a column, as in `sample_id`, identify something and measure nothing."""
    return re.split(r"[_/]", column.lower())[-1] in ("id", "uid", "uuid", "idx") or column == "index"


def id_code(name: str) -> float:
    return _hashed(name.encode(errors="backslashreplace"))


def content_code(prompt: Any) -> float:
    """Equal for one text or chat, whichever tool stored it. Parquet adds empty fields to messages."""
    if isinstance(prompt, str):
        return _hashed(b"\0" + prompt.encode(errors="backslashreplace"))
    turns = [
        {k: v for k, v in one.items() if v is not None} if isinstance(one, dict) else one for one in prompt
    ]
    return _hashed(b"\1" + msgspec.json.encode(turns, order="sorted"))


def unnamed_id(code: float) -> int | str:
    """What a code is shown as where no text is on record for it."""
    return int(code) if code < HASHED else f"#{int(code) - HASHED:013x}"


def _hashed(data: bytes) -> float:
    return float(HASHED + (int.from_bytes(blake2b(data, digest_size=8).digest(), "big") >> 12))
