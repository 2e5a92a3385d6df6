"""Words what keeps runs of one algo and env apart, as their `RunInfo.variant` and as a finding."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass

from rollbook.core import findings
from rollbook.core.configs import flatten_config
from rollbook.core.model import RunInfo
from rollbook.core.text import some_of
from rollbook.labels.leftover import short_names
from rollbook.labels.patterns import PATTERN, suggest
from rollbook.query.groups import pooled_keys
from rollbook.query.run_view import RunView


@dataclass
class Candidate:
    """A run whose labels were inferred, and what keeps it apart from others of its algo and env."""

    member: RunView
    info: RunInfo
    parts: tuple[str, ...]  # Its path, below the folder that holds all runs.
    full_name: tuple[str, ...]  # What the path says beyond its labels.
    name: tuple[str, ...]  # What is left of that without ids and counts.
    settings: str = ""  # Those that keep it apart from another run of its seed.
    own_line: str = ""  # Its label, if nothing shows that it belongs with another run.

    @property
    def seed(self) -> int | None:
        return self.info.seeds[0]

    def by_pattern(self, *roles: str) -> bool:
        return any(self.info.origins.get(role) == PATTERN for role in roles)


def grouped(runs: Iterable[Candidate], key: Callable[[Candidate], Hashable]) -> list[list[Candidate]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return list(groups.values())


def not_in_all(paths: Collection[tuple[str, ...]]) -> set[str]:
    return set().union(*paths) - set.intersection(*map(set, paths))


def give_variants(method: list[Candidate]) -> None:
    """A name that matters on one env is shown on all, so that a method keeps one label."""
    variants: set[str | None] = set()
    parts: set[str] = set()
    envs = grouped(method, lambda run: run.info.env)
    for env in envs:
        if len(stated := {run.info.variant for run in env}) > 1:
            variants |= stated
        for same in grouped(env, lambda run: run.info.variant):
            parts |= not_in_all({run.name for run in same})
    keys = {
        id(run): (
            run.info.variant if run.info.variant in variants else None,
            tuple(part for part in run.name if part in parts),
        )
        for run in method
    }
    names = short_names(set(keys.values()), whole=method[0].info.algo is None)
    for env in envs:
        labels = [_variant(run, keys[id(run)][0], names[keys[id(run)]]) for run in env]
        explaining = _explaining(env, labels) if len(set(labels)) > 1 else ()
        for run, label in zip(env, labels, strict=True):
            origin = run.info.origins.get("variant") if label == run.info.variant else None
            origins = run.info.origins | {"variant": origin or "what differs from the runs beside it"}
            run.member.labels |= {"variant": label, "variant_keys": explaining, "origins": origins}


def _variant(run: Candidate, stated: str | None, name: str) -> str | None:
    if name.isdecimal():
        name = f"#{name}" if run.info.algo else run.parts[-1]
    return " ".join(filter(None, [stated, run.own_line or name, run.settings])) or None


def _explaining(runs: list[Candidate], labels: list[str | None]) -> tuple[str, ...]:
    """The settings that differ, if they alone tell the variants apart."""
    keys = pooled_keys([run.info for run in runs])
    seen: dict[str, str | None] = {}
    for run, label in zip(runs, labels, strict=True):
        flat = flatten_config(run.info.config)
        if seen.setdefault(repr([flat.get(key) for key in keys]), label) != label:
            return ()
    return tuple(keys)


def report_variants(runs: list[Candidate]) -> None:
    # A variant that the files state, as a tracker's group or as a setting, is no news to the user.
    apart = [
        run for run in runs if run.member.labels["variant"] not in (None, run.info.variant, run.settings)
    ]
    if not apart:
        return
    labels = list(
        dict.fromkeys(" ".join(filter(None, [run.info.algo, run.member.labels["variant"]])) for run in apart)
    )
    message = f"Runs that nothing shows to be seeds of one experiment are kept apart: {some_of(labels)}"
    if any(run.info.algo is None or run.seed is None for run in apart):
        depths = {run.info.id.count("/") for run in apart}
        pattern = suggest([run.info.id for run in runs if run.info.id.count("/") in depths])
        message += f". Label them with --pattern {shlex.quote(pattern)} (pattern= in Python)"
    findings.add("kept-apart", message, [run.info.id for run in apart])
