"""Labels for rollbook's own runs that were recorded without them."""

from __future__ import annotations

from pathlib import PurePath

from rollbook.query.member import Member
from rollbook.store.source import StoredRun


def fill_labels(member: Member, root: str, pattern: str | None) -> None:
    """From `pattern`. A SummaryWriter's folder is named by its user, so it is read as another tool's is."""
    if not isinstance(member.source, StoredRun):
        return
    recorded = member.source.summary
    if pattern is None and not recorded.get("shares_folder"):
        return
    from rollbook.readers.labels import Labels, from_config, from_layout, from_words
    from rollbook.readers.patterns import Pattern

    path = PurePath(member.source.folder.path).parts
    top = min(len(PurePath(root).parts), len(path) - 1)
    parts, above = path[top:], path[:top]
    config = recorded["added_config"] | recorded["config"]
    found = (Pattern(pattern).match(parts, above) if pattern else None) or Labels()
    if recorded.get("shares_folder"):
        found = found | from_layout(path) | from_config(config) | from_words(parts, above)

    member.labels = {name: getattr(found, name) for name in ("algo", "env") if recorded[name] is None}
    if recorded["seed"] is None and recorded["seeds"] is None:
        member.labels["seeds"] = (found.seed,)
    if found.config:
        member.labels["config"] = found.config | config
