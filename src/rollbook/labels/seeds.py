"""Which column of numbers is the seed: the one whose values repeat while nothing else differs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Literal, NamedTuple

from rollbook.core.text import some_of
from rollbook.labels.model import NUMBERED, PATH
from rollbook.labels.paths import CUT, Cell, Doubt, RunPath, grouped
from rollbook.labels.vocabulary import SB3_EVENTS, names_algorithm

_NUMBER = re.compile(
    r"(?<![A-Za-z\d])(?<!\d\.)(?<!\de-)(?:(?P<word>[A-Za-z]+)(?P<gap>[ _=-]?))?(?P<number>\d{1,18})"
    r"(?![A-Za-z\d]|\.\d)"
)
Kind = Literal["seed", "repeat", "attempt", "plain"]
# Tools and people number their attempts too, whatever they changed between them.
_KINDS: dict[Kind, str] = {
    "seed": "s|sd",
    "repeat": "run|trial|try|rep|repeat|repetition|replicate|log",
    "attempt": "exp|experiment|version|v|test|attempt|config|stage|phase",
}
_KIND_OF: dict[str, Kind] = {word: kind for kind, words in _KINDS.items() for word in words.split("|")}
_USUAL_SEEDS = {42, 123, 1234, 12345}


class Number(NamedTuple):
    run: RunPath
    cell: Cell
    value: int
    word: str  # What stands before it.
    kind: Kind


class Verdict(NamedTuple):
    is_seed: bool
    is_sure: bool


def cut_numbers(runs: Sequence[RunPath], settled: Collection[Hashable]) -> list[Doubt]:
    """Cuts out seeds, ids and attempts, except in `settled` columns. Other numbers stay in their names."""
    numbers = {run: list(_numbers(run)) for run in runs}
    columns = grouped((one for own in numbers.values() for one in own), lambda one: one.cell.column)
    varying = {column[0].cell.column for column in columns if len({one.value for one in column}) > 1}
    for column in columns:
        if column[0].cell.column in settled:
            _keep(column)
        elif _are_ids(column) and all(
            "seed" in one.run.labels or sum(own.cell.column in varying for own in numbers[one.run]) > 1
            for one in column
        ):
            for one in column:
                one.run.cut(one.cell, "skip")
    columns = [column for column in columns if column[0].cell.column not in settled]
    columns.sort(key=lambda own: (own[0].cell.column not in varying, _place(own[0])))
    doubts = [doubt for column in columns for doubt in _judge(column, numbers)]
    for column in columns:
        _keep([one for one in column if one.kind == "attempt" or one.cell.column in varying])
    return doubts


def _place(number: Number) -> tuple[int, int, int]:
    """A number that is marked as a seed is judged first, and then the one that stands last."""
    return (
        [*_KINDS, "plain"].index(number.kind) if number.kind != "attempt" else 3,
        -number.cell.part,
        -number.cell.start,
    )


def _numbers(run: RunPath) -> Iterator[Number]:
    for part, text in enumerate(run.free):
        counts: dict[Kind, int] = defaultdict(int)
        for found in reversed(list(_NUMBER.finditer(text))):
            word = found["word"] or ""
            kind = _KIND_OF.get(word.lower(), "plain")
            # As in TD3 and PointGoal1, it may be part of a name.
            if (
                kind == "plain"
                and word
                and not found["gap"]
                and (not word.islower() or names_algorithm(found[0]))
            ):
                continue
            start = found.start("number") if kind == "plain" and found["gap"] else found.start()
            kind = "attempt" if kind == "plain" and _is_sb3_attempt(run, part) else kind
            counts[kind] += 1
            cell = Cell(
                part, start, found.end(), found[0], (run.shape, part, kind, counts[kind]), is_number=True
            )
            yield Number(run, cell, int(found["number"]), word, kind)


def _is_sb3_attempt(run: RunPath, part: int) -> bool:
    """Stable-Baselines3 numbers every training in a folder, on whichever env and with whichever settings."""
    name = run.parts[part]
    return bool(
        part == len(run.parts) - 1 and SB3_EVENTS.fullmatch(name) and run.clues.info.format != "table"
    )


def _is_free(number: Number) -> bool:
    return CUT not in number.run.free[number.cell.part][number.cell.start : number.cell.end]


def _is_round(value: int) -> bool:
    return value % 50 == 0 or value & (value - 1) == 0


def _are_ids(column: list[Number]) -> bool:
    """A time of day, or a job's number, is long, is not round, and differs for most runs."""
    texts = [one.run.parts[one.cell.part][one.cell.start : one.cell.end] for one in column]
    if not all(text.isdecimal() and len(text) > 3 for text in texts) or all(
        _is_round(one.value) for one in column
    ):
        return False
    return 2 * len(set(texts)) > len(texts) > 1 or any(text[0] == "0" for text in texts)


