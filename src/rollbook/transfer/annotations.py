"""Tag, annotate, exclude and relabel runs. A run may be live meanwhile, and its data is not touched."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from rollbook.core.configs import flatten_config
from rollbook.core.masking import mask
from rollbook.core.model import OWN_FORMAT, Correction
from rollbook.core.text import some_of
from rollbook.core.threads import in_threads
from rollbook.query import Runs, load
from rollbook.query.discovery.copies import copies_of
from rollbook.query.discovery.load import Paths
from rollbook.query.run_view import RunView
from rollbook.record import limits
from rollbook.store import annotations as remarks
from rollbook.store.annotations import CONFIG
from rollbook.store.io.destinations import place_at

_LABELS = ("algo", "env", "seed")
_NO_SETTINGS = {"run", "status", "tag", "seeds"}
_TAG_CHARACTERS = 100
_TEXT_CHARACTERS = 10_000


class _OpenRun(Protocol):
    path: os.PathLike[str]


Target = Runs | Paths | _OpenRun


def tag(runs: Target, *tags: str, remove: bool = False) -> None:
    """Adds tags to runs, or removes them. `where(tag=...)` selects by them.

    Args:
        runs: What `load` or `start` returns, or a path, which stands for every run under it.
        *tags: Each is one line with no comma.
        remove: Whether to take the tags away.

    Raises:
        ValueError: A tag is malformed or too long, there are no runs, some are other tools' logs (import them
            first), or only some seeds of a run with `seeds=` are chosen.
    """
    if not tags:
        raise ValueError("name at least one tag")
    words = [_checked(word, "a tag", _TAG_CHARACTERS) for word in tags]
    for word in words:
        if "," in word or not word.isprintable():
            raise ValueError(f"a tag is one line with no comma, and {word!r} is not")
    _remark(runs, "untag" if remove else "tag", words)


def annotate(runs: Target, text: str) -> None:
    """Adds a note to runs.

    Args:
        runs: As for `tag`.
        text: The note.

    Raises:
        ValueError: The text is empty or too long, or as for `tag`.
    """
    _remark(runs, "note", [_checked(text, "a note", _TEXT_CHARACTERS)])


def exclude(runs: Target, reason: str) -> None:
    """Keeps runs out of curves, scores, tables and figures, with a finding that gives the reason.

    Their points stay in `scalars`, `episodes`, SQL and exports.

    Args:
        runs: As for `tag`.
        reason: Why, for the report.

    Raises:
        ValueError: The reason is empty or too long, or as for `tag`.
    """
    _remark(runs, "exclude", [_checked(reason, "the reason", _TEXT_CHARACTERS)])


def include(runs: Target) -> None:
    """Undoes `exclude`.

    Args:
        runs: As for `tag`.

    Raises:
        ValueError: As for `tag`.
    """
    _remark(runs, "include", [])


def _checked(text: str, what: str, limit: int) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{what} must be text, not {text!r:.60}")
    if not text.strip():
        raise ValueError(f"{what} is empty")
    if len(text) > limit:
        raise ValueError(f"{what} has {len(text):,} characters, and the limit is {limit:,}")
    # Bytes of a command line that are not UTF-8 could be stored, but never printed or exported.
    return text.strip().encode(errors="replace").decode()


def _runs_of(target: Target) -> Runs:
    if isinstance(target, Runs):
        return target
    if isinstance(target, str | os.PathLike | Iterable):
        return load(target)
    # An open run stands for itself, and not for the others that share its folder.
    return Runs(load(target.path).members[:1])


def corrections_for(runs: Runs, wanted: Mapping[str, Any]) -> list[tuple[RunView, list[Correction]]]:
    """Returns what would change in each run. A key is a label, or else a dotted key of the config."""
    check_whole_and_own(runs)
    new = {key if key in _LABELS else CONFIG + key.removeprefix(CONFIG): v for key, v in wanted.items()}
    if reserved := wanted.keys() & _NO_SETTINGS:
        raise ValueError(
            f"{some_of(sorted(reserved))} cannot be set; a config key of that name is config.KEY"
        )
    for label in new.keys() & {"algo", "env"}:
        limits.check_name(new[label], label)
    if "seed" in new and (type(new["seed"]) is not int or not -(2**63) <= new["seed"] < 2**63):
        raise ValueError(f"a seed is a whole number of 64 bits, and not {new['seed']!r:.60}")
    planned = []
    for member in runs.members:
        info = member.source.info  # What `--pattern` adds is not on record.
        if "seed" in new and len(info.seeds) > 1:
            raise ValueError(f"{member.id} has {len(info.seeds)} seeds, which cannot be set")
        old = {"algo": info.algo, "env": info.env, "seed": info.seeds[0]}
        old |= flatten_config(mask(info.config), CONFIG)
        changes = [Correction(key, old.get(key), value) for key, value in mask(new).items()]
        planned.append((member, [one for one in changes if one.key not in old or one.old != one.new]))
    return planned


def relabel(planned: Iterable[tuple[RunView, list[Correction]]]) -> None:
    for _ in in_threads(lambda one: _write(one[0], "relabel", [], one[1]), list(planned)):
        pass


def check_whole_and_own(runs: Runs) -> None:
    """Every run is checked before any is changed."""
    if not runs:
        raise ValueError("there are no runs to change")
    if foreign := [member.id for member in runs.members if member.info.format != OWN_FORMAT]:
        raise ValueError(
            f"other tools' logs are never written to; `rollbook import` them first: {some_of(foreign)}"
        )
    if parts := [member.id for member in runs.members if member.seed_indices is not None]:
        raise ValueError(f"this applies to whole runs, and only some seeds are chosen of {some_of(parts)}")


def _remark(target: Target, kind: str, texts: list[str]) -> None:
    check_whole_and_own(runs := _runs_of(target))
    for _ in in_threads(lambda member: _write(member, kind, texts), runs.members):
        pass


def _write(member: RunView, kind: str, texts: list[str], changes: Sequence[Correction] = ()) -> None:
    remarks.add([place_at(copy.path) for copy in copies_of(member)], kind, texts, changes)
    member.source.version()  # A run in a bucket shows the remarks of its last listing.
