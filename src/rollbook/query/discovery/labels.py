"""The labels that runs do not record: from the pattern, from their paths, and from the runs beside them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from rollbook.query.discovery.env_names import with_one_spelling
from rollbook.query.run_view import RunView

RECORDED = "recorded with the run"


def fill_labels(found: list[tuple[str, RunView]], pattern: str | None) -> list[RunView]:
    """`found` pairs each run with the path under which it was found.

    A SummaryWriter's folder is named by its user, so it is read as another tool's is. So is a run
    that a drop-in for a tracker has recorded.
    """
    inferred: dict[str, list[RunView]] = defaultdict(list)
    for root, member in found:
        # Only rollbook's own runs say whether they share their folder.
        shares_folder = getattr(member.source, "shares_folder", None)
        tracker = getattr(member.source, "tracker", None)
        if shares_folder or tracker or (shares_folder is not None and pattern is not None):
            _label_stored(member, root, pattern, bool(shares_folder), tracker)
        if tracker or shares_folder is not False:
            inferred[root].append(member)
    if not inferred:  # Stores alone need none of the readers, which keeps `rollbook ls` quick.
        return [member for _, member in found]
    from rollbook.query.discovery.evidence import keep_apart
    from rollbook.readers.from_paths import completed

    for members in inferred.values():
        infos = [replace(member.info, id=member.source.info.id) for member in members]
        for member, before, info in zip(members, infos, completed(infos), strict=True):
            if info is not before:
                member.labels |= {name: getattr(info, name) for name in ("algo", "env", "seeds", "origins")}
    roots = [root for root, _ in found]
    joined, _ = with_one_spelling([member for _, member in found], sources=roots)
    is_inferred = {id(member) for members in inferred.values() for member in members}
    runs: dict[bool, list[tuple[str, RunView]]] = defaultdict(list)
    for (root, member), view in zip(found, joined, strict=True):
        runs[id(member) in is_inferred].append((root, view))
    keep_apart(runs[True], recorded=runs[False])
    return joined


def _label_stored(
    member: RunView, root: str, pattern: str | None, shares_folder: bool, tracker: dict[str, str] | None
) -> None:
    from rollbook.labels.patterns import Pattern
    from rollbook.readers.facts import Facts
    from rollbook.readers.formats.trackers import named
    from rollbook.readers.ranking import ranked_facts
    from rollbook.readers.search import Search

    info, place = member.source.info, Path(member.source.path)
    search = Search(Path(root), False, None if pattern is None else Pattern(pattern), None)
    facts = Facts(info.algo, info.env, info.seeds[0], info.config, origin=RECORDED)
    facts |= search.match_folder(place) or Facts()
    if tracker:
        # As for the tracker's own files: its names count, and not the folder, which was named after them.
        names = [named(tracker.get(key, "")) for key in ("name", "group")]
        facts = ranked_facts(place.with_name("run"), search, info.config, stated=[facts, *names])
    elif shares_folder:
        facts = ranked_facts(place, search, info.config, stated=[facts])
    member.labels = {"algo": facts.algo, "env": facts.env, "origins": facts.all_origins()}
    if info.seeds == (None,):
        member.labels["seeds"] = (facts.seed,)
    # A run's own config may still grow, so it is not held here without need.
    if facts.config != info.config:
        member.labels["config"] = facts.config
