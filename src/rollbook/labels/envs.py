"""Which column is the env: by the names of known envs, by the config, and by how it crosses the methods."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import lru_cache
from statistics import median

from rollbook.core.text import some_of
from rollbook.labels.model import PATTERN
from rollbook.labels.paths import CUT, SEPARATORS, Doubt, RunPath, grouped
from rollbook.labels.scales import ScoreSizes
from rollbook.labels.vocabulary import env_id_in, is_plain_name, known_env_in, names_algorithm, spellings
from rollbook.labels.words import Cells, algo_column, factors, name_columns, values_of

_CAMEL_CASE = re.compile(r"[A-Z][A-Za-z\d]*([a-z\d][A-Z][A-Za-z\d]*|[vV]\d+)")
_ALIKE = math.log10(1.5)
_SAMPLED_RUNS, _SAMPLED_ENVS = 3, 8


def cut_known_envs(runs: Sequence[RunPath]) -> None:
    """Those that the files state, those that are well known, and ids such as Maze-v0."""
    _mend_pattern([run for run in runs if run.origins.get("algo") == run.origins.get("env") == PATTERN])
    found = {run: _nearest(run) for run in runs if "env" not in run.labels}
    names = set(filter(None, found.values()))
    for run in runs:
        name = found.get(run)
        # Beside Hopper-v4, the env of Ours-Hopper-v4 is no other.
        endings = [name[at + 1 :] for at, mark in enumerate(name) if mark in "-_"] if name else []
        run.give("env", next((end for end in endings if end in names and "-v" in end), name))
        _cut_env(run)


def _mend_pattern(runs: list[RunPath]) -> None:
    """{algo}_{env} cuts ppo_safe_Dock too early, which shows where other runs have the env Dock."""
    names = {run.labels["env"] for run in runs}
    for same in grouped(runs, lambda run: run.labels["env"]):
        name = same[0].labels["env"]
        at = next((at for at, mark in enumerate(name) if mark in "-_" and name[at + 1 :] in names), None)
        # An env that all of several methods have, such as inverted_pendulum beside pendulum, is whole.
        if at is None or 1 < len({run.labels["algo"] for run in same}) == len(
            {run.labels["algo"] for run in runs}
        ):
            continue
        for run in same if known_env_in(name) != name else ():
            if (whole := f"{run.labels['algo']}{name[at]}{name}") in "/".join(run.parts):
                run.labels |= {"algo": whole[: at - len(name)], "env": name[at + 1 :]}


def _nearest(run: RunPath) -> str | None:
    found = (
        name for find in (env_id_in, known_env_in) for text in reversed(run.free) if (name := find(text))
    )
    return next(found, None)


def _cut_env(run: RunPath) -> None:
    if "env" in run.labels:
        run.cut_all(spellings(run.labels["env"]), "env")


def cut_unknown_envs(
    runs: Sequence[RunPath], sizes: ScoreSizes, settled: Collection[Hashable]
) -> list[Doubt]:
    doubts: list[Doubt] = []
    for same in grouped(runs, lambda run: run.shape):
        if all("env" in run.labels for run in same):
            continue
        if any("env" in run.labels for run in same):
            _by_place(same)
        else:
            doubts += _by_crossing(same, sizes, settled)
    lacking = [run for run in runs if "env" not in run.labels]
    names = {run.labels["env"] for run in runs if "env" in run.labels} if lacking else set()
    for name in sorted(names, key=lambda name: (-len(name), name)):
        for run in lacking:
            if "env" not in run.labels and any(run.matches(spellings(name))):
                run.give("env", name)
                _cut_env(run)
    return doubts


def _by_place(runs: list[RunPath]) -> None:
    """Beside sac/walker-walk.csv, the env of sac/stack-blocks.csv is stack-blocks."""
    places = Counter(
        (cell.part, _bare(run.free[cell.part][: cell.start]), _bare(run.free[cell.part][cell.end :]))
        for run in runs
        for cell in run.cells
        if cell.role == "env"
    )
    ranked = sorted(
        places if places.total() > 1 else (), key=lambda place: (-len(place[1] + place[2]), place)
    )
    for run in runs:
        for part, before, after in ranked if "env" not in run.labels else ():
            found = _between(before, after).fullmatch(run.free[part])
            if found and is_plain_name(found[1]) and not names_algorithm(found[1]):
                run.give("env", found[1], "its place in the path")
                _cut_env(run)
                break


def _bare(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\0 _,.=-]+", text))


@lru_cache(maxsize=1024)
def _between(before: tuple[str, ...], after: tuple[str, ...]) -> re.Pattern[str]:
    gap = f"[{re.escape(CUT + SEPARATORS)}]"
    return re.compile(
        f"{gap}*"
        + f"{gap}+".join([*map(re.escape, before), r"([^\0]+?)", *map(re.escape, after)])
        + f"{gap}*"
    )


def _by_crossing(runs: list[RunPath], sizes: ScoreSizes, settled: Collection[Hashable]) -> Iterator[Doubt]:
    columns = [piece for cells in name_columns(runs) for piece in factors(cells)]
    algos = algo_column(columns)
    has_algo = algos is not None or all("algo" in run.labels for run in runs)
    candidates = [
        cells
        for cells in reversed(columns)
        if len(cells) == len(runs) and next(iter(cells.values())).column not in settled
        if all(
            is_plain_name(name) and not names_algorithm(name) and not re.search(r"[ _-]\d+$", name)
            for name in values_of(cells)
        )
    ]
    judged = [
        (_evidence(cells, columns, has_algo, sizes), cells)
        for cells in candidates
        if len(values_of(cells)) > 1
    ]
    weight, best = max(judged, key=lambda pair: pair[0], default=(0, {}))
    if not judged and has_algo and len(candidates) == 1 and all("seed" in run.labels for run in runs):
        # As in ppo/maze/seed0, where nothing else is left.
        name = values_of(candidates[0])[0]
        weight, best = (3, candidates[0]) if name in runs[0].parts and not re.search(r"\d", name) else (0, {})
    if weight in (1, 2):
        names = some_of(values_of(best), 3)
        reason = f"{names} are taken for envs" if weight == 2 else f"{names} may be envs"
        yield Doubt(reason, next(iter(best.values())).column, "setting" if weight == 2 else "env")
    for run, cell in best.items() if weight > 1 else ():
        run.give("env", cell.text, "how the paths vary" + (", as a guess" if weight == 2 else ""))
        run.cut(cell, "env")
        _cut_env(run)


def _evidence(cells: Cells, columns: list[Cells], has_algo: bool, sizes: ScoreSizes) -> int:
    """3 if the column is the env, 2 if it is likelier than not, 1 if it may be, and else 0."""
    names = values_of(cells)
    if all(cell.text.lower() in (run.clues.info.env or "").lower() for run, cell in cells.items()):
        return 3  # It goes with what the files only hint at.
    others = [other for other in columns if other is not cells]

    def method(run: RunPath) -> Hashable:
        return run.labels.get("algo"), *(other[run].text for other in others if run in other)

    others = [
        other
        for other in others
        if len({(cells[run].text, cell.text) for run, cell in other.items()}) > len(names)
    ]
    methods = grouped(cells, method)
    crosses = sum(len({cells[run].text for run in same}) > 1 for same in methods) > 1
    measured = _spread(grouped(cells, lambda run: cells[run].text), sizes)
    spread = measured or 0
    are_capitalised = all(map(_CAMEL_CASE.fullmatch, names))
    if crosses:
        if (are_capitalised and has_algo) or spread > max(math.log10(2), 2 * (_spread(methods, sizes) or 0)):
            return 3
        is_whole = all(cell.text == run.parts[cell.part] for run, cell in cells.items())
        if is_whole and has_algo and (measured is None or spread > _ALIKE):
            return 3
        return 2 if is_whole or are_capitalised else 1
    if has_algo and len(methods) == 1:
        return 2 if are_capitalised or spread > 1 else 1
    return 1 if spread > 1 or are_capitalised else 0


def _spread(groups: list[list[RunPath]], sizes: ScoreSizes) -> float | None:
    """By how many powers of ten the groups' scores differ."""
    sampled = [
        [sizes.size(run.clues) for run in same[:: -(-len(same) // _SAMPLED_RUNS)]]
        for same in groups[:_SAMPLED_ENVS]
    ]
    usual = [median(known) for own in sampled if (known := [size for size in own if size is not None])]
    return max(usual) - min(usual) if usual else None
