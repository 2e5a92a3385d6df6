"""A run counts once, however often it is named or was copied."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any, cast

from rollbook.core.findings import Finding, finding
from rollbook.core.model import OWN_FORMAT, RunInfo, Source
from rollbook.core.prefixes import shared_start
from rollbook.query.run_view import RunView
from rollbook.query.wrapped_source import WrappedSource
from rollbook.store.annotations import standing


class _WithCopies(WrappedSource):
    """The copy that is read, with the tags, notes and exclusions of all."""

    def __init__(self, inner: Source, copies: list[Any]) -> None:
        super().__init__(inner)
        self.copies = copies

    @property
    def info(self) -> RunInfo:
        marks = standing([copy.remarks for copy in self.copies], self.inner.problems)
        return marks.applied_to(self.inner.info)

    def fingerprint(self) -> str | None:
        """Another copy may hold a correction of the config, whose keys an expression may use."""
        inner = self.inner.fingerprint()
        return inner and f"{inner} {self.info.corrections!r}"

    def version(self) -> object:
        return tuple(copy.version() for copy in self.copies)


def copies_of(run: RunView) -> list[Source]:
    """Returns each copy of the run that was found, the one that is read included."""
    return getattr(run.source, "copies", [run.source])


def _furthest(copies: list[tuple[str, RunView]], noted: list[Finding]) -> tuple[str, RunView]:
    """Of equals the original, or else the first that was found."""
    if len(copies) == 1:
        return copies[0]
    root, used = max(copies, key=lambda pair: pair[1].source.copy_rank())
    for path in dict.fromkeys(member.info.path for _, member in copies):
        if path != used.info.path:
            message = f"{path} is a copy of {used.info.path} and is left out; `rollbook sync` joins copies"
            noted.append(finding("copy", message, [used.id]))
    if used.info.format == OWN_FORMAT:
        sources = {source.path: source for _, member in copies for source in copies_of(member)}
        used.source = cast(Source, _WithCopies(used.source, list(sources.values())))
    return root, used


def distinct(found: list[tuple[str, RunView]], noted: list[Finding]) -> list[RunView]:
    """`found` pairs each run with the path under which it was found. No two of the result share an id."""
    copies = defaultdict(list)
    for root, member in found:
        copies[member.source.identity()].append((root, member))
    kept = {identity: _furthest(own, noted) for identity, own in copies.items()}

    uses = Counter(member.id for _, member in kept.values())
    roots = sorted({root for root, _ in kept.values()})
    common = shared_start(roots or [""]).rpartition("/")[0]
    taken: Counter[str] = Counter()
    for root, member in kept.values():
        if uses[member.id] > 1 and len(roots) > 1:
            prefix = root.removeprefix(common).strip("/")
            member.id = prefix if member.info.path == root else f"{prefix}/{member.id}"
        taken[member.id] += 1
        if taken[member.id] > 1:
            member.id += f" ({taken[member.id]})"
    return [member for _, member in kept.values()]
