"""What is left to run: for each method and env of a study, the state of each planned seed."""

from __future__ import annotations

import itertools
import os
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from rollbook import findings
from rollbook.analysis import palette, selection, sources
from rollbook.analysis.default_metric import default_metric
from rollbook.analysis.settings import Settings
from rollbook.model import RunInfo
from rollbook.query import Runs, groups
from rollbook.query.reduce.axes import MOST_SLACK

# The best first: a seed with several runs has the state of the one that got furthest.
STATES = ("finished", "running", "short", "crashed")


@dataclass
class Cell:
    """The seeds of one method on one env. `None` stands for a run that has no seed."""

    algo: str
    env: str
    planned: int
    where: dict[str, Any]
    finished: list[int | None] = field(default_factory=list)
    running: list[int | None] = field(default_factory=list)
    short: list[int | None] = field(default_factory=list)  # Finished, but before the study's budget.
    crashed: list[int | None] = field(default_factory=list)  # Or failed.
    missing: list[int] = field(default_factory=list)


def opened_so_far(study: Settings, **loading: Any) -> sources.Opened:
    """Before the first job has begun, a study file's folder of runs does not exist."""
    absent = [path for path in study.paths if study.places and "://" not in path and not os.path.exists(path)]
    for path in absent:
        findings.add("not-started", f"{study.at('paths')}{path} does not exist yet")
    paths = [path for path in study.paths if path not in absent]
    return sources.load_results(replace(study, paths=paths), runs_to_come=True, **loading)


def cells(study: Settings, opened: sources.Opened) -> list[Cell]:
    """Without `seeds` in the study, as many are planned as the fullest cell of runs has."""
    runs = opened.runs.split(study.metric, selection.filtered_keys(study)) if study.metric else opened.runs
    runs, table = sources.with_envs_joined(runs, opened.scores, study.envs)
    for message in selection.unmatched(study, runs, table):
        findings.add("not-started", message)
    seeds: dict[tuple[str, str], dict[object, str]] = defaultdict(dict)
    runs = runs.of(selection.chosen_runs(study, runs).included())
    short = _short_of_budget(study, runs)
    chosen = [
        groups.SeedRun(info, seed, 0)
        for view in runs.members
        for info in [view.info]
        for _, seed in view.seeds(info)
    ]
    labels = groups.labels(study.by, chosen)
    for run in sorted(chosen, key=lambda run: STATES.index(_state(run.info, short))):
        own = seeds[labels[run.group(study.by)], run.value("env")]
        own.setdefault(run.info.id if run.seed is None else run.seed, _state(run.info, short))
    planned = study.seeds or max(map(len, seeds.values()), default=1)
    uses = Counter(seed for own in seeds.values() for seed in own if isinstance(seed, int))
    rows = () if table is None else selection.chosen_rows(study, table, beside_runs=True).itertuples()
    published = set()
    for row in rows:
        seeds[row.algo, row.env][row.seed] = "finished"
        published.add(row.algo)

    wheres = {method.label: dict(method.where) for method in selection.wanted_methods(study)}
    found = sorted({algo for algo, _ in seeds}, key=palette.natural_order)
    algos = [
        one
        for label in wheres
        for one in [a for a in found if palette.method_of(a, list(wheres)) == label] or [label]
    ]
    envs = selection.wanted_envs(study) or sorted({env for _, env in seeds}, key=palette.natural_order)
    result = []
    for algo, env in itertools.product(algos or found, envs):
        own = seeds.get((algo, env), {})
        cell = Cell(algo, env, len(own) if algo in published else planned, wheres.get(algo) or {"algo": algo})
        for seed in sorted(own, key=lambda seed: groups.sort_key([seed])):
            getattr(cell, own[seed]).append(seed if isinstance(seed, int) else None)
        # First the numbers that the other cells use, so that a gap is filled with the same seeds.
        numbers = itertools.chain(
            sorted(uses, key=lambda seed: (-uses[seed], seed)),
            (n for n in itertools.count(min(uses, default=0)) if n not in uses),
        )
        cell.missing = sorted(
            itertools.islice((n for n in numbers if n not in own), max(cell.planned - len(own), 0))
        )
        result.append(cell)
    return result


def _short_of_budget(study: Settings, runs: Runs) -> set[str]:
    """The runs that get no score at the budget. Only the points of those in doubt are read."""
    if study.until is None:
        return set()
    ends = {info.id: info.last_step for info in runs.infos()}
    short = {id for id, end in ends.items() if end is not None and end < (1 - MOST_SLACK) * study.until}
    doubtful = runs.of([v for v in runs.members if v.id not in short and (ends[v.id] or 0) < study.until])
    # It raises where none of them has the metric, or gets there.
    with findings.collect() as found, suppress(KeyError, ValueError):
        named, metric = (doubtful, study.metric) if study.metric else default_metric(doubtful)[:2]
        named.scores(metric, by="run", clock=study.clock, until=study.until)
    return short.union(*(one.runs for one in found if one.code == "short-of-budget"))


def _state(info: RunInfo, short: set[str]) -> str:
    if info.status in ("failed", "crashed", "running"):
        return "running" if info.status == "running" else "crashed"
    return "short" if info.id in short else "finished"
