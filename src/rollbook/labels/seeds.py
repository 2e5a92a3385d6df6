"""Which column of numbers is the seed: the one whose values repeat while nothing else differs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rollbook.labels.model import NUMBERED, PATH
from rollbook.labels.paths import CUT, Cell, Doubt, RunPath, Verdict, doubts_of, grouped
from rollbook.labels.vocabulary import SB3_EVENTS, names_algorithm

_NUMBER = re.compile(
    r"(?<![A-Za-z\d])(?<!\d\.)(?<!\de-)(?:([A-Za-z]+)([ _=-]?))?(\d{1,18})(?![A-Za-z\d]|\.\d)"
)
# What the word before a number makes of it. People number their attempts too, whatever they changed.
_MARKED, _REPEAT, _PLAIN, _ATTEMPT = range(4)
_KINDS = {
    **dict.fromkeys(["s", "sd"], _MARKED),
    **dict.fromkeys(["run", "trial", "try", "rep", "repeat", "repetition", "replicate", "log"], _REPEAT),
    **dict.fromkeys(["exp", "experiment", "version", "v", "test", "attempt", "stage", "phase"], _ATTEMPT),
}
_USUAL_SEEDS = {42, 123, 1234, 12345}


class Number(NamedTuple):
    run: RunPath
    cell: Cell
    value: int
    word: str
    kind: int
    folder: str  # The part of the path that holds it.


# The runs that differ in nothing but one number.
Group = list[Number]


def cut_numbers(runs: Sequence[RunPath], settled: Collection[Hashable]) -> list[Doubt]:
    """Cuts out seeds, ids and attempts, except in `settled` columns. Other numbers stay in their names."""
    numbers = {run: list(_numbers(run)) for run in runs}
    columns = grouped((one for own in numbers.values() for one in own), lambda one: one.cell.column)
    varying = {column[0].cell.column for column in columns if len(_values(column)) > 1}
    unsettled = [column for column in columns if column[0].cell.column not in settled]
    for one in (one for column in filter(_are_ids, unsettled) for one in column):
        if "seed" in one.run.labels or sum(own.cell.column in varying for own in numbers[one.run]) > 1:
            one.run.cut(one.cell, "skip")
    # A number that is marked as a seed is judged first, and then the one that stands last.
    unsettled.sort(
        key=lambda own: (own[0].cell.column not in varying, min(own[0].kind, _PLAIN), -own[0].cell.part)
    )
    doubts = [doubt for column in unsettled for doubt in _judge(column, numbers)]
    for run, cell, value, _, kind, folder in (one for column in columns for one in column):
        if kind == _ATTEMPT and _is_sb3_attempt(run, folder) and run.is_free(cell):
            # It is named the same whether or not there are others yet, so a live folder keeps its labels.
            run.cut(cell, "skip" if "seed" in run.labels else "setting")
            run.attempt = "" if value == 1 or "seed" in run.labels else f"#{value}"
        elif cell.column in varying and run.is_free(cell):
            run.inner_cells.append(cell)
    return doubts


def _numbers(run: RunPath) -> Iterator[Number]:
    for part, text in enumerate(run.free):
        counts = Counter[int]()
        for found in reversed(list(_NUMBER.finditer(text))):
            word, gap, digits = found.groups("")
            kind = _KINDS.get(word.lower(), _PLAIN)
            if kind == _PLAIN and word and not gap and (not word.islower() or names_algorithm(found[0])):
                continue  # It is part of a name, such as TD3 or PointGoal1.
            start = found.start(3) if kind == _PLAIN and gap else found.start()
            kind = _ATTEMPT if kind == _PLAIN and _is_sb3_attempt(run, run.parts[part]) else kind
            counts[kind] += 1
            column = run.shape, part, kind, counts[kind]
            cell = Cell(part, start, found.end(), found[0], column, is_number=True)
            yield Number(run, cell, int(digits), word, kind, run.parts[part])


def _is_sb3_attempt(run: RunPath, folder: str) -> bool:
    """Stable-Baselines3 numbers every training in a folder, on whichever env and with whichever settings."""
    has_events = run.clues.info.format in ("tensorboard", "sb3", "rollbook")
    return bool(has_events and folder == run.parts[-1] and SB3_EVENTS.fullmatch(folder))


def _values(*groups: Group) -> set[int]:
    return {one.value for group in groups for one in group}


def _is_round(value: int) -> bool:
    return value % 50 == 0 or value % 64 == 0 or value & (value - 1) == 0


def _are_counted(values: set[int]) -> bool:
    return min(values) <= 1 < len(values) and max(values) - min(values) < 1.3 * len(values)


def _are_ids(column: list[Number]) -> bool:
    """A time of day, or a job's number, is long, is not round, and differs for most runs."""
    texts = [one.folder[one.cell.start : one.cell.end] for one in column]
    are_long = all(text.isdecimal() and len(text) > 3 for text in texts)
    differ = 2 * len(set(texts)) > len(texts) > 1 or any(text[0] == "0" for text in texts)
    return are_long and differ and not all(map(_is_round, _values(column)))


