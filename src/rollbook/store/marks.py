"""Writes checkpoints, and the marks that supersede rows. `history` reads them."""

import json
import os
from collections import Counter
from typing import Any

from rollbook.store.format import manifest as manifests
from rollbook.store.format.layouts import TABLES
from rollbook.store.format.metadata_log import Note
from rollbook.store.format.positions import AS_BEFORE, WHOLE
from rollbook.store.history import History
from rollbook.store.io.local import COPIED, JOURNAL, naming, segment_name, sync_file, writers_in
from rollbook.store.jobs import Jobs
from rollbook.store.lifecycle import Lifecycle
from rollbook.store.writer import Writer


class Marker:
    """The marks of one process. Those of a job that was superseded are not written."""

    def __init__(self, life: Lifecycle, *, is_owner: bool = False) -> None:
        self._life, self._book, self._is_owner = life, life.book, is_owner
        self._turns: Counter[int | None] = Counter()  # How often it went back to each step, or restored.
        self._in_short_form = False
        self._writers_seen, self._cut_off = 0, set[str]()

    def checkpoint(self, writer: Writer, step: int, counters: dict[str, object]) -> None:
        """All journals reach the disk before the mark does, so a power cut leaves no gap behind it."""
        # Strict JSON has no infinity, which a best score so far often is.
        exact = json.dumps(counters)
        strict = json.loads(exact, parse_constant=lambda name: str(float(name)))
        spare = {} if strict == counters else {"exact_counters": exact}
        self._mark(writer, "checkpoint", self._positions(), step=step, counters=strict, **spare)

    def restore(self, writer: Writer) -> Note | None:
        """Returns the checkpoint that it went back to."""
        positions = self._positions()
        standing = History(self._book.catch_up()).checkpoints()
        if first := self._other_ranks_mark("restore", None):
            same = (first["step"], first["back_to"])
            standing = [
                one for one in self._book.of_type("checkpoint") if (one["step"], one["positions"]) == same
            ]
        last = standing[-1] if standing else None
        back = {"step": last and last["step"], "back_to": last["positions"] if last else {}}
        self._go_back(writer, "restore", None, positions, **back)
        return last

    def rewind(self, writer: Writer, step: int) -> None:
        positions = self._positions()
        self._book.catch_up()
        self._go_back(writer, "rewind", step, positions, step=step)

    def take_over(self, writer: Writer, step: int) -> None:
        """A restore that goes back to this very moment, and so only stops older jobs."""
        positions = self._positions()
        self._book.catch_up()
        self._go_back(writer, "restore", None, positions, step=step, back_to=positions)

    def supersede(self, writer: Writer, cuts: Any, *, before: str | None = None, **fields: Any) -> None:
        """Hides the rows so far from `cuts[table][name][clock]` on, of all writers or those `before` one."""
        positions = self._positions()
        if before:
            earlier = [name for name in [*self._book.unread, *self._book.writers] if name < before]
            positions = {name: self._book.position(name, positions) for name in earlier}
        self._mark(writer, "supersede", positions, cuts=cuts, **fields)

    def _other_ranks_mark(self, kind: str, target: int | None) -> Note | None:
        """All ranks of a launch make the same calls, and the first to make one makes it for the run."""
        member = self._life.member
        if member is None or member.rank is None or not self._is_owner:
            return None
        member_of = Jobs.of(self._book).member_of
        for mark in self._book.of_type(kind):
            maker = member_of.get(mark["writer"])
            same_call = mark.get("turn") == self._turns[target] and target in (None, mark["step"])
            if same_call and maker and maker.job == member.job and maker != member:
                return mark
        return None

    def _go_back(
        self, writer: Writer, kind: str, target: int | None, positions: dict[str, int], /, **fields: Any
    ) -> None:
        """The book was read after `positions`, so it has any restore whose job's new rows are in them."""
        if first := self._other_ranks_mark(kind, target):
            member_of = Jobs.of(self._book).member_of
            positions = {
                name: at for name, at in positions.items() if member_of.get(name) == self._life.member
            }
            fields["repeat"] = first["order"]
        if self._is_owner:
            fields["turn"] = self._turns[target]
        self._mark(writer, kind, positions, **fields)
        self._turns[target] += 1
        self._book.catch_up()  # This mark may be the one that shows its job to be the older.

    def _mark(self, writer: Writer, kind: str, positions: dict[str, int], **fields: Any) -> None:
        if self._life.is_superseded():
            return
        # The job that this one follows may have ended the run since this one began, or be ending it now.
        ending = manifests.closing_note(self._book)
        reopens = self._is_owner and (not self._is_own(ending["writer"]) if ending else "turn" in fields)
        writer.note(kind, order=self._book.next_order(), positions=positions, reopens=reopens, **fields)
        writer.sync()
        if reopens and manifests.read(self._book.folder)["status"] != "running":
            self._life.update_manifest()

    def _is_own(self, writer: str) -> bool:
        known = self._book.writers.get(writer)
        maker = (known and known.find("writer")) or {}
        return self._life.member is not None and maker.get("job") == self._life.member.job

    def _positions(self) -> dict[str, int]:
        book = self._book.catch_up()
        names = set(book.folder.names())
        if manifests.needs_short_marks(book) and not self._in_short_form:
            if (version := manifests.read(book.folder)["format_version"]) < manifests.FORMAT_VERSION:
                self._life.update_manifest()
                version = manifests.read(book.folder)["format_version"]
            self._in_short_form = version == manifests.FORMAT_VERSION
        if (seen := book.count("writer", "restore", "rewind")) != self._writers_seen:
            jobs = Jobs.of(book)
            self._writers_seen = seen
            self._cut_off = {name for name in book.writers if jobs.cut_off(name) is not None}
        before, whole = book.next_order() - 1, dict(book.whole_since)
        positions = {AS_BEFORE: before} if self._in_short_form else dict.fromkeys(whole, WHOLE)
        for name in writers_in(name for name in names if name[:15] not in whole):
            if (position := self._flushed_position(name, names)) is not None:
                positions[name] = position
        return positions

    def _flushed_position(self, writer: str, names: set[str]) -> int | None:
        folder, known = self._book.folder, self._book.writers.get(writer)
        path = os.path.join(folder.path, writer + JOURNAL)
        segments = [segment_name(writer, table) for table in TABLES]
        try:
            size = folder.size(writer + JOURNAL)
            sync_file(path)
        except FileNotFoundError:
            sealed = any(os.path.exists(os.path.join(folder.path, name)) for name in segments)
            return WHOLE if sealed or (known and known.find("end")) else None
        except OSError as error:
            raise naming(error, path) from error
        if writer in self._cut_off or (known and known.find("end")):
            return WHOLE
        # A journal may be a copy of a part. What arrives of it later belongs to the same past. But a
        # copy's files may also have come back to a journal that still grows here.
        is_part = writer + COPIED in names and not self._is_own(writer)
        for name in names.intersection(segments):
            from rollbook.store.format.segments import survey

            is_part = is_part or survey(folder, name)[0] > size
        return WHOLE if is_part else size
