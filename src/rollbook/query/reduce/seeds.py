"""Which runs count, as which seed of which group, and on which clock. Curves and scores both ask here."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rollbook.core.configs import config_text
from rollbook.core.findings import Finding, finding
from rollbook.core.model import ENV_STEP, OWN_FORMAT, Code, RunInfo
from rollbook.core.progress import planned_steps
from rollbook.core.text import some_of
from rollbook.labels.settings import setting_keys
from rollbook.query import groups, packed
from rollbook.query.reduce.axes import MOST_SLACK, UNFINISHED, Extent, Survey

# A run is short when it ends before this share of the longest beside it.
SHORT_SHARE = 0.8


class Part(NamedTuple):
    """What one run holds of a seed."""

    number: int  # The run's place among the surveys.
    seed_index: int
    run: groups.SeedRun
    extent: Extent
    code: Code | None = None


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


def may_be_unfinished(info: RunInfo) -> bool:
    """Other tools' logs seldom say how a run ended, and one that stops early may have solved its task."""
    if info.status != "unknown":
        return info.status in UNFINISHED
    if info.format in (OWN_FORMAT, packed.UNSURE_FORMAT):
        return True
    return (info.last_step or 0) < SHORT_SHARE * (planned_steps(info.config) or 0)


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
    until: float | str | None,
    found: list[Finding],
    unstarted: Sequence[Part] = (),
) -> tuple[list[Seed], str | None]:
    """Returns the seeds in the order of their groups, and the clock. What is left out or pooled is a finding.

    `unstarted` are the seeds of unfinished runs that have no point of the metric, and are wanted too.
    """
    clock = common_clock(Counter(own for survey in surveys for own in survey.extents), wanted, metric)
    # Pooling algos or envs is plainly asked for, so each is judged by itself.
    keys = list(dict.fromkeys([*by, "algo", "env"]))
    together: dict[tuple[Any, ...], dict[object, list[Part]]] = defaultdict(lambda: defaultdict(list))
    for number, (info, survey) in enumerate(zip(infos, surveys, strict=True)):
        for index, extent in sorted(survey.extents.get(clock or "", {}).items()):
            run = groups.SeedRun(info, info.seeds[index], extent.last_step)
            name = info.independent_seed(index)
            together[run.group(keys)][name].append(Part(number, index, run, extent, survey.code))
    lacking = [info for info, survey in zip(infos, surveys, strict=True) if not survey.extents]
    counted = _add_unstarted(together, unstarted, keys, lacking)
    if together or any(survey.remarks for survey in surveys):
        others = [(info.id, own) for info, own in zip(infos, surveys, strict=True) if info.id not in counted]
        found += _run_findings(others, metric, clock or "", wanted)

    seeds: list[Seed] = []
    for values in sorted(together, key=groups.sort_key):
        tries = [_attempts(parts) for parts in together[values].values()]
        own = [Seed(values[: len(by)], [part for one in each for part in one.kept]) for each in tries]
        label = groups.label(keys, values)
        found += _repeat_findings(label, [one for each in tries for one in each if sum(map(len, one)) > 1])
        if budget := next((seed.parts[0].extent.until for seed in own if seed.parts[0].extent.until), until):
            _hold_to_budget(own, budget, clock)
        found += _pooled_settings(label, own)
        seeds += own
    labels = groups.labels(by, [seed.run for seed in seeds])
    for seed in seeds:
        seed.label = labels[seed.group]
    return seeds, clock


def _add_unstarted(
    together: dict[tuple[Any, ...], dict[object, list[Part]]],
    unstarted: Sequence[Part],
    keys: list[str],
    lacking: list[RunInfo],
) -> set[str]:
    """Adds those that would have logged the metric, to judge by their fellows, and returns their ids."""
    envs = {values[keys.index("env")] for values in together}
    ended = (info for info in lacking if info.status not in UNFINISHED)
    never = {groups.SeedRun(info).group(keys) for info in ended} - together.keys()
    parts = [one for one in unstarted if one.run.value("env") in envs and one.run.group(keys) not in never]
    for part in parts:
        together[part.run.group(keys)][part.run.info.independent_seed(part.seed_index)].append(part)
    return set(_ids(parts))


