"""Labels that no single path gives away, but the paths of a folder's runs together do."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace

from rollbook.core.model import RunInfo
from rollbook.labels.vocabulary import seed_in
from rollbook.readers.facts import as_seed
from rollbook.readers.words import LEFTOVER, PATH

BESIDE = "its place in the path, as for the runs beside it"
_NUMBERED = re.compile(r"(.+?)(?:[_-](?:run|trial|rep)?[_-]?)(\d{1,4})")
# Where a label stands in a run's id: the part's index, and the text before and after the label.
_Place = tuple[int, str, str]


def completed(infos: list[RunInfo]) -> list[RunInfo]:
    infos = _without_run_numbers(_without_stray_guesses(infos))
    for role in ("env", "algo", "seed"):
        infos = _by_place(infos, role)
    return infos


def are_run_numbers(numbers: set[int]) -> bool:
    """Whether they look like 0, 1, 2 or 0, 42, 123, and not like the values of a setting: 64, 128."""
    counted = min(numbers) <= 1 and max(numbers) - min(numbers) < 1.5 * len(numbers)
    return len(numbers) > 1 and (counted or 42 in numbers)


def _without_stray_guesses(infos: list[RunInfo]) -> list[RunInfo]:
    """A leftover name is no algo if it is a folder of all runs, and some have a name of their own."""
    guesses = {info.algo for info in infos if _is_guess(info)}
    shared = set.intersection(*(set(info.id.split("/")) for info in infos))
    if len(guesses) < 2 or not any(guess and guess in part for guess in guesses for part in shared):
        return infos
    return [replace(info, algo=None) if _is_guess(info) else info for info in infos]


def _without_run_numbers(infos: list[RunInfo]) -> list[RunInfo]:
    """ppo_0, ppo_1 and ppo_2 are runs of one method. ppo_64 and ppo_128 are two methods."""
    split = [
        _NUMBERED.fullmatch(info.algo or "")
        if info.seeds == (None,) and info.origins.get("algo") in (PATH, LEFTOVER)
        else None
        for info in infos
    ]
    numbers: dict[str, set[int]] = defaultdict(set)
    for found in filter(None, split):
        numbers[found[1]].add(int(found[2]))
    counted = {name for name, seen in numbers.items() if are_run_numbers(seen)}
    return [
        replace(info, algo=found[1]) if found and found[1] in counted else info
        for info, found in zip(infos, split, strict=True)
    ]


def _by_place(infos: list[RunInfo], role: str) -> list[RunInfo]:
    """Beside ppo/maze/seed0, the first folder of ours/maze/seed0 is an algorithm too."""
    places: dict[int, set[_Place | None]] = defaultdict(set)
    for info in infos:
        if _label(info, role) is not None:
            places[info.id.count("/")].add(_place_of(info, role))

    def filled(info: RunInfo) -> RunInfo:
        place, *others = places.get(info.id.count("/"), [None])
        if _label(info, role) is not None or place is None or others:
            return info
        index, before, after = place
        found = re.fullmatch(f"{_form(before)}(.+?){_form(after)}", info.id.split("/")[index])
        if not found or found[1] == info.env or (found[1] == info.algo and not _is_guess(info)):
            return info
        origins = info.origins | {role: BESIDE}
        if role == "seed":
            return (
                info
                if as_seed(found[1]) is None
                else replace(info, seeds=(as_seed(found[1]),), origins=origins)
            )
        if seed_in(found[1]) is not None or found[1].isdecimal():
            return info
        if role == "algo":
            return replace(info, algo=found[1], origins=origins)
        algo = info.algo
        if algo and info.origins.get("algo") in (PATH, LEFTOVER):
            algo = algo.partition(found[1])[0].strip("_- ") or None
        return replace(info, env=found[1], algo=algo, origins=origins)

    return list(map(filled, infos))


def _place_of(info: RunInfo, role: str) -> _Place | None:
    parts, name = info.id.split("/"), _label(info, role) or ""
    # The last part tells the runs apart, so it is never shared as a method's name is.
    whole = parts[:-1] if role == "algo" else parts
    if name in whole:
        return whole.index(name), "", ""
    for index, part in enumerate(parts if role == "env" else ()):
        before, found, after = part.partition(name)
        if found:
            return index, _around(before, info.algo), _around(after, info.algo)
    return None


def _around(text: str, algo: str | None) -> str:
    return re.sub(r"\d+", "0", text.replace(algo, "\0") if algo else text)


def _form(text: str) -> str:
    """In the text around an env, any number matches any other, and any word stands for the algo."""
    return re.escape(text).replace("0", r"\d+").replace("\0", "[A-Za-z0-9]+")


def _is_guess(info: RunInfo) -> bool:
    return info.origins.get("algo") == LEFTOVER


def _label(info: RunInfo, role: str) -> str | None:
    value = info.seeds[0] if role == "seed" else getattr(info, role)
    return None if value is None else str(value)
