"""What a reviewer would ask about the runs behind a report."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from rollbook.configs import config_text
from rollbook.model import RunInfo
from rollbook.query import groups
from rollbook.report.analysis import Analysis
from rollbook.report.inputs import run_name
from rollbook.text import some_of

# Warnings that say what a check of its own says more fully.
_COVERED = re.compile(
    "short runs stop|have the same seed|configs of its runs differ|"
    "^excluded from analysis|share a seed|^A single seed"
)
_ENDINGS = {"crashed": "crashed", "failed": "failed", "running": "is still running"}


class Check(NamedTuple):
    title: str
    findings: list[str]


def run_checks(analysis: Analysis, remarks: Iterable[str]) -> list[Check]:
    """Those that need logs are absent for a score table. `remarks` are the warnings given on the way."""
    scores = pd.concat([analysis.scored.frame, analysis.scored.unusable])
    checks = {
        "Missing environments": _missing(analysis),
        "NaN or infinite scores": (
            f"{run_name(row)} scores {row.score}, and is left out. If it diverged, that flatters {row.algo}."
            for row in analysis.scored.unusable.itertuples()
        ),
        "Uneven or few seeds": _uneven(analysis.seeds),
        "Repeated seeds": _repeated(scores),
    }
    if analysis.runs is not None:
        infos = {info.id: info for info in analysis.runs.infos()}
        checks = {
            "Crashed or unfinished runs": _unfinished(infos.values(), set(scores["run"])),
            "Short runs": _short(scores),
            "Excluded runs": (
                f"{row.run} ({row.algo} on {row.env}) is excluded: {row.reason}"
                for row in analysis.runs.excluded().itertuples()
            ),
            **checks,
            "Config differences within a group": _configs(scores, infos),
        }
    if analysis.rankings:
        checks["Ranking under other score definitions"] = _reversals(analysis.rankings)
    checks["Other warnings"] = (remark for remark in remarks if not _COVERED.search(remark))
    return [Check(title, list(dict.fromkeys(findings))) for title, findings in checks.items()]


def _unfinished(infos: Iterable[RunInfo], scored: set[str]) -> Iterator[str]:
    for info in infos:
        if info.status in _ENDINGS and not info.excluded:
            where = "" if info.last_step is None else f" at step {info.last_step:,}"
            fate = "It counts with what it recorded." if info.id in scored else "It has no score."
            yield f"{info.id} {_ENDINGS[info.status]}{where}. {fate}"


def _short(scores: pd.DataFrame) -> Iterator[str]:
    longest = scores.groupby(["algo", "env"])["last_step"].transform("max")
    for row in scores.assign(longest=longest)[
        scores["last_step"] < groups.SHORT_SHARE * longest
    ].itertuples():
        yield f"{row.run} ({run_name(row)}) is short: it stops at step {row.last_step:,} of {row.longest:,}."
    for env, own in scores.groupby("env"):
        reach = own.groupby("algo")["last_step"].max()
        for algo, steps in reach[reach < groups.SHORT_SHARE * reach.max()].items():
            rival = f"{reach.idxmax()} after {reach.max():,}"
            yield f"On {env}, {algo} is scored after {steps:,} steps, and {rival}."


def _missing(analysis: Analysis) -> Iterator[str]:
    for algo, present in analysis.seeds.groupby("algo")["env"].unique().items():
        if absent := [env for env in analysis.envs if env not in present]:
            yield f"{algo} has no score on {some_of(absent, 8)}, so no aggregate includes {_them(absent)}."
    if not analysis.shared:
        yield "No environment has every algorithm, so there are no aggregates. Choose some with --where."


def _them(items: list[str]) -> str:
    return "it" if len(items) == 1 else "them"


def _uneven(seeds: pd.DataFrame) -> Iterator[str]:
    counts = seeds.groupby(["algo", "env"]).size()
    usual = counts.mode().max()
    for (algo, count), own in counts.groupby([counts.index.get_level_values("algo"), counts]):
        envs = some_of(list(own.index.get_level_values("env")))
        if count == 1:
            yield f"{algo} has a single seed on {envs}, which gives no interval. Run at least 3."
        elif count != usual:
            yield f"{algo} has {count} seeds on {envs}, where most groups have {usual}."
    if usual == 2:
        yield "Most groups have 2 seeds, too few for intervals to be trusted. Run at least 3."


def _repeated(scores: pd.DataFrame) -> Iterator[str]:
    seeded = scores[scores["seed"].notna()]
    keys = ["algo", "env", "seed"]
    for _, own in seeded[seeded.duplicated(keys, keep=False)].groupby(keys):
        runs = f" ({some_of(list(own['run']))})" if "run" in own else ""
        name = run_name(next(own.itertuples()))
        yield f"{name} is repeated {len(own)} times{runs}. The statistics count it once, with the mean score."


def _configs(scores: pd.DataFrame, infos: dict[str, RunInfo]) -> Iterator[str]:
    for (algo, env), runs in scores.groupby(["algo", "env"])["run"].unique().items():
        members = [infos[run] for run in runs]
        differences = []
        for key in groups.pooled_keys(members):
            values = {config_text(groups.lookup(info, None, f"config.{key}")) for info in members}
            differences.append(f"{key} ({some_of(sorted(values), 4)})")
        if differences:
            yield f"The runs of {algo} on {env} differ in {some_of(differences, 8)}. Separate them with --by."


def _reversals(rankings: dict[str, dict[str, float]]) -> Iterator[str]:
    (used, values), *others = rankings.items()
    ranked = sorted(values, key=lambda algo: -values[algo])
    for how, other in others:
        pairs = itertools.combinations(ranked, 2)
        if swaps := [f"{b} passes {a}" for a, b in pairs if values[a] > values[b] and other[a] < other[b]]:
            yield f"The ranking by IQM changes with '{how}' in place of '{used}': {some_of(swaps)}."
