"""The one pass: all the runs' paths are split into columns, and each column gets a role."""

from __future__ import annotations

import os
import shlex
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from rollbook.core.findings import finding
from rollbook.core.model import Finding
from rollbook.core.text import counted, some_of
from rollbook.labels.answers import give_labels, parsed
from rollbook.labels.columns import Columns
from rollbook.labels.envs import cut_known_envs, cut_unknown_envs
from rollbook.labels.model import NUMBERED, Column, Labelling, RunClues
from rollbook.labels.paths import Doubt, RunPath, grouped, paths_of
from rollbook.labels.patterns import Pattern
from rollbook.labels.seeds import cut_numbers
from rollbook.labels.spellings import EnvUse, one_spelling
from rollbook.labels.variants import Member, with_variants
from rollbook.labels.vocabulary import SEED, STAMP, spellings
from rollbook.labels.words import cut_algos

_MOST_DOUBTS = 3  # Each takes a further reading.


class _Reading(NamedTuple):
    runs: list[RunPath]
    members: list[Member]
    doubts: list[Doubt]
    env_names: dict[str, str]
    findings: list[Finding]

    def groups(self) -> list[list[list[str]]]:
        """Which runs share an env, and which of those are averaged."""
        envs = grouped((member.info for member in self.members), lambda info: info.env)
        methods = [grouped(infos, lambda info: (info.algo, info.variant)) for infos in envs]
        return [[[info.id for info in same] for same in env] for env in methods]


def infer(
    clues: Sequence[RunClues], answers: Sequence[str], pattern: Pattern | None, recorded: Sequence[EnvUse]
) -> Labelling:
    """Labels the runs of other tools.

    Args:
        clues: One for each run.
        answers: What the user says, as for `labels=` of `rollbook.load`.
        pattern: The one from which `clues` have labels.
        recorded: The envs of the runs beside these that have labels of their own.
    """
    given = [parsed(text) for text in answers]

    def read(roles: Mapping[Hashable, str]) -> _Reading:
        runs = paths_of(clues)
        give_labels(runs, [answer for answer in given if not answer.is_column])
        for run in runs:
            for text in pattern.skipped(run.parts) if pattern else ():
                run.cut_all(spellings(text), "skip")
        for key, role in roles.items():
            columns.assign(runs, key, role)
        return _read(runs, roles, recorded)

    # An answer names a column of the first reading, so that it means the same whatever else is answered.
    reading = read({})
    columns = Columns(reading.runs)
    if roles := {columns.named(answer.value): answer.name for answer in given if answer.is_column}:
        reading = read(roles)
    doubts = {}
    unanswered = [doubt for doubt in reading.doubts if doubt.column in columns.cells.keys() - roles.keys()]
    for (reason, key, role), *_ in grouped(unanswered, lambda doubt: doubt.column)[:_MOST_DOUBTS]:
        if role is None or read(roles | {key: role}).groups() != reading.groups():
            doubts[key] = reason, role and f"{role}=@{columns.names[key]}"
    shown = []
    for key, name in columns.names.items():
        role, count = columns.role_in(reading.runs, key), len(dict(columns.cells[key]))
        shown.append(Column(name, role, columns.values[key], count, *doubts.get(key, (None, None))))
    found = [_guessed(clues, list(doubts.values()))] if doubts else _remarks(reading.members)
    infos = tuple(member.info for member in reading.members)
    return Labelling(infos, tuple(shown), reading.env_names, (*found, *reading.findings))


def _read(runs: list[RunPath], settled: Mapping[Hashable, str], recorded: Sequence[EnvUse]) -> _Reading:
    for run in runs:
        for found in run.cut_all(SEED, "seed"):
            run.give("seed", int(found["seed"]))
            run.is_repeat = True
        run.cut_all(STAMP, "skip")
    cut_known_envs(runs)
    for run in runs:
        if "algo" in run.labels:
            run.cut_all(spellings(run.labels["algo"]), "algo")
    doubts = [*cut_numbers(runs, settled), *cut_unknown_envs(runs, settled)]
    cut_algos(runs)
    for run in runs:
        run.take_stated()
    with_env = [run for run in runs if "env" in run.labels]
    env_names, joined = one_spelling([*map(_use, with_env), *recorded])
    for run in with_env:
        if run.labels["env"] in env_names:
            run.labels["env"] = env_names[run.labels["env"]]
            run.origins["env"] += ", in another spelling"
    members, unseeded = with_variants(runs)
    return _Reading(runs, members, [*_env_doubts(members), *doubts, *unseeded], env_names, joined)


def _use(run: RunPath) -> EnvUse:
    method = " ".join(filter(None, [run.labels.get("algo"), run.clues.info.variant]))
    return EnvUse(run.labels["env"], method, run.clues.info.id, source=run.clues.root)


def _env_doubts(members: list[Member]) -> Iterator[Doubt]:
    infos = [member.info for member in members]
    if sum("path" in info.origins.get("env", "") for info in infos) > 1:
        methods = [{(one.algo, one.variant) for one in same} for same in grouped(infos, lambda one: one.env)]
        if lacking := [info.id for info in infos if info.env is None]:
            yield Doubt(f"other runs have an env, and none is known for {some_of(lacking, 1)}", "env")
        elif len(set().union(*methods)) > 1 and max(map(len, methods)) == 1:
            yield Doubt("no two methods share an env", "env")


def _guessed(clues: Sequence[RunClues], doubts: list[tuple[str, str | None]]) -> Finding:
    (reason, answer), *others = doubts
    here = os.path.join(os.getcwd(), "")
    paths = shlex.join(dict.fromkeys(own.root.removeprefix(here) for own in clues))
    more = f" (and {counted(len(others), 'more doubt')})" if others else ""
    flag = f", or add --label {shlex.quote(answer)}" if answer else ""
    message = f"The labels are a guess: {reason}{more}. Settle it with `rollbook init {paths}`{flag}"
    return finding("guessed-labels", message, (own.info.id for own in clues))


def _remarks(members: list[Member]) -> Iterator[Finding]:
    averaged = [one for one in members if not one.own_line]
    assumed = [one.info.id for one in averaged if one.is_assumed or one.info.origins.get("seed") == NUMBERED]
    if len(assumed) > 1:
        message = f"{len(assumed)} runs state no seed, and count as seeds by their numbers or equal configs"
        yield finding("assumed-seeds", f"{message}: {some_of(assumed, 3)}", assumed)
    # A variant that the files state, as a tracker's group or as a setting, is no news to the user.
    lines = grouped(members, lambda one: (one.info.algo, one.info.env))
    rivals = [one for same in lines if len(same) > 1 for one in same]
    if apart := [one.info for one in rivals if one.info.variant not in (None, one.stated, one.settings)]:
        names = list(dict.fromkeys(info.algo_and_variant for info in apart))
        message = f"Runs that nothing shows to be seeds of one experiment are kept apart: {some_of(names)}"
        yield finding("kept-apart", message, (info.id for info in apart))