def _judge(column: list[Number], numbers: dict[RunPath, list[Number]]) -> Iterator[Doubt]:
    column = [one for one in column if one.run.is_free(one.cell) and not one.run.is_repeat]
    # As in run_1/ppo_1.csv, a path may give its number twice.
    same = [{own.cell.column for own in numbers[one.run] if own.value == one.value} for one in column]
    echoes = set.intersection(*same) if len(_values(column)) > 1 else set()

    def cells(one: Number) -> list[Cell]:
        return [own.cell for own in numbers[one.run] if own is one or own.cell.column in echoes]

    def rest(one: Number) -> Hashable:
        free, labels = list(one.run.free), one.run.labels
        for part, start, end, *_ in cells(one):
            free[part] = free[part][:start].ljust(end, CUT) + free[part][end:]
        words = re.findall(r"[^\0_\s-]+", " ".join(free))
        return *words, labels.get("algo"), labels.get("env"), one.run.texts("setting")

    groups = grouped(column, rest)
    known = {run.labels.get("seed") for run in numbers if run.is_repeat}
    seeds: set[int] = set()
    for family in sorted(grouped(groups, lambda group: group[0].word), key=lambda own: -max(map(len, own))):
        members = [one for group in family for one in group]
        first = members[0]
        if "seed" in first.run.labels:
            verdict = Verdict.YES if _follow_stated_seeds(family) else Verdict.NO
        elif any(len(_values(group)) > 1 for group in family):
            verdict = _verdict(family, groups)
            if verdict > Verdict.NO and first.kind != _MARKED and _log_other_settings(family):
                verdict = Verdict.NO
        else:
            verdict = Verdict.YES if _values(members) <= seeds or _is_lone_seed(first) else Verdict.NO
        for one in members if verdict >= Verdict.LIKELY else ():
            seeds.add(one.value)
            origin = PATH if one.kind == _MARKED or one.folder.isdecimal() else NUMBERED
            one.run.give("seed", one.value, origin)
            one.run.is_repeat = True
            for cell in cells(one):
                one.run.cut(cell._replace(column=one.cell.column), "seed")
        # Where other runs have seeds, numbers that are not the same ones are none.
        is_other = verdict == Verdict.MAYBE and known and known != _values(members)
        if not (first.run.has_config or first.run.by_pattern or is_other):
            yield from doubts_of(verdict, "seed", [one.cell for one in members])


def _log_other_settings(family: list[Group]) -> bool:
    """People number their trials as they do their seeds. A few runs that have no config are looked into."""
    for group in family[:3]:
        logged = {
            pair for one in group[:3] if not one.run.has_config for pair in one.run.clues.logged_settings
        }
        if len(logged) > len(dict(logged)):
            return True
    return False


def _follow_stated_seeds(family: list[Group]) -> bool:
    """Beside a seed in the files, a number says nothing more if it is that seed, or counts such runs."""
    kind = family[0][0].kind
    if all(one.value == one.run.labels.get("seed") for group in family for one in group):
        return kind != _PLAIN or max(map(len, family)) > 1
    are_distinct = all(len({one.run.labels.get("seed") for one in group}) == len(group) for group in family)
    return kind == _REPEAT or (are_distinct and _are_counted(_values(*family)))


def _is_lone_seed(number: Number) -> bool:
    """With no run to compare it with, ppo_s4, ppo/4 and ppo_0 name a seed, and multiroom_n2_s4 does not."""
    if number.kind == _MARKED:
        return not re.search(r"_[a-z]\d+_$", number.folder[: number.cell.start])
    if number.folder.isdecimal():
        return number.cell.part > 0 and "," not in number.run.clues.info.id
    is_first = number.value < 2 and names_algorithm(number.word) and number.folder.endswith(number.cell.text)
    return number.kind == _REPEAT or (number.kind == _PLAIN and is_first)


def _verdict(family: list[Group], groups: list[Group]) -> Verdict:
    """`family` holds those of a column's `groups` that have one word before the number."""
    (run, _, _, word, kind, folder), values = family[0][0], _values(*family)
    alike = [group[0] for group in groups if len(values & _values(group)) > 1]
    repeats, from_zero = len(alike) > 1, 0 in values and _are_counted(values)
    if kind in (_MARKED, _REPEAT):
        return Verdict.YES if kind == _MARKED or repeats or from_zero else Verdict.LIKELY
    if kind == _ATTEMPT:
        envs = {one.run.labels.get("env") for one in alike}
        if word.lower() == "exp" and len(values) > 2 and len(envs) > 1:
            return Verdict.LIKELY
        return Verdict.NO if word.lower() in ("stage", "phase", "v") else Verdict.MAYBE
    odd = [value for value in values if not _is_round(value)]
    are_random = bool(values & _USUAL_SEEDS) or 2 * sum(value > 100 for value in odd) > len(values)
    could_be = _are_counted(values) or are_random or 0 in values
    # After a method's name, or after no word, a number is not the value of what that word names.
    has_algo = "algo" in run.labels or any(map(names_algorithm, run.parts))
    could_be_method = not has_algo or folder == f"{word}_{min(values)}"
    are_methods = could_be_method and len({one.word for one in alike}) > 1
    if not word or names_algorithm(word) or are_methods:
        if are_random or from_zero or (repeats and _are_counted(values)):
            return Verdict.YES
        is_likely = _are_counted(values) or (folder.isdecimal() and odd) or (0 in values and repeats)
        if is_likely:
            return Verdict.LIKELY
        are_evenly_spaced = len(values) > 2 and len(set(np.diff(sorted(values)))) == 1
        return Verdict.MAYBE if could_be or are_evenly_spaced or (repeats and odd) else Verdict.NO
    if are_random or (from_zero and (len(values) > 2 or not has_algo)):
        return Verdict.YES if repeats and not has_algo else Verdict.LIKELY
    is_whole_name = folder == family[0][0].cell.text
    return Verdict.MAYBE if could_be or (repeats and is_whole_name and not has_algo) else Verdict.NO
