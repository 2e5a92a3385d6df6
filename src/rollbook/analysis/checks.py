"""What a reviewer would ask about the scores of a study, beyond what reading the runs has found."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from rollbook.analysis.study.settings import Settings
from rollbook.core import findings
from rollbook.core.findings import Finding
from rollbook.core.model import RunInfo
from rollbook.core.text import some_of, suggest
from rollbook.query import Runs
from rollbook.query.reduce.axes import UNFINISHED

# The headings under which findings are listed, each with its codes and whether it needs logs.
_HEADINGS = {
    "Crashed or unfinished runs": (["unfinished"], True),
    "Faults in training": (["fault"], True),
    "Short runs": (["short-run", "unequal-budgets", "short-of-budget"], True),
    "Excluded runs": (["excluded"], True),
    "Missing environments": (["missing-env"], False),
    "NaN or infinite scores": (["nonfinite-score", "nonfinite-values"], False),
    "Uneven or few seeds": (["few-seeds"], False),
    "Repeated seeds": (["repeated-seed"], False),
    "Config differences within a group": (["pooled-settings"], True),
    "Ranking under other score definitions": (["ranking"], True),
}
_OTHER = "Other warnings"


class Check(NamedTuple):
    title: str
    findings: list[str]


def under_headings(found: Iterable[Finding], *, has_logs: bool) -> list[Check]:
    titles = {code: title for title, (codes, _) in _HEADINGS.items() for code in codes}
    listed: dict[str, list[str]] = {
        title: [] for title, (_, needs) in _HEADINGS.items() if has_logs or not needs
    }
    listed[_OTHER] = []
    for finding in found:
        code = "fault" if finding.code.startswith("fault-") else finding.code
        listed.setdefault(titles.get(code, _OTHER), []).append(finding.message)
    return [Check(title, list(dict.fromkeys(messages))) for title, messages in listed.items()]


def runs_of(rows: pd.DataFrame) -> list[str]:
    return list(rows["run"].dropna()) if "run" in rows else []


def unfinished(infos: Iterable[RunInfo], scores: pd.DataFrame, repeated: set[str]) -> None:
    """`repeated` are the runs that share a seed, whose own finding says which of them count."""
    scored = set(scores["run"])
    for info in infos:
        if info.status in UNFINISHED and not info.excluded:
            where = "" if info.last_step is None else f" at step {info.last_step:,}"
            fate = " It counts with what it recorded." if info.id in scored else " It has no score."
            message = f"{info.id} {UNFINISHED[info.status]}{where}.{fate * (info.id not in repeated)}"
            findings.add("unfinished", message, [info.id])


def published(study: Settings, rows: pd.DataFrame, *, beside_runs: bool) -> None:
    if beside_runs:
        algos = some_of(list(rows["algo"].unique()))
        message = (
            f"{algos}: the scores are as given in a table, whatever the budget and definition of the others."
        )
        findings.add("published-scores", message)
    elif study.how != "final" or study.until or study.smooth or set(study.by) - {"algo", "env"}:
        raise ValueError(
            "A score table has one score a run and no config, so 'how', 'until' and 'by' do not apply."
        )


def unknown_ids(study: Settings, runs: Runs) -> None:
    """A slip in a file's `without` would leave in the run that it meant to leave out."""
    ids = {view.id for view in runs.members}
    for id in study.without if "without" in study.places else ():
        if id not in ids:
            findings.add("unknown-run", f"{study.at('without')}no run has the id {id!r}; {suggest(id, ids)}")


def nonfinite(unusable: pd.DataFrame) -> None:
    for place, row in enumerate(unusable.itertuples()):
        name = f"{row.algo} on {row.env}" + ("" if pd.isna(row.seed) else f", seed {row.seed}")
        message = f"{name} scores {row.score}, and is left out. If it diverged, that flatters {row.algo}."
        findings.add("nonfinite-score", message, runs_of(unusable.iloc[[place]]))


def missing_envs(scores: pd.DataFrame, envs: list[str], shared: list[str]) -> None:
    for algo, present in scores.groupby("algo")["env"].agg(set).items():
        if absent := [env for env in envs if env not in present]:
            them = "it" if len(absent) == 1 else "them"
            message = f"{algo} has no score on {some_of(absent, 8)}, so no aggregate includes {them}."
            findings.add("missing-env", message)
    if envs and not shared:
        message = "No environment has every algorithm, so there are no aggregates. Choose some with --where."
        findings.add("missing-env", message)


def few_seeds(scores: pd.DataFrame) -> None:
    counts = scores.groupby(["algo", "env"]).size()
    usual = counts.mode().max()
    for (algo, count), own in counts.groupby([counts.index.get_level_values("algo"), counts]):
        envs = some_of(list(own.index.get_level_values("env")))
        if count == 1:
            findings.add(
                "few-seeds", f"{algo} has a single seed on {envs}, which gives no interval. Run at least 3."
            )
        elif count != usual:
            findings.add("few-seeds", f"{algo} has {count} seeds on {envs}, where most groups have {usual}.")
    if usual == 2:
        findings.add(
            "few-seeds", "Most groups have 2 seeds, too few for intervals to be trusted. Run at least 3."
        )


def reversals(rankings: dict[str, dict[str, float]], lower_is_better: bool) -> None:
    (used, values), *others = rankings.items()
    ranked = sorted(values, key=lambda algo: -values[algo])
    for how, other in others:
        pairs = itertools.combinations(ranked, 2)
        if swaps := [
            f"{a} passes {b}" if lower_is_better else f"{b} passes {a}"
            for a, b in pairs
            if values[a] > values[b] and other[a] < other[b]
        ]:
            findings.add(
                "ranking", f"The ranking by IQM changes with '{how}' in place of '{used}': {some_of(swaps)}."
            )
