"""What is left to run: for each method and env of a study, the state of each planned seed."""

from __future__ import annotations

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rollbook.analysis import matching, palette
from rollbook.analysis.dataset import labelled
from rollbook.analysis.default_metric import default_metric
from rollbook.analysis.loading import Opened, load_results
from rollbook.analysis.study.settings import MethodSettings, Settings
from rollbook.analysis.sweeps.sweep_scores import spaces_of
from rollbook.core.findings import Finding, finding
from rollbook.core.model import RunInfo
from rollbook.query import Runs, groups
from rollbook.query.reduce.axes import MOST_SLACK
from rollbook.query.reduce.score_kinds import ScoreRule
from rollbook.query.reduce.scores import ShortOfBudget

# The best first: a seed with several runs has the state of the one that got furthest.
STATES = ("finished", "running", "short", "crashed")
_FRESH = " (fresh seeds)"

_Methods = Mapping[str, MethodSettings]
_States = dict[object, str]  # By seed, or by the id of a run that has none.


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


@dataclass(frozen=True)
class Status:
    cells: list[Cell]
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class _Row:
    """Runs that are planned alike. `method` is empty in a study that lists none."""

    method: str
    label: str
    is_fresh: bool = False
    where: dict[str, Any] = field(default_factory=dict, compare=False)


def opened_so_far(study: Settings, **loading: Any) -> Opened:
    """Before the first job has begun, a study file's folder of runs does not exist."""
    absent = [path for path in study.paths if study.places and "://" not in path and not os.path.exists(path)]
    found = [finding("not-started", f"{study.at('paths')}{path} does not exist yet") for path in absent]
    paths = [path for path in study.paths if path not in absent]
    opened = load_results(replace(study, paths=paths), runs_to_come=True, **loading)
    return opened._replace(findings=(*found, *opened.findings))


def status_of(study: Settings, opened: Opened) -> Status:
    """Each setting of a tuned method has cells of its own, and so have its fresh seeds."""
    runs, table, found = labelled(study, opened)
    found += [finding("not-started", message) for message in matching.unmatched(study, runs, table)]
    runs = runs.of(matching.chosen_runs(study, runs, found).included(found))
    short = _short_of_budget(study, runs)
    methods = {method.label: method for method in matching.wanted_methods(study)}
    seeds: dict[tuple[_Row, str], _States] = defaultdict(dict)
    for row, run in sorted(
        _rows(study, methods, runs), key=lambda pair: STATES.index(_state(pair[1].info, short))
    ):
        own = seeds[row, run.value("env")]
        own.setdefault(run.info.id if run.seed is None else run.seed, _state(run.info, short))
    plans = {label: _plan(study, methods.get(label), seeds) for label in methods or [""]}
    published = set()
    for score in () if table is None else matching.chosen_rows(study, table, beside_runs=True).itertuples():
        method = methods.get(score.algo) or MethodSettings(str(score.algo))
        published.add(row := _Row(method.label if methods else "", method.label, where=method.conditions))
        seeds[row, score.env][score.seed] = "finished"

    envs = matching.wanted_envs(study) or sorted({env for _, env in seeds}, key=palette.natural_order)
    result = []
    for row, env in _due(methods, list(seeds), envs):
        own = seeds.get((row, env), {})
        fresh = methods[row.method].fresh_seeds if row.is_fresh else ()
        planned, numbers = (len(fresh), list(fresh)) if fresh else plans[row.method]
        cell = Cell(row.label, env, len(own) if row in published else planned, row.where)
        for seed in sorted(own, key=lambda seed: groups.sort_key([seed])):
            getattr(cell, own[seed]).append(seed if isinstance(seed, int) else None)
        cell.missing = sorted([n for n in numbers if n not in own][: max(cell.planned - len(own), 0)])
        result.append(cell)
    return Status(result, (*found,))


