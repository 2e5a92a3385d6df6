"""Which runs count, as which seed of which group, and on which clock. Curves and scores both ask here."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rollbook.core.configs import config_text
from rollbook.core.findings import Finding, finding
from rollbook.core.model import ENV_STEP, RunInfo
from rollbook.core.text import some_of
from rollbook.labels.settings import setting_keys
from rollbook.query import groups
from rollbook.query.reduce.axes import MOST_SLACK, Extent, Survey

# A run is short when it ends before this share of the longest beside it.
SHORT_SHARE = 0.8


class Part(NamedTuple):
    """What one run holds of a seed."""

    number: int  # The run's place among the surveys.
    seed_index: int
    run: groups.SeedRun
    extent: Extent


@dataclass
class Seed:
    """The unit over which intervals are taken. Its value is the mean of its parts, the longest first."""

    group: tuple[Any, ...]
    parts: list[Part]
    label: str = ""
    is_short: bool = False  # Whether it ends before the budget.

    @property
    def run(self) -> groups.SeedRun:
        return self.parts[0].run


def common_clock(uses: Counter[str], wanted: str | None, metric: str) -> str | None:
    """Env steps if any run has them, and otherwise the clock that most runs have."""
    if wanted is not None and uses and wanted not in uses:
        raise KeyError(f"{metric!r} is not on the clock {wanted!r}, but on {some_of(sorted(uses))}")
    return wanted or max(sorted(uses), key=lambda clock: (clock == ENV_STEP, uses[clock]), default=None)


def choose_seeds(
    infos: Sequence[RunInfo],
    surveys: Sequence[Survey],
    metric: str,
    by: Sequence[str],
    wanted: str | None,
    until: float | None,
    found: list[Finding],
) -> tuple[list[Seed], str | None]:
    """The seeds in the order of their groups, and the clock. All that is left out or pooled is a finding."""
    groups.check_keys(by, infos)
    clock = common_clock(Counter(own for survey in surveys for own in survey.extents), wanted, metric)
    # Pooling algos or envs is plainly asked for, so each is judged by itself.
    keys = list(dict.fromkeys([*by, "algo", "env"]))
    together: dict[tuple[Any, ...], dict[object, list[Part]]] = defaultdict(lambda: defaultdict(list))
    for number, (info, survey) in enumerate(zip(infos, surveys, strict=True)):
        for index, extent in sorted(survey.extents.get(clock or "", {}).items()):
            run = groups.SeedRun(info, info.seeds[index], extent.last_step)
            name = (info.id, index) if run.seed is None else run.seed
            together[run.group(keys)][name].append(Part(number, index, run, extent))
    if until is not None and not until > 0:
        raise ValueError(f"until must be a number of steps above 0, not {until!r}")
    if together or any(survey.remarks for survey in surveys):
        found += _run_findings(
            [(info.id, own) for info, own in zip(infos, surveys, strict=True)], metric, clock or "", wanted
        )

    seeds: list[Seed] = []
    for values in sorted(together, key=groups.sort_key):
        tries = [_attempts(parts) for parts in together[values].values()]
        own = [Seed(values[: len(by)], [part for kept, _ in each for part in kept]) for each in tries]
        label = groups.label(keys, values)
        found += _repeat_findings(
            label, [one for each in tries for one in each if len(one[0]) + len(one[1]) > 1]
        )
        if until is not None:
            _hold_to_budget(label, own, until, clock, found)
        found += _group_findings(
            label, own, [seed.run.seed for seed, each in zip(own, tries, strict=True) if each[1:]]
        )
        seeds += own
    labels = groups.labels(by, [seed.run for seed in seeds])
    for seed in seeds:
        seed.label = labels[seed.group]
    if broken := [part for seed in seeds for part in seed.parts if part.extent.nonfinite]:
        count, ids = sum(part.extent.nonfinite for part in broken), _ids(broken)
        message = f"{count:,} NaN or infinite values of {metric!r} are in {some_of(ids)}"
        found.append(
            finding("nonfinite-values", f"{message}; curves leave them out, and scores the NaN", ids)
        )
    return seeds, clock


def _ids(parts: Sequence[Part]) -> list[str]:
    return list(dict.fromkeys(part.run.info.id for part in parts))


def _run_findings(
    surveys: Sequence[tuple[str, Survey]], metric: str, clock: str, wanted: str | None
) -> Iterator[Finding]:
    remarked = defaultdict(list)
    for id, survey in surveys:
        for remark in survey.remarks:
            remarked[remark].append(id)
    for remark, ids in remarked.items():
        yield finding("metric-source", remark, ids)
    if ids := [id for id, survey in surveys if not survey.extents]:
        message = f"{len(ids)} of {len(surveys)} runs have no {metric!r} and are left out: {some_of(ids)}"
        yield finding("missing-metric", message, ids)
    clocks = some_of(sorted({own for _, survey in surveys for own in survey.extents}))
    if ids := [id for id, survey in surveys if survey.extents and clock not in survey.extents]:
        message = f"the runs have {metric!r} on different clocks, {clocks}; using {clock} (see clock=)"
        yield finding("other-clock", f"{message}, which leaves out {some_of(ids)}", ids)
    elif wanted is None and (ids := [id for id, survey in surveys if len(survey.extents) > 1]):
        message = f"{metric!r} is on several clocks, {clocks}; using {clock}, and clock= chooses another"
        yield finding("several-clocks", message, ids)


def _attempts(parts: list[Part]) -> list[tuple[list[Part], list[Part]]]:
    """For each setting that one seed was run with: its runs that count, and those that stop short of them."""
    if len(parts) == 1:
        return [(parts, [])]
    keys = [f"config.{key}" for key in setting_keys([part.run.info for part in parts])]
    found: dict[tuple[Any, ...], tuple[list[Part], list[Part]]] = {}
    for part in sorted(parts, key=lambda part: -part.run.last_step):
        kept, short = found.setdefault(part.run.group(keys), ([], []))
        is_whole = not kept or part.extent.reaches(kept[0].run.last_step, part.run.info.status)
        (kept if is_whole else short).append(part)
    return list(found.values())


def _hold_to_budget(
    name: str, seeds: list[Seed], until: float, clock: str | None, found: list[Finding]
) -> None:
    def got_there(part: Part) -> bool:
        info, extent = part.run.info, part.extent
        # A run that trained that far may have had its last evaluation a whole interval earlier, or have
        # been in the middle of a long episode.
        slack = max(extent.gap, MOST_SLACK * until)
        trained = clock == ENV_STEP and (info.last_step or 0) >= until and extent.last_step + slack > until
        return trained or extent.reaches(until, info.status)

    short = []
    for seed in seeds:
        whole = list(filter(got_there, seed.parts))
        short += [part for part in seed.parts if not got_there(part)]
        seed.parts, seed.is_short = whole or seed.parts, not whole
    if short:
        message = f"{name}: runs that did not reach step {until:,.0f} have no score: {_stops(short)}"
        found.append(finding("short-of-budget", message, _ids(short)))


def _stops(parts: Sequence[Part]) -> str:
    return some_of(
        list(dict.fromkeys(f"{part.run.info.id} at step {part.run.last_step:,}" for part in parts))
    )


def _repeat_findings(name: str, repeats: list[tuple[list[Part], list[Part]]]) -> Iterator[Finding]:
    if repeats:
        seeds = some_of(list(dict.fromkeys(kept[0].run.seed for kept, _ in repeats)))
        message = f"{name}: several runs have the same seed ({seeds}), which counts once"
        if short := [part for _, short in repeats for part in short]:
            message += f"; left out, as they stop before its longest: {_stops(short)}"
        if averaged := _ids([part for kept, _ in repeats if kept[1:] for part in kept]):
            message += f"; averaged: {some_of(averaged)}"
        yield finding(
            "repeated-seed", message, _ids([part for one in repeats for own in one for part in own])
        )


def _group_findings(
    name: str, seeds: list[Seed], with_several_settings: list[int | None]
) -> Iterator[Finding]:
    parts = [part for seed in seeds for part in seed.parts]
    longest = max(part.run.last_step for part in parts)
    scored = (part for seed in seeds if not seed.is_short for part in seed.parts)
    if short := [part for part in scored if part.run.last_step < SHORT_SHARE * longest]:
        message = f"{name}: short runs stop well before the group's step {longest:,}: {_stops(short)}"
        yield finding("short-run", message, _ids(short))
    if keys := setting_keys([part.run.info for part in parts]):
        if with_several_settings:
            name += f": several runs have the same seed ({some_of(with_several_settings)}), and are averaged"
        values = ({config_text(part.run.value(f"config.{key}")) for part in parts} for key in keys)
        shown = [f"{key} ({some_of(sorted(own), 4)})" for key, own in zip(keys, values, strict=True)]
        message = f"{name}: the configs of its runs differ in {some_of(keys, 8)}; group or filter by them"
        yield finding("pooled-settings", f"{message}: {some_of(shown, 8)}", _ids(parts))
