"""The one pass: all the runs' paths are split into columns, and each column gets a role."""

from __future__ import annotations

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rollbook.core.findings import finding
from rollbook.core.model import Finding
from rollbook.core.text import counted, some_of, suggest
from rollbook.labels.answers import give_labels, parsed
from rollbook.labels.envs import cut_known_envs, cut_unknown_envs
from rollbook.labels.model import GIVEN, NUMBERED, Column, Labelling, Role, RunClues, RunLabels
from rollbook.labels.paths import CUT, Cell, Doubt, RunPath, grouped, paths_of
from rollbook.labels.patterns import Pattern
from rollbook.labels.scales import ScoreSizes
from rollbook.labels.seeds import cut_numbers
from rollbook.labels.spellings import EnvUse, one_spelling
from rollbook.labels.variants import Member, with_variants
from rollbook.labels.vocabulary import SEED, STAMP, spellings
from rollbook.labels.words import cut_algos

_MOST_DOUBTS = 3  # Each takes a further pass.
_Cells = list[tuple[int, Cell]]  # Each with the index of its run.


def infer(
    clues: Sequence[RunClues],
    answers: Sequence[str] = (),
    pattern: Pattern | None = None,
    recorded: Sequence[EnvUse] = (),
) -> Labelling:
    """Labels the runs of other tools.

    Args:
        clues: One for each run.
        answers: What the user says, as for `labels=` of `rollbook.load`.
        pattern: The one from which `clues` have labels.
        recorded: The envs of the runs beside these that have labels of their own.

    Raises:
        ValueError: An answer is malformed, or fits no run.
    """
    given, sizes = [parsed(text) for text in answers], ScoreSizes()

    def read(roles: Sequence[tuple[Role, _Cells]]) -> _Reading:
        runs = paths_of(clues)
        give_labels(runs, [answer for answer in given if not answer.is_column])
        for run in runs:
            for text in pattern.skipped(run.parts) if pattern else ():
                run.cut_all(re.compile(rf"(?<![A-Za-z\d]){re.escape(text)}(?![A-Za-z\d])"), "skip")
        return _read(runs, roles, sizes, recorded)

    guess = read([])
    answered = {guess.column_named(answer.value): answer.name for answer in given if answer.is_column}
    roles: list[tuple[Role, _Cells]] = [(role, guess.cells[key]) for key, role in answered.items()]  # type: ignore[misc]
    reading = read(roles) if roles else guess

    doubts: dict[Hashable, str] = {}
    suggestions = []
    # An answer names a column of the first guess, so that it means the same whatever else is answered.
    open_doubts = {doubt.column: doubt for doubt in reversed(reading.doubts) if doubt.column not in answered}
    for doubt in list(reversed(open_doubts.values()))[:_MOST_DOUBTS]:
        if doubt.other_role is None or doubt.column not in guess.cells:
            doubts[doubt.column] = doubt.reason
        elif read([*roles, (doubt.other_role, guess.cells[doubt.column])]).groups() != reading.groups():
            doubts[doubt.column] = doubt.reason
            suggestions.append((doubt.reason, f"{doubt.other_role}=@{guess.names[doubt.column]}"))
    found = [
        *_guessed(clues, list(doubts.values()), suggestions),
        *reading.findings,
        *_remarks(reading.members, doubts),
    ]
    columns = tuple(guess.columns(reading, doubts))
    labels = tuple(map(_labels_of, reading.members))
    return Labelling(labels, columns, reading.env_names, tuple(found), tuple(suggestions))


@dataclass
class _Reading:
    members: list[Member]
    doubts: list[Doubt]
    env_names: dict[str, str]
    findings: list[Finding]

    def groups(self) -> tuple[set[frozenset[int]], set[frozenset[int]]]:
        """Which runs are averaged, and which share an env."""
        runs = list(enumerate(self.members))
        averaged = grouped(runs, lambda run: (run[1].info.algo, run[1].variant, run[1].info.env))
        envs = grouped(runs, lambda run: run[1].info.env)
        return {frozenset(dict(same)) for same in averaged}, {frozenset(dict(same)) for same in envs}

    @cached_property
    def cells(self) -> dict[Hashable, _Cells]:
        """By column, in the order of a path."""
        found: dict[Hashable, _Cells] = defaultdict(list)
        for index, member in enumerate(self.members):
            for cell in (*member.path.cells, *member.path.inner_cells):
                found[cell.column].append((index, cell))
        return dict(sorted(found.items(), key=lambda pair: (pair[1][0][1].part, pair[1][0][1].start)))

    @cached_property
    def names(self) -> dict[Hashable, str]:
        names: dict[Hashable, str] = {}
        taken: set[str] = set()
        for key, cells in self.cells.items():
            own = (cell.text for _, cell in cells if cell.text not in taken)
            names[key] = next(own, f"{cells[0][1].text}#{len(names) + 1}")
            taken.update(cell.text for _, cell in cells)
        return names

    def column_named(self, name: str) -> Hashable:
        for key, cells in self.cells.items():
            if name == self.names[key] or any(cell.text == name for _, cell in cells):
                return key
        known = {cell.text for cells in self.cells.values() for _, cell in cells}
        raise ValueError(f"No column of the paths holds {name!r}; {suggest(name, known)}")

    def columns(self, final: _Reading, doubts: Mapping[Hashable, str]) -> Iterator[Column]:
        """The columns of this first guess, with the roles that they have in the end."""
        for key, cells in self.cells.items():
            index, first = cells[0]
            roles = (
                cell.role
                for cell in final.members[index].path.cells
                if cell.part == first.part and cell.start < first.end <= cell.end
            )
            values = tuple(dict.fromkeys(cell.text for _, cell in cells))
            yield Column(self.names[key], next(roles, "setting"), values, len(dict(cells)), doubts.get(key))


