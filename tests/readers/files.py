"""Writes other tools' files with those tools' own message classes, and reads runs back in plain terms."""

import struct
import warnings

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import masked_crc32c

import rollbook

START = 1_700_000_000


def record(event):
    data = event if isinstance(event, bytes) else event.SerializeToString()
    length = struct.pack("<Q", len(data))
    return length + struct.pack("<I", masked_crc32c(length)) + data + struct.pack("<I", masked_crc32c(data))


def scalar(tag, step, value, time=None):
    event = Event(step=step, wall_time=START + step / 8 if time is None else time)
    event.summary.value.add(tag=tag, simple_value=value)
    return event


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def event_file(folder, events, attempt=0):
    return write(folder / f"events.out.tfevents.{START + 1000 * attempt}.host", b"".join(map(record, events)))


def append(path, content):
    with path.open("ab") as file:
        file.write(content.encode() if isinstance(content, str) else content)


def monitor(path, rows, start=START, columns="r,l,t"):
    lines = [f'#{{"t_start": {start}, "env_id": "CartPole-v1"}}', columns]
    return write(path, "\n".join(lines + [",".join(map(str, row)) for row in rows]) + "\n")


def told(work):
    """The result, and the text of all its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", rollbook.RollbookWarning)
        result = work()
    return result, "\n".join(
        one.message
        for w in caught
        if w.category is rollbook.RollbookWarning
        for one in w.message.findings or [w.message.finding]
    )


def by_metric(frame):
    return {
        name: list(zip(rows.step, rows.value, strict=True))
        for name, rows in frame.groupby("metric", observed=True)
    }


def points(path, **options):
    return by_metric(rollbook.load(path, **options).scalars())


def labels(path, **options):
    return {info.id: (info.algo, info.env, *info.seeds) for info in rollbook.load(path, **options).infos()}
