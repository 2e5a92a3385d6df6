"""Which column is the env: by the names of known envs, by the config, and by how it crosses the methods."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from functools import lru_cache
from itertools import chain
from statistics import median
from string import digits

from rollbook.labels.model import PATTERN
from rollbook.labels.paths import CUT, SEPARATORS, Doubt, RunPath, Verdict, doubts_of, grouped
from rollbook.labels.vocabulary import env_id_in, is_plain_name, known_env_in, names_algorithm, spellings
from rollbook.labels.words import Cells, algo_column, factors, name_columns, values_of

_CAMEL_CASE = re.compile(r"[A-Z][A-Za-z\d]*([a-z\d][A-Z][A-Za-z\d]*|[vV]\d+)")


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
    algos = {run.labels["algo"] for run in runs}
    for same in grouped(runs, lambda run: run.labels["env"]):
        name = same[0].labels["env"]
        at = next((at for at, mark in enumerate(name) if mark in "-_" and name[at + 1 :] in names), None)
        # An env that all of several methods have, such as inverted_pendulum beside pendulum, is whole.
        is_shared = len(algos) > 1 and {run.labels["algo"] for run in same} == algos
        if at is None or is_shared or known_env_in(name) == name:
            continue
        for run in same:
            if (whole := f"{run.labels['algo']}{name[at]}{name}") in "/".join(run.parts):
                run.labels |= {"algo": whole[: at - len(name)], "env": name[at + 1 :]}


def _nearest(run: RunPath) -> str | None:
    nearest_first = run.free[::-1]
    return next(filter(None, chain(map(env_id_in, nearest_first), map(known_env_in, nearest_first))), None)


def _cut_env(run: RunPath) -> None:
    if "env" in run.labels:
        run.cut_all(spellings(run.labels["env"]), "env")


def cut_unknown_envs(runs: Sequence[RunPath], settled: Collection[Hashable]) -> list[Doubt]:
    doubts: list[Doubt] = []
    for same in grouped(runs, lambda run: run.shape):
        if not any("env" in run.labels for run in same):
            doubts += _by_crossing(same, settled, is_all=len(same) == len(runs))
        elif not all("env" in run.labels for run in same):
            _by_place(same)
    names = sorted(
        {run.labels["env"] for run in runs if "env" in run.labels}, key=lambda name: (-len(name), name)
    )
    for run in (run for run in runs if names and "env" not in run.labels):
        run.give("env", next((name for name in names if run.cut_all(spellings(name), "env")), None))
        # A run that was moved may still have the folder that it was written to in its config.
        folders = set(re.split(r"[/\\]", str(run.config))[1:-1]).intersection(names)
        run.give("env", folders.pop() if len(folders) == 1 else None, "a path in its config")
    return doubts


def _by_place(runs: list[RunPath]) -> None:
    """Beside sac/walker-walk.csv, the env of sac/stack-blocks.csv is stack-blocks."""
    places = Counter(
        (cell.part, _bare(run.free[cell.part][: cell.start]), _bare(run.free[cell.part][cell.end :]))
        for run in runs
        for cell in run.cells
        if cell.role == "env"
    )
    if places.total() < 2:
        return
    ranked = sorted(places, key=lambda place: (-len(place[1] + place[2]), place))
    for run in runs:
        for part, before, after in ranked if "env" not in run.labels else ():
            found = _between(before, after).fullmatch(run.free[part])
            if found and _could_be_env(found[1]):
                run.give("env", found[1], "its place in the path")
                _cut_env(run)
                break


def _bare(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\0 _,.=-]+", text))


@lru_cache(maxsize=1024)
def _between(before: tuple[str, ...], after: tuple[str, ...]) -> re.Pattern[str]:
    gap = f"[{re.escape(CUT + SEPARATORS)}]"
    words = f"{gap}+".join([*map(re.escape, before), r"([^\0]+?)", *map(re.escape, after)])
    return re.compile(f"{gap}*{words}{gap}*")


def _by_crossing(runs: list[RunPath], settled: Collection[Hashable], *, is_all: bool) -> list[Doubt]:
    columns = [piece for cells in name_columns(runs) for piece in factors(cells)]
    has_algo = algo_column(columns) is not None or all("algo" in run.labels for run in runs)
    candidates = [
        cells
        for cells in reversed(columns)
        if len(cells) == len(runs) and cells[runs[0]].column not in settled
        if all(_could_be_env(name) and not re.search(r"[ _-]\d+$", name) for name in values_of(cells))
    ]
    varying = [cells for cells in candidates if len({name.rstrip(digits) for name in values_of(cells)}) > 1]
    judged = [(_verdict(cells, columns, has_algo), cells) for cells in varying]
    verdict, best = max(judged, key=lambda pair: pair[0], default=(Verdict.NO, {}))
    # In ppo/maze/seed0, nothing else is left.
    if len(candidates) == 1 and not judged and has_algo and is_all and all(run.is_repeat for run in runs):
        best = candidates[0]
        name = best[runs[0]].text
        verdict = Verdict.YES if name in runs[0].parts and not re.search(r"\d", name) else Verdict.NO
    for run, cell in best.items() if verdict >= Verdict.LIKELY else ():
        run.give("env", cell.text, "how the paths vary")
        run.cut(cell, "env")
        _cut_env(run)
    return doubts_of(verdict, "env", list(best.values()))


def _could_be_env(name: str) -> bool:
    return is_plain_name(name) and not names_algorithm(name)


def _verdict(cells: Cells, columns: list[Cells], has_algo: bool) -> Verdict:
    if all(cell.text.lower() in (run.clues.info.env or "").lower() for run, cell in cells.items()):
        return Verdict.YES  # It goes with what the files only hint at.
    envs = grouped(cells, lambda run: cells[run].text)
    # A column that only follows this one tells no methods apart.
    others = [own for own in columns if len({(cells[run].text, own[run].text) for run in own}) > len(envs)]
    methods = grouped(
        cells, lambda run: (run.labels.get("algo"), *(own[run].text for own in others if run in own))
    )
    measured = _spread(envs)
    spread, are_capitalised = measured or 0, all(map(_CAMEL_CASE.fullmatch, values_of(cells)))
    if sum(len({cells[run].text for run in same}) > 1 for same in methods) > 1:
        is_folder = all(cell.text == run.parts[cell.part] for run, cell in cells.items())
        looks_so = are_capitalised or (is_folder and (measured is None or spread > math.log10(1.5)))
        if (looks_so and has_algo) or spread > max(math.log10(2), 2 * (_spread(methods) or 0)):
            return Verdict.YES
        return Verdict.LIKELY if is_folder or are_capitalised else Verdict.MAYBE
    signs = (has_algo and len(methods) == 1) + are_capitalised + (spread > 1)
    return Verdict(min(signs, Verdict.LIKELY))


def _spread(groups: list[list[RunPath]]) -> float | None:
    """By how many powers of ten the groups' scores differ, judged by a few runs of a few groups."""
    sizes = [[run.clues.score_size for run in same[:: 1 + len(same) // 4]] for same in groups[:8]]
    usual = [median(known) for own in sizes if (known := [size for size in own if size is not None])]
    return max(usual) - min(usual) if usual else None