def _rows(study: Settings, methods: _Methods, runs: Runs) -> Iterator[tuple[_Row, groups.SeedRun]]:
    """Each seed of each run, with its row."""
    chosen = groups.seed_runs(runs.members)
    by = groups.as_keys(["algo", *study.by]) if methods else study.by
    labels = groups.labels(by, chosen)
    spaces = spaces_of(study, runs.infos()) if any(method.tune for method in methods.values()) else {}
    for run in chosen:
        label = labels[run.group(by)]
        algo = run.value("algo")
        method = methods.get(algo) or MethodSettings(algo)
        if set(method.tune) - set(by):
            label += f" {spaces[algo].labels[run.info.id]}"
        keys = [key for key in (*by, *method.tune) if key not in ("algo", "env")]
        where = method.conditions if "algo" in by else {}
        where |= {key: groups.lookup(run.info, run.seed, key) for key in keys}
        is_fresh = bool(method.tune) and run.seed in method.fresh_seeds
        yield _Row(algo if methods else "", label + _FRESH * is_fresh, is_fresh, where), run


def _plan(
    study: Settings, method: MethodSettings | None, seeds: Mapping[tuple[_Row, str], _States]
) -> tuple[int, list[int]]:
    """How many seeds a cell is to have, and the numbers to take, first those that other cells use most.

    Without `seeds` in the study, or in a search that fresh seeds follow, it is as many as the fullest has.
    """
    tuned, fresh = (method.label, method.fresh_seeds) if method and method.tune else (None, ())
    searched = [own for (row, _), own in seeds.items() if row.method == tuned and not row.is_fresh]
    peers = searched or list(seeds.values())
    planned = (not fresh and study.seeds) or max(map(len, peers), default=study.seeds or 1)
    uses = Counter(seed for own in peers for seed in own if isinstance(seed, int))
    numbers = itertools.chain(
        sorted(uses, key=lambda seed: (-uses[seed], seed)),
        (n for n in itertools.count(min(uses, default=0)) if n not in uses),
    )
    return planned, list(itertools.islice((n for n in numbers if n not in fresh), planned))


def _due(methods: _Methods, seen: list[tuple[_Row, str]], envs: list[str]) -> Iterator[tuple[_Row, str]]:
    """Every row is due on every env, unless its method picks a setting for each."""
    rows = sorted({row for row, _ in seen}, key=lambda row: palette.natural_order(row.label))
    if not methods:
        yield from itertools.product(rows, envs)
    for label, method in methods.items():
        for is_fresh in (False, True) if method.tune and method.fresh_seeds else (False,):
            own = [row for row in rows if (row.method, row.is_fresh) == (label, is_fresh)]
            due = list(itertools.product(own, envs))
            due = list(filter(set(seen).__contains__, due)) if method.tune_per_env else due
            begun = {env for _, env in due}
            to_come = _Row(label, label + _FRESH * is_fresh, is_fresh, method.conditions)
            yield from due + [(to_come, env) for env in envs if env not in begun]


def _short_of_budget(study: Settings, runs: Runs) -> set[str]:
    """The runs that get no score at the budget. Only the points of those in doubt are read."""
    if study.until is None:
        return set()
    ends = {info.id: info.last_step for info in runs.infos()}
    short = {id for id, end in ends.items() if end is not None and end < (1 - MOST_SLACK) * study.until}
    doubtful = runs.of([v for v in runs.members if v.id not in short and (ends[v.id] or 0) < study.until])
    try:
        named, metric = (doubtful, study.metric) if study.metric else default_metric(doubtful, [])[:2]
        return short | named.score_seeds(metric, ScoreRule(until=study.until), ["run"], study.clock, []).short
    except ShortOfBudget:
        return short | {view.id for view in doubtful.members}
    except (KeyError, ValueError):  # None of them has the metric.
        return short


def _state(info: RunInfo, short: set[str]) -> str:
    if info.status in ("failed", "crashed", "running"):
        return "running" if info.status == "running" else "crashed"
    return "short" if info.id in short else "finished"
