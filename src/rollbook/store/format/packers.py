"""The hot path: a function for each set of names that packs one row of plain numbers and writes it.

Its source is generated, as `dataclasses` does, because spelling out each value halves the cost of
checking and packing them. Only the count of the values goes into the source, never a user's text.
"""

from __future__ import annotations

import builtins
import os
import struct
import time
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, Protocol
from zlib import crc32

import numpy as np

from rollbook.store.format import records
from rollbook.store.format.layouts import Layout


class JournalWriter(Protocol):
    """What the generated code uses of a writer."""

    journal: int
    size: int
    spent: bool

    def write_rest(self, rest: bytes) -> None: ...

    def give_up(self, error: BaseException) -> None: ...


# The types that struct packs as they are, with no wait on a device.
PLAIN_INTEGERS = frozenset({int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])})
PLAIN_NUMBERS = PLAIN_INTEGERS | {float, bool, np.bool_, np.float16, np.float32, np.float64}

# plan(metrics, step, clock, reached), for a dict with as many entries as the plan has names. It is
# False, with nothing written, if these are not its names and clock, or a value is not a plain number.
Plan = Callable[[dict[str, Any], int, str, int], bool]
# plan(value, step, reached, wall time), for one name and a float. It is False if the step is too large.
FloatPlan = Callable[[float, int, int, float], bool]

_SPELL_OUT_UP_TO = 256
_PACK_ROW = """
def plan(metrics, step, clock, reached):
    if name0 not in metrics or clock != own_clock or writer.spent:
        return False
    try:
        {fetch}
        if not ({all_plain}):
            return False
        body = pack(start, reached, now(), step, {values}, size)
    except mismatches:
        return False
"""
_PACK_FLOAT = """
def plan(value, step, reached, time):
    if writer.spent:
        return False
    try:
        body = pack(start, reached, time, step, value, size)
    except mismatches:
        return False
"""
_WRITE = f"""
    record = body + pack_u32(crc32(body, {records.RESIDUE}))
    try:
        written = os.write(writer.journal, record)
    except BaseException as error:
        writer.give_up(error)
        raise
    if written != size:
        writer.write_rest(record[written:])
    writer.size += size
    if writer.size > full:
        writer.spent = True
    return True
"""
_SHARED = {
    "os": os,
    "now": time.time,
    "crc32": crc32,
    "pack_u32": records.pack_u32,
    "plain": PLAIN_NUMBERS,
    "mismatches": (KeyError, OverflowError, struct.error),
}


@lru_cache(maxsize=256)
def _code(packing: str, count: int) -> CodeType:
    fetch, all_plain, values = "row = [metrics[n] for n in names]", "plain.issuperset(map(type, row))", "*row"
    if count <= _SPELL_OUT_UP_TO:
        fetch = "; ".join(f"v{i} = metrics[name{i}]" for i in range(count))
        all_plain = " and ".join(f"(type(v{i}) is float or type(v{i}) in plain)" for i in range(count))
        values = ", ".join(f"v{i}" for i in range(count))
    scope: dict[str, Any] = {}
    exec(packing.format(fetch=fetch, all_plain=all_plain, values=values) + _WRITE, scope)
    return scope["plan"].__code__


def make_plan(writer: JournalWriter, number: int, layout: Layout, full: int, *, for_float: bool) -> Any:
    count = len(layout.names)
    size = records.OVERHEAD + records.WORD * (1 + count)
    scope = _SHARED | {f"name{i}": name for i, name in enumerate(layout.names[:_SPELL_OUT_UP_TO])}
    scope |= {"writer": writer, "size": size, "full": full}
    scope |= {"names": layout.names, "own_clock": layout.clock, "__builtins__": builtins}
    scope["pack"] = struct.Struct(f"<16sqdq{count}dI").pack
    scope["start"] = records.HEADER.pack(records.MAGIC, size, number, 1, 0, 0)[:16]
    # A copy of the code, because the interpreter tunes each to the one scope that it runs in.
    return FunctionType(_code(_PACK_FLOAT if for_float else _PACK_ROW, count).replace(), scope)
