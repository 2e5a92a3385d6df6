"""What a run's path says beyond its algo, env and seed. Seeds of one experiment have the same leftover."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from rollbook.core.model import RunInfo
from rollbook.labels.vocabulary import spellings

_CLOCK = r"\d\d?(?:[-_:.hm]\d\d){1,2}s?(?:[._]\d{3,6})?"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# Times, and the ids that trackers and schedulers make up.
STAMP = re.compile(
    r"(?<![A-Za-z\d.])(?:"
    r"(?:offline-)?run-\d{8}_\d{6}-\w+"
    rf"|(?:20\d\d[-_.]\d\d?[-_.]\d\d?|\d\d[-_.]\d\d[-_.]20\d\d|20\d{{6}}|{_MONTH}[-_]?\d\d)"
    rf"(?:[-_T ]{{1,2}}(?:{_CLOCK}|\d{{6}}|\d{{4}}))?"
    r"|\d\d-\d\d-\d\d(?:[-_]\d\d)*|\d{4,6}[-_]\d{6}|\d{3,}(?!000)\d{3}(?:\.\d+)?|1\d{9}"
    r"|[\da-f]{5}_\d{5}(?:_\d+)?|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=[a-f]*\d)(?=\d*[a-f])[\da-f]{7,}"
    r")(?![A-Za-z\d])"
)
_SEED = re.compile(r"(?<![a-z])(?:seed[ _=-]?|(?<=_)s)\d+(?:_\d$)?", re.IGNORECASE)
_INTEGER = re.compile(r"(?<![\d.])(?<!\de-)\d+(?!\.?\d|e-?\d)")
# A number stays with the word before it, as in lr_3e-4.
_WORD = re.compile(r"[^_\s-]+(?:(?:[_-]|(?<=\de)-)\d[^_\s-]*)*")
_Name = tuple[str | None, tuple[str, ...]]
_SEPARATORS = " _-,.="


def leftover(info: RunInfo, parts: Sequence[str]) -> tuple[str, ...]:
    """The parts of a path without the run's labels, times and made-up ids. Empty ones are dropped."""
    pieces = [_without(part, info.algo, info.env) for whole in parts for part in whole.split(",")]
    bare = [_SEED.sub("", piece) for piece in pieces]
    if bare == pieces and info.seeds[0] is not None:
        bare = list(without_number(bare, info.seeds[0])[0])
    return tuple(filter(None, map(_tidy, bare)))


def without_number(
    parts: Sequence[str], number: int | None = None
) -> tuple[tuple[str, ...], int | None, str]:
    """The parts without their last whole number (or last `number`), that number, and the text before it."""
    for index, part in reversed(list(enumerate(parts))):
        for found in reversed(list(_INTEGER.finditer(part))):
            if number in (None, int(found[0])):
                rest = [*parts[:index], part[: found.start()] + part[found.end() :], *parts[index + 1 :]]
                return tuple(filter(None, map(_tidy, rest))), int(found[0]), _tidy(part[: found.start()])
    return tuple(parts), None, ""


def short_names(names: set[_Name], *, whole: bool) -> dict[_Name, str]:
    """A label for each leftover, beside the variant that its format states. Different ones stay different.

    Paths repeat themselves, so a word is given once. Unless `whole`, words that all have are left out too.
    """
    words = {name: [word for part in name[1] for word in _WORD.findall(part)] for name in names}
    shared = set() if whole else set.intersection(*map(set, words.values()))
    short = {
        name: "_".join(word for word in dict.fromkeys(own) if word not in shared and word != name[0])
        for name, own in words.items()
    }
    is_clear = len({(name[0], text) for name, text in short.items()}) == len(names)
    return {
        name: short[name]
        if is_clear and not (whole and len(set(words[name])) == len(words[name]))
        else "/".join(name[1])
        for name in names
    }


@lru_cache(maxsize=4096)
def _without(part: str, algo: str | None, env: str | None) -> str:
    for label in sorted(filter(None, (algo, env)), key=len, reverse=True):
        part = spellings(label).sub("_", part)
    return STAMP.sub("", part)


def _tidy(part: str) -> str:
    return re.sub(r"([_-])[_-]+", r"\1", part).strip(_SEPARATORS)
