"""Coverage-guided fuzzing of a parser: `python -m tests.faults.fuzz journal|events FOLDER [libFuzzer flags]`.

An input whose first byte is odd has its checksums mended, or the fuzzer would never get past them.
"""

import struct
import sys
import zlib
from pathlib import Path

import atheris
import google_crc32c

with atheris.instrument_imports(include=["rollbook.store", "rollbook.readers"]):
    import rollbook
    from rollbook.readers.events.config import event_config
    from rollbook.readers.events.file import EventFile
    from rollbook.store import records
    from rollbook.store.folder import LocalFolder
    from rollbook.store.journal import Journal, last_record

from tests.faults import model as models

target, scratch = sys.argv[1], Path(sys.argv[2])


def journal_seeds():
    with models.open_run(scratch) as run:
        for serial, kind in enumerate([*models.KINDS[:5], *["log"] * 70], 1):
            models.perform(run, models.Call(kind, serial, serial))
            if serial in (1, 5, 75):
                yield next(run.path.glob("*.journal")).read_bytes()


def mend_journal(data):
    at = 0
    while (size := records.claimed_size(data, at)) and at + size <= len(data):
        data[at + size - 8 : at + size - 4] = struct.pack("<I", size)
        data[at + size - 4 : at + size] = struct.pack(
            "<I", zlib.crc32(data[at : at + size - 4], records.RESIDUE)
        )
        at += size


def read_journal(data):
    (scratch / "input.journal").write_bytes(data)
    for chunk in Journal(LocalFolder(scratch), "input", seeds=2).chunks():
        for table in ("scalars", "episodes"):
            for rows in chunk.rows(table, lambda *_: True, 2):
                assert {len(column) for column in (rows.time, *rows.columns.values())} == {len(rows.step)}
    assert last_record(lambda at, size: data[at : at + size], len(data))[0] <= len(data)


def event_seeds():
    with rollbook.SummaryWriter(str(scratch / "events")) as writer:
        writer.add_text("hyperparameters", "|param|value|\n|-|-|\n|lr|0.1|\n|sizes|[1, 2]|")
        for step in range(40):
            writer.add_scalar("loss", step / 2, step * 50, new_style=step % 3 == 0)
        writer.add_hparams({"lr": 0.1, "name": "a", "on": True}, {"score": 1})
    return [path.read_bytes() for path in (scratch / "events").rglob("*tfevents*")]


def mend_events(data):
    def checksum(part):
        crc = google_crc32c.value(bytes(part))
        return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    at = 0
    while at + 16 + (size := int.from_bytes(data[at : at + 8], "little")) <= len(data):
        data[at + 8 : at + 12] = checksum(data[at : at + 8])
        data[at + 12 + size : at + 16 + size] = checksum(data[at + 12 : at + 12 + size])
        at += size + 16


def read_events(data):
    path = scratch / "input.tfevents"
    path.write_bytes(data)
    for points in EventFile(path).update().tags.values():
        assert len(points.step) == len(points.time) == len(points.value)
    event_config(path)


seeds, mend, read = {
    "journal": (journal_seeds, mend_journal, read_journal),
    "events": (event_seeds, mend_events, read_events),
}[target]


def one_input(given):
    data = bytearray(given[1:])
    if given and given[0] % 2:
        mend(data)
    read(bytes(data))


corpus = scratch / "corpus"
corpus.mkdir(parents=True)
for number, seed in enumerate(seeds()):
    (corpus / str(number)).write_bytes(b"\1" + seed)
limits = ["-rss_limit_mb=1024", "-timeout=20", "-max_len=8192", f"-artifact_prefix={scratch}/"]
atheris.Setup([sys.argv[0], str(corpus), *limits, *sys.argv[3:]], one_input)
atheris.Fuzz()
