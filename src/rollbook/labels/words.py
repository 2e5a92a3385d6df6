"""The names that are left in the paths, as columns. A column of ALGO_ENV is split where its halves cross."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile

from rollbook.labels.model import PATH
from rollbook.labels.paths import Cell, RunPath, grouped
from rollbook.labels.vocabulary import NOISE, SB3_EVENTS, is_plain_name, names_algorithm

Cells = dict[RunPath, Cell]
_NAMES = re.compile(
    rf"(?:({NOISE}|rewards?|returns?|scores?)[ _.-]+(?=[a-z]))?([^\0 _,.=-][^\0,]*?)"
    rf"(?:[ _.-]+({NOISE}))?[ _.=-]*(?=[\0,]|$)",
    re.IGNORECASE,
)
# A number stays with the word before it, as in lr_3e-4.
_JOINT = re.compile(r"[ _-]+(?![\d _-])")


@lru_cache(maxsize=4096)
def _spans(text: str) -> list[tuple[int, int]]:
    """Where a part has names. A word such as "logs" at either end of one is a name of its own."""
    return [span for found in _NAMES.finditer(text) for span in map(found.span, (1, 2, 3)) if span[0] >= 0]


def name_columns(runs: Sequence[RunPath]) -> list[Cells]:
    """From the outermost to the nearest."""
    columns: dict[Hashable, Cells] = defaultdict(dict)
    for run in runs:
        for part, text in enumerate(run.free):
            counts = Counter[bool]()
            for start, end in _spans(text):
                counts[is_plain := is_plain_name(text[start:end])] += 1
                column = run.shape, part, is_plain, counts[is_plain]
                columns[column][run] = Cell(part, start, end, text[start:end], column)
    return sorted(columns.values(), key=lambda cells: next(iter(cells.values()))[:2])


def values_of(cells: Cells) -> list[str]:
    return list(dict.fromkeys(cell.text for cell in cells.values()))


def factors(cells: Cells) -> Iterator[Cells]:
    """The column itself, or its pieces if its names are each first piece joined to each second one."""
    joints = _crossing_joints(values_of(cells))
    if not joints:
        yield cells
        return
    first, second = {}, {}
    for run, cell in cells.items():
        left, right = joints.get(cell.text, (len(cell.text), None))
        first[run] = cell._replace(end=cell.start + left, text=cell.text[:left], column=(cell.column, 0))
        if right is not None:
            second[run] = cell._replace(
                start=cell.start + right, text=cell.text[right:], column=(cell.column, 1)
            )
    yield from factors(first)
    yield from factors(second)


def _crossing_joints(names: Collection[str]) -> dict[str, tuple[int, int]]:
    """In cpo_Dock, cpo_Lift, trpo_safe_Dock and trpo_safe_Lift, both halves recur only at the last joint."""
    spans = {name: [found.span() for found in _JOINT.finditer(name)] for name in names}
    heads = Counter(name[:left] for name in names for left, _ in spans[name])
    tails = Counter(name[right:] for name in names for _, right in spans[name])
    joints = {}
    for name in names:
        shared = [(left, right) for left, right in spans[name] if tails[name[right:]] > 1]
        crossing = [(left, right) for left, right in shared if heads[name[:left]] > 1]
        if crossing:
            joints[name] = crossing[0]
    firsts = {name[:left] for name, (left, _) in joints.items()}
    seconds = {name[right:] for name, (_, right) in joints.items()}
    if (
        min(len(firsts), len(seconds)) < 2
        or len(joints) < len(firsts) + len(seconds)
        or 3 * len(joints) < 2 * len(names)
    ):
        return {}
    # A method that ran on one env only, or an env with one method, is split like the others.
    for name in set(names) - joints.keys():
        known = [(left, right) for left, right in spans[name] if name[right:] in seconds]
        known = known or [(left, right) for left, right in reversed(spans[name]) if name[:left] in firsts]
        if known:
            joints[name] = known[0]
    return joints


def algo_column(columns: Sequence[Cells]) -> Cells | None:
    """The nearest of those that most often name a well-known algorithm."""
    known = [
        (sum(names_algorithm(cell.text) for cell in cells.values()), cells) for cells in reversed(columns)
    ]
    count, best = max(known, key=lambda pair: pair[0], default=(0, None))
    return best if count else None


def cut_algos(runs: Sequence[RunPath]) -> None:
    """Gives each run its algo. All other names become settings."""
    for same in grouped(runs, lambda run: run.shape):
        columns = name_columns(same)
        # In ppo_wide/PPO_1, the user's own name says more than the class's.
        own = [
            cells
            for cells in columns
            if not all(SB3_EVENTS.fullmatch(run.parts[cell.part]) for run, cell in cells.items())
        ]
        known = algo_column(own) or algo_column(columns) or {}
        unknown = _unknown_method(columns, len(same))
        for run in same:
            cells = [column[run] for column in columns if run in column]
            # Beside ppo/maze, the first folder of ours/maze is an algo too.
            choices = [known.get(run), *reversed(cells)]
            algo = next((cell for cell in choices if cell and names_algorithm(cell.text)), known.get(run))
            if algo is None and (run.texts("env") or "seed" in run.labels):
                algo = unknown.get(run)
            name = algo.text if algo and "algo" not in run.labels else None
            run.give("algo", name, PATH if names_algorithm(name or "") else "its place in the path")
            for cell in cells:
                other = "skip" if cell.part in run.named_parts else "setting"
                # A name that only repeats the algo says nothing more.
                run.cut(cell, "algo" if name and cell.text.lower() == name.lower() else other)
        for column in columns:
            pieces = list(factors(column))
            for run, cell in (pair for piece in pieces[len(pieces) == 1 :] for pair in piece.items()):
                run.inner_cells.append(cell)


def _unknown_method(columns: Sequence[Cells], count: int) -> Cells:
    """The nearest column that all runs have and that varies within an env, or else the nearest constant."""
    named = [cells for cells in reversed(columns) if any(map(is_plain_name, values_of(cells)))]
    for cells in named:
        pairs = {(run.labels.get("env"), cell.text) for run, cell in cells.items()}
        if len(cells) == count and len(pairs) > len(dict(pairs)):
            return cells
    whole = takewhile(lambda cells: len(cells) == count, named)
    return next((cells for cells in whole if len(values_of(cells)) == 1), {})
