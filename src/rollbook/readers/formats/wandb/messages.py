"""The fields of many protobuf messages at once: each round of array operations reads one field of each."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

MAX_FIELDS = 20_000
# Lets a field's head and length be read at any offset before it is known to lie within the data.
PADDING = bytes(32)


class Fields(NamedTuple):
    """For each field, the index of its message, its number, and where its content lies."""

    owner: np.ndarray
    number: np.ndarray
    start: np.ndarray
    end: np.ndarray

    def take(self, which: np.ndarray) -> Fields:
        return Fields(*(column[which] for column in self))


def varints(data: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values at these offsets, and the offsets after them."""
    byte = data.take(at)
    value, after = (byte & 0x7F).astype(np.int64), at + 1
    longer = np.flatnonzero(byte > 0x7F)
    for shift in range(7, 70, 7):
        if not len(longer):
            break
        byte = data.take(after[longer])
        value[longer] |= (byte & 0x7F).astype(np.int64) << shift
        after[longer] += 1
        longer = longer[byte > 0x7F]
    return value, after


def field_at(
    data: np.ndarray, at: np.ndarray, limit: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The number, start and end of the field at each offset. A malformed one has number 0, and ends all."""
    head, start = varints(data, at)
    size, after = varints(data, start)
    number, kind = head >> 3, head & 7
    end = after + size
    if len(other := np.flatnonzero(kind != 2)):
        begin, kinds = start[other], kind[other]
        end[other] = np.select([kinds == 0, kinds == 1, kinds == 5], [after[other], begin + 8, begin + 4], -1)
        after[other] = begin
    if len(bad := np.flatnonzero((end < after) | (end > limit))):
        number[bad], after[bad], end[bad] = 0, limit[bad], limit[bad]
    return number, after, end


def fields_of(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Fields:
    """All the fields of these messages, in order. Those past `MAX_FIELDS` are one malformed field."""
    rounds: list[Fields] = []
    counts = np.zeros(len(starts), np.int64)
    owner = np.flatnonzero(starts < ends)
    at, limit = starts[owner], ends[owner]
    while len(owner):
        read = field_at(data, at, limit) if len(rounds) < MAX_FIELDS else (np.zeros_like(at), limit, limit)
        rounds.append(Fields(owner, *read))
        counts[owner] = len(rounds)
        at = read[2]
        if not (more := at < limit).all():
            owner, at, limit = owner[more], at[more], limit[more]
    first = np.cumsum(counts) - counts
    found = Fields(np.repeat(np.arange(len(starts)), counts), *np.empty((3, counts.sum()), np.int64))
    for index, each in enumerate(rounds):
        places = first[each.owner] + index
        found.number[places], found.start[places], found.end[places] = each[1:]
    return found


def texts(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pa.Array:
    """The bytes of spans that follow one another without overlap."""
    import pyarrow as pa

    offsets = np.append(np.column_stack([starts, ends]), len(data))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    with_gaps = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
    return with_gaps.take(np.arange(0, len(with_gaps), 2))
