"""The hot path: a function for each set of names that packs one row of plain numbers and writes it.

Its source is generated, as `dataclasses` does, because spelling out each value halves the cost of
checking and packing them. Only the count of the values goes into the source, never a user's text.
"""

from __future__ import annotations

import os
import struct
import time
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from zlib import crc32

import numpy as np

from rollbook.store import records

if TYPE_CHECKING:
    from rollbook.store.writer import Writer

# The types that struct packs as they are, with no wait on a device.
PLAIN_INTEGERS = frozenset({int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])})
PLAIN_NUMBERS = PLAIN_INTEGERS | {float, bool, np.bool_, np.float16, np.float32, np.float64}

# plan(values, step, reached) is False, with nothing written, if it cannot take these values.
Plan = Callable[[Collection[Any], int, int], bool]

_SPELL_OUT_UP_TO = 256
_SOURCE = """
def make(writer, descriptor, pack, start, size, full):
    def plan(values, step, reached):
        {names} = values
        if writer.spent or not ({all_plain}):
            return False
        try:
            body = pack(start, reached, now(), step, {names} size)
        except (OverflowError, struct.error):
            return False
        record = body + pack_u32(crc32(body, {residue}))
        try:
            written = os.write(descriptor, record)
        except BaseException as error:
            writer.give_up(error)
            raise
        if written != size:
            writer.write_rest(record[written:])
        writer.size = total = writer.size + size
        if total > full:
            writer.spent = True
        return True
    return plan
"""


@lru_cache(maxsize=256)
def _maker(count: int) -> Callable[..., Plan]:
    names, all_plain = "*row,", "plain.issuperset(map(type, row))"
    if count <= _SPELL_OUT_UP_TO:
        names = "".join(f"v{index}," for index in range(count))
        all_plain = " and ".join(f"(type(v{i}) is float or type(v{i}) in plain)" for i in range(count))
    scope: dict[str, Any] = {"os": os, "struct": struct, "now": time.time, "crc32": crc32}
    scope |= {"pack_u32": records.pack_u32, "plain": PLAIN_NUMBERS}
    exec(_SOURCE.format(names=names, all_plain=all_plain, residue=records.RESIDUE), scope)
    return scope["make"]


def make_plan(writer: Writer, descriptor: int, layout: int, count: int, full: int) -> Plan:
    size = records.OVERHEAD + records.WORD * (1 + count)
    start = records.HEADER.pack(records.MAGIC, size, layout, 1, 0, 0)[:16]
    return _maker(count)(writer, descriptor, struct.Struct(f"<16sqdq{count}dI").pack, start, size, full)