def _judge(column: list[Number], numbers: dict[RunPath, list[Number]]) -> Iterator[Doubt]:
    column = [one for one in column if _is_free(one) and not one.run.is_repeat]
    # As in run_1/ppo_1.csv, a path may give its number twice.
    same = [{own.cell.column for own in numbers[one.run] if own.value == one.value} for one in column]
    echoes = set.intersection(*same) if len({one.value for one in column}) > 1 else set()

    def with_echoes(one: Number) -> list[Cell]:
        return [own.cell for own in numbers[one.run] if own is one or own.cell.column in echoes]

    groups = grouped(column, lambda one: _rest(one.run, with_echoes(one)))
    seeds: set[int] = set()
    families = grouped(groups, lambda group: group[0].word)
    for family in sorted(families, key=lambda family: -max(map(len, family))):
        members = [one for group in family for one in group]
        values, first = {one.value for one in members}, members[0]
        if "seed" in first.run.labels:
            verdict = Verdict(_follows_stated_seeds(family), True)
        elif any(len({one.value for one in group}) > 1 for group in family):
            verdict = _verdict(family, groups)
        else:
            verdict = Verdict(values <= seeds or _is_lone_seed(first, numbers[first.run]), True)
        if verdict.is_seed:
            seeds |= values
            for one in members:
                is_named = one.kind == "seed" or one.run.parts[one.cell.part].isdecimal()
                one.run.give("seed", one.value, PATH if is_named else NUMBERED)
                one.run.is_repeat = True
                for cell in with_echoes(one):
                    one.run.cut(cell._replace(column=one.cell.column), "seed")
        if not (verdict.is_sure or all(one.run.has_config or one.run.by_pattern for one in members)):
            texts = some_of(list(dict.fromkeys(one.cell.text for one in members)), 3)
            reason = f"{texts} are taken for seeds" if verdict.is_seed else f"{texts} may be seeds"
            yield Doubt(reason, first.cell.column, "setting" if verdict.is_seed else "seed")


def _rest(run: RunPath, cells: list[Cell]) -> Hashable:
    free = list(run.free)
    for cell in cells:
        free[cell.part] = free[cell.part][: cell.start].ljust(cell.end, CUT) + free[cell.part][cell.end :]
    words = tuple(re.findall(r"[^\0_\s-]+", " ".join(free)))
    return words, run.labels.get("algo"), run.labels.get("env"), run.texts("setting")


def _follows_stated_seeds(family: list[list[Number]]) -> bool:
    """Beside a seed in the files, a number says nothing more if it is that seed, or counts such runs."""
    if all(one.value == one.run.labels.get("seed") for group in family for one in group):
        return family[0][0].kind != "plain" or max(map(len, family)) > 1
    if family[0][0].kind == "repeat":
        return True
    are_distinct = all(len({one.run.labels.get("seed") for one in group}) == len(group) for group in family)
    return are_distinct and _are_counted({one.value for group in family for one in group})


def _is_lone_seed(number: Number, own: list[Number]) -> bool:
    """With no run to compare it with, ppo_s4 and ppo/4 name a seed, and multiroom_n2_s4 does not."""
    if number.kind == "seed":
        return not any(
            len(one.word) == 1 and one is not number and one.cell.part == number.cell.part for one in own
        )
    name = number.run.parts[number.cell.part]
    if name.isdecimal():
        return number.cell.part > 0 and "," not in number.run.clues.info.id
    is_first = number.value < 2 and names_algorithm(number.word) and name.endswith(number.cell.text)
    return number.kind == "repeat" or (number.kind == "plain" and is_first)


def _are_counted(values: set[int]) -> bool:
    return min(values) <= 1 and max(values) - min(values) < 1.3 * len(values) and len(values) > 1


def _verdict(family: list[list[Number]], groups: list[list[Number]]) -> Verdict:
    """`family` holds those of a column's groups that have one word before the number."""
    first, values = family[0][0], {one.value for group in family for one in group}
    alike = [group for group in groups if len(values & {one.value for one in group}) > 1]
    repeats, from_zero = len(alike) > 1, 0 in values and _are_counted(values)
    if first.kind in ("seed", "repeat"):
        return Verdict(True, first.kind == "seed" or repeats or from_zero)
    if first.kind == "attempt":
        on_several_envs = len({group[0].run.labels.get("env") for group in alike}) > 1
        is_seed = first.word.lower().startswith("exp") and on_several_envs and len(values) > 2
        return Verdict(is_seed, first.word.lower() in ("stage", "phase", "config", "v"))
    are_random = sum(value > 100 and not _is_round(value) for value in values) > len(values) / 2
    are_usual = _are_counted(values) or are_random or bool(values & _USUAL_SEEDS)
    is_whole_folder = first.run.parts[first.cell.part].isdecimal()
    could_be = are_usual or is_whole_folder or 0 in values or (repeats and not all(map(_is_round, values)))
    # After a method's name, or after no word, a number is not the value of what that word names.
    if not first.word or names_algorithm(first.word) or len({group[0].word for group in alike}) > 1:
        is_seed = (
            are_usual or (is_whole_folder and not all(map(_is_round, values))) or (0 in values and repeats)
        )
        return Verdict(is_seed, (are_usual and (repeats or from_zero or are_random)) or not could_be)
    is_method = "algo" not in first.run.labels and not any(map(names_algorithm, first.run.parts))
    is_seed = are_random or bool(values & _USUAL_SEEDS) or (from_zero and (is_method or len(values) > 2))
    if is_method and repeats:
        return Verdict(is_seed, is_seed)
    return Verdict(is_seed, not (are_usual or 0 in values))


def _keep(numbers: list[Number]) -> None:
    """The last folder's attempt is named whether or not there are others yet, so that its label is stable."""
    for one in filter(_is_free, numbers):
        run, cell = one.run, one.cell
        if one.kind == "attempt" and _is_sb3_attempt(run, cell.part):
            run.cut(cell, "skip" if "seed" in run.labels else "setting")
            run.attempt = "" if one.value == 1 or "seed" in run.labels else f"#{one.value}"
        else:
            run.inner_cells.append(cell)