def _read(
    runs: list[RunPath], roles: Sequence[tuple[Role, _Cells]], sizes: ScoreSizes, recorded: Sequence[EnvUse]
) -> _Reading:
    for role, cells in roles:
        _obey(runs, role, cells)
    settled = {cells[0][1].column for _, cells in roles}
    for run in runs:
        for part, found in run.matches(SEED):
            run.give("seed", int(found["seed"]))
            run.cut(Cell(part, *found.span(), found[0], "seed"), "seed")
            run.is_repeat = True
        run.cut_all(STAMP, "skip")
    cut_known_envs(runs)
    for run in runs:
        if "algo" in run.labels:
            run.cut_all(spellings(run.labels["algo"]), "algo")
    doubts = cut_numbers(runs, settled)
    doubts += cut_unknown_envs(runs, sizes, settled)
    cut_algos(runs)
    for run in runs:
        run.take_guesses()
    env_names, found = one_spelling([*(_use(run) for run in runs if "env" in run.labels), *recorded])
    for run in runs:
        if run.labels.get("env") in env_names:
            run.labels["env"] = env_names[run.labels["env"]]
            run.origins["env"] += ", in another spelling"
    members, unseeded = with_variants(runs)
    return _Reading(members, [*_env_doubts(members), *doubts, *unseeded], env_names, found)


def _obey(runs: list[RunPath], role: Role, cells: _Cells) -> None:
    """Gives a column the role that the user named."""
    for index, cell in sorted(cells, key=lambda pair: pair[1].part):
        run = runs[index]
        text = run.free[cell.part][cell.start : cell.end]
        # A number that is no seed stays in its name.
        if CUT in text or (role == "setting" and cell.is_number):
            continue
        number = re.fullmatch(r"\D*(\d{1,18})", text)
        value = text if role in ("algo", "env") else int(number[1]) if number and role == "seed" else None
        if value is not None:
            # Two columns may make up one name, as a domain and a task do.
            earlier = run.labels[role] if role != "seed" and run.origins.get(role) == GIVEN else text
            is_joined = isinstance(value, str) and run.texts(role) and not spellings(text).search(earlier)
            run.labels[role], run.origins[role] = f"{earlier} {text}" if is_joined else value, GIVEN
        run.is_repeat |= role == "seed"
        run.cut(cell, role)


def _use(run: RunPath) -> EnvUse:
    method = " ".join(filter(None, [run.labels.get("algo"), run.clues.info.variant]))
    return EnvUse(run.labels["env"], method, run.clues.info.id, source=run.clues.root)


def _env_doubts(members: list[Member]) -> Iterator[Doubt]:
    inferred = [
        cell
        for one in members
        if "path" in one.path.origins.get("env", "")
        for cell in one.path.cells
        if cell.role == "env"
    ]
    if len(inferred) < 2:
        return
    envs = grouped(members, lambda member: member.info.env)
    methods = [{(member.info.algo, member.variant) for member in same} for same in envs]
    if lacking := [member.info.id for member in members if member.info.env is None]:
        yield Doubt(f"{some_of(lacking, 1)} has no env, though other runs do", inferred[0].column, None)
    elif len(set().union(*methods)) > 1 and max(map(len, methods)) == 1:
        yield Doubt("no two methods share an env", inferred[0].column, None)


def _guessed(
    clues: Sequence[RunClues], reasons: list[str], suggestions: list[tuple[str, str]]
) -> Iterator[Finding]:
    if reasons:
        roots = shlex.join(dict.fromkeys(_shown_path(own.root) for own in clues))
        flags = "".join(
            f", or add --label {shlex.quote(text)}" for reason, text in suggestions if reason == reasons[0]
        )
        more = f" (and {counted(len(reasons) - 1, 'more doubt')})" if reasons[1:] else ""
        message = f"The labels are a guess: {reasons[0]}{more}. Settle it with `rollbook init {roots}`{flags}"
        yield finding("guessed-labels", message, (own.info.id for own in clues))


def _remarks(members: list[Member], doubts: Mapping[Hashable, str]) -> Iterator[Finding]:
    assumed = [one.info.id for one in members if one.is_assumed or one.path.origins.get("seed") == NUMBERED]
    if len(assumed) > 1 and not doubts:
        message = f"{len(assumed)} runs state no seed, and count as seeds by their numbers or equal configs"
        yield finding("assumed-seeds", f"{message}: {some_of(assumed, 3)}", assumed)
    # A variant that the files state, as a tracker's group or as a setting, is no news to the user.
    apart = [
        member
        for same in grouped(members, lambda member: (member.info.algo, member.info.env))
        for member in same
        if len(same) > 1 and member.variant not in (None, member.info.variant, member.settings)
    ]
    if apart and not doubts:
        names = list(dict.fromkeys(" ".join(filter(None, [one.info.algo, one.variant])) for one in apart))
        message = f"Runs that nothing shows to be seeds of one experiment are kept apart: {some_of(names)}"
        yield finding("kept-apart", message, (member.info.id for member in apart))


def _labels_of(member: Member) -> RunLabels:
    info = member.info
    origins = info.origins | member.path.origins
    if member.variant not in (None, info.variant):
        origins["variant"] = "what differs from the runs beside it"
    config = info.config if member.path.settings else None
    return RunLabels(info.algo, info.env, info.seeds, member.variant, member.variant_keys, origins, config)


def _shown_path(path: str) -> str:
    """Relative to the working folder, if it lies there."""
    return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path