def seed_findings(seeds: Sequence[Seed], metric: str, cuts: Mapping[str, int]) -> Iterator[Finding]:
    """Finds what is amiss with seeds that count all the same. `cuts` are where envs are scored."""
    together: dict[tuple[str, str], list[Part]] = defaultdict(list)
    for seed in seeds:
        if not seed.is_short:
            together[seed.label, seed.run.value("env")] += seed.parts
    for (label, env), parts in together.items():
        longest = cuts.get(env) or max(part.run.last_step for part in parts)
        early = (part for part in parts if part.run.last_step < SHORT_SHARE * longest)
        if short := [part for part in early if not may_be_unfinished(part.run.info)]:
            message = (
                f"{label} {env}: short runs stop well before the group's step {longest:,}: {_stops(short)}"
            )
            yield finding("short-run", message, _ids(short))
    if broken := [part for seed in seeds for part in seed.parts if part.extent.nonfinite]:
        count, ids = sum(part.extent.nonfinite for part in broken), _ids(broken)
        message = f"{count:,} NaN or infinite values of {metric!r} are left out: {some_of(ids)}"
        yield finding("nonfinite-values", message, ids)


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


class _Attempts(NamedTuple):
    """The runs of one seed with one setting."""

    kept: list[Part]
    short: list[Part]  # They stop before the longest.
    outdated: list[Part]  # The seed ran to its end again, on other code.


def _attempts(parts: list[Part]) -> list[_Attempts]:
    if len(parts) == 1:
        return [_Attempts(parts, [], [])]
    keys = [f"config.{key}" for key in setting_keys([part.run.info for part in parts])]
    by_setting = defaultdict(list)
    for part in sorted(parts, key=lambda part: -part.run.last_step):
        by_setting[part.run.group(keys)].append(part)
    return [_of_one_setting(own) for own in by_setting.values()]


def _of_one_setting(parts: list[Part]) -> _Attempts:
    def is_whole(part: Part) -> bool:
        share = 1 - MOST_SLACK if part.run.info.status in UNFINISHED else SHORT_SHARE
        return part.run.last_step >= share * parts[0].run.last_step

    newest = max(filter(is_whole, parts), key=lambda part: part.run.info.started or 0)
    found = _Attempts([], [], [])
    for part in parts:
        if newest.code and part.code not in (None, newest.code) and is_whole(part):
            found.outdated.append(part)
        elif not found.kept or part.extent.reaches(found.kept[0].run.last_step, part.run.info.status):
            found.kept.append(part)
        else:
            found.short.append(part)
    return found


def _hold_to_budget(seeds: list[Seed], until: float | str, clock: str | None) -> None:
    def got_there(part: Part) -> bool:
        info, extent = part.run.info, part.extent
        if isinstance(until, str):
            return extent.goes_on
        # A run that trained that far may have had its last evaluation a whole interval earlier, or have
        # been in the middle of a long episode.
        slack = max(extent.gap, MOST_SLACK * until)
        trained = clock == ENV_STEP and (info.last_step or 0) >= until and extent.last_step + slack > until
        return trained or extent.reaches(until, info.status)

    for seed in seeds:
        whole = list(filter(got_there, seed.parts))
        seed.parts, seed.is_short = whole or seed.parts, not whole


def _stops(parts: Sequence[Part]) -> str:
    return some_of(
        list(dict.fromkeys(f"{part.run.info.id} at step {part.run.last_step:,}" for part in parts))
    )


def _repeat_findings(name: str, repeats: list[_Attempts]) -> Iterator[Finding]:
    if repeats:
        seeds = some_of(list(dict.fromkeys(one.kept[0].run.seed for one in repeats)))
        message = f"{name}: several runs have the same seed ({seeds}) or are forks of one run, and count once"
        if short := [part for one in repeats for part in one.short]:
            message += f"; left out, as they stop before its longest: {_stops(short)}"
        if outdated := _ids([part for one in repeats for part in one.outdated]):
            message += f"; left out, as they were run again on other code: {some_of(outdated)}"
        if averaged := _ids([part for one in repeats if one.kept[1:] for part in one.kept]):
            message += f"; averaged: {some_of(averaged)}"
        yield finding(
            "repeated-seed", message, _ids([part for one in repeats for own in one for part in own])
        )


def _pooled_settings(name: str, seeds: list[Seed]) -> Iterator[Finding]:
    parts = [part for seed in seeds for part in seed.parts]
    if keys := setting_keys([part.run.info for part in parts]):
        values = ({config_text(part.run.value(f"config.{key}")) for part in parts} for key in keys)
        shown = [f"{key} ({some_of(sorted(own), 4)})" for key, own in zip(keys, values, strict=True)]
        message = f"{name}: the configs of its runs differ in {some_of(keys, 8)}; group or filter by them"
        yield finding("pooled-settings", f"{message}: {some_of(shown, 8)}", _ids(parts))
