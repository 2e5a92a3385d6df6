"""Writes `.wandb` files with the wandb package's own message classes."""

import json
import struct
import zlib

from wandb.proto.wandb_internal_pb2 import Record

BLOCK = 32768


def run_record(config=(), **fields):
    update = [{"key": key, "value_json": json.dumps(value)} for key, value in dict(config).items()]
    return Record(run={"config": {"update": update}, **fields})


def row(step, values, field="key"):
    items = {"_step": step, "_timestamp": 1.7e9 + step} | values
    keyed = (({field: key if field == "key" else [key]}, value) for key, value in items.items())
    return Record(history={"item": [key | {"value_json": json.dumps(value)} for key, value in keyed]})


def log_bytes(records):
    content = bytearray(b":W&B\xe1\xbe\0")
    for record in records:
        data, first = record if isinstance(record, bytes) else record.SerializeToString(), True
        while first or data:
            if -len(content) % BLOCK < 7:
                content += bytes(-len(content) % BLOCK)
            room = BLOCK - len(content) % BLOCK - 7
            part, data = data[:room], data[room:]
            kind = (2 if data else 1) if first else (3 if data else 4)
            content += struct.pack("<IHB", zlib.crc32(bytes([kind]) + part), len(part), kind) + part
            first = False
    return bytes(content)


def write_run(folder, records, run_id="abc", time="120000"):
    path = folder / "wandb" / f"run-20240101_{time}-{run_id}" / f"run-{run_id}.wandb"
    path.parent.mkdir(parents=True)
    path.write_bytes(log_bytes(records))
    return path
