"""Labels that no single path gives away, but the paths of a folder's runs together do."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace

from rollbook.model import RunInfo
from rollbook.readers.labels import Labels

_NUMBERED = re.compile(r"(.+)[_-](\d{1,3})")


def completed(infos: list[RunInfo]) -> list[RunInfo]:
    infos = _without_run_numbers(infos)
    for role in ("algo", "env", "seed"):
        infos = _by_place(infos, role)
    return infos


def _without_run_numbers(infos: list[RunInfo]) -> list[RunInfo]:
    """ppo_0, ppo_1 and ppo_2 are runs of one method. ppo_64 and ppo_128 are two methods."""
    split = [_NUMBERED.fullmatch(info.algo or "") if info.seeds == (None,) else None for info in infos]
    numbers: dict[str, set[int]] = defaultdict(set)
    for found in filter(None, split):
        numbers[found[1]].add(int(found[2]))
    counted = {
        name for name, seen in numbers.items() if min(seen) <= 1 < len(seen) == max(seen) - min(seen) + 1
    }
    return [
        replace(info, algo=found[1]) if found and found[1] in counted else info
        for info, found in zip(infos, split, strict=True)
    ]


def _by_place(infos: list[RunInfo], role: str) -> list[RunInfo]:
    """Beside ppo/maze/seed0, the first folder of ours/maze/seed0 is an algorithm too."""
    places: dict[int, set[int | None]] = defaultdict(set)
    for info in infos:
        parts, name = info.id.split("/"), _label(info, role)
        # The last part tells the runs apart, so it is never shared as a method's name is.
        named = parts if role == "seed" else parts[:-1]
        if name is not None:
            places[len(parts)].add(named.index(name) if name in named else None)

    def filled(info: RunInfo) -> RunInfo:
        parts = info.id.split("/")
        place, *others = places.get(len(parts), [None])
        if _label(info, role) is not None or place is None or others or parts[place] in (info.algo, info.env):
            return info
        if role == "seed":
            return replace(info, seeds=(Labels.of({"seed": parts[place]}).seed,))
        return replace(info, algo=parts[place]) if role == "algo" else replace(info, env=parts[place])

    return list(map(filled, infos))


def _label(info: RunInfo, role: str) -> str | None:
    value = info.seeds[0] if role == "seed" else getattr(info, role)
    return None if value is None else str(value)
