"""Opens a study's paths and sources, each as runs or else as a table of final scores."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from rollbook.analysis.study.settings import Settings, SourceSettings
from rollbook.core import findings
from rollbook.core.text import some_of, suggest
from rollbook.query import Runs, load, packed
from rollbook.query.discovery.copies import distinct
from rollbook.query.discovery.env_names import with_one_spelling
from rollbook.query.discovery.sources import keep_sources_apart
from rollbook.query.executor import Executor
from rollbook.query.rescaling import with_step_scale

if TYPE_CHECKING:
    import pandas as pd


class Opened(NamedTuple):
    runs: Runs
    scores: pd.DataFrame | None = None


Results: TypeAlias = "Runs | pd.DataFrame | Mapping[str, Any] | Opened"

# A log that lacks a step column also reads as a score table, with such columns for its envs.
_LOGGED = re.compile(r"(?<![a-z])(rewards?|returns?|loss|steps?|episodes?|epoch|iteration)(?![a-z])", re.I)


def load_runs(study: Settings, **loading: Any) -> Runs:
    return load_results(study, runs_to_come=True, **loading).runs


def load_results(study: Settings, *, runs_to_come: bool = False, **loading: Any) -> Opened:
    """With `runs_to_come`, the study's own paths are logs, and may be empty."""
    own = SourceSettings("", study.pattern, study.step, as_scores=study.as_scores)
    # A source comes first, so that its options hold where it lies within one of the paths.
    entries = [(f"sources.{number}.path", [one.path], one) for number, one in enumerate(study.sources)]
    entries += [("paths", list(study.paths), own)] * bool(study.paths)
    found = []
    for key, paths, options in entries:
        if study.places and (
            lost := [path for path in paths if "://" not in path and not os.path.exists(path)]
        ):
            folder, name = os.path.split(lost[0])
            near = suggest(name, os.listdir(folder) if os.path.isdir(folder) else ())
            raise FileNotFoundError(f"{study.at(key)}{lost[0]} does not exist; {near}")
        read = _runs_beside_tables if options is own and runs_to_come else _runs_or_scores
        found.append(read(paths, options, loading))
    runs = found[0].runs if len(found) == 1 else Runs([], Executor(**loading))
    if len(found) > 1:
        rooted = [
            (paths[0], view)
            for (_, paths, _), one in zip(entries, found, strict=True)
            for view in one.runs.members
        ]
        runs = Runs(distinct(rooted), runs.executor)
        kept = set(map(id, runs.members))
        unnamed = {one.path for one in study.sources if one.algo is None}
        keep_sources_apart([(root, view) for root, view in rooted if id(view) in kept], unnamed)
    runs = runs.renamed(study.rename) if study.rename else runs
    return _with_tables(runs, [one.scores for one in found])


def _with_tables(runs: Runs, scores: Iterable[pd.DataFrame | None]) -> Opened:
    if not (tables := [table for table in scores if table is not None]):
        return Opened(runs)
    import pandas as pd

    return Opened(runs, pd.concat(tables, ignore_index=True))


def _runs(paths: Sequence[str], options: SourceSettings, loading: dict[str, Any]) -> Runs:
    if len(paths) == 1 and paths[0].endswith(packed.SUFFIX):
        return Runs(packed.read(paths[0]), Executor(**loading))
    runs = load(paths, pattern=options.pattern, step=options.step, rename=options.rename, **loading)
    views = runs.members
    if options.step_scale is not None:
        views = [with_step_scale(view, options.step_scale) for view in views]
    if options.algo is not None:
        views = [replace(view, labels=view.labels | {"algo": options.algo}) for view in views]
    return Runs(views, runs.executor)


def _runs_beside_tables(paths: Sequence[str], options: SourceSettings, loading: dict[str, Any]) -> Opened:
    """A file that is named beside runs, and holds none, may be a table of published scores."""
    with findings.collect() as found:
        runs = _runs(paths, options, loading)
    tables = {}
    if runs and len(paths) > 1:
        read = {view.source.path for view in runs.members}
        for path in paths:
            if os.path.isfile(path) and os.path.abspath(path) not in read:
                with suppress(ValueError):
                    with findings.collect() as own:
                        scores = _runs_or_scores([path], options, loading).scores
                    if scores is not None:
                        tables[path] = scores
                        findings.pass_on(own)
    if tables:
        runs = _runs([path for path in paths if path not in tables], options, loading)
    else:
        findings.pass_on(found)
    return _with_tables(runs, tables.values())


def _runs_or_scores(paths: Sequence[str], options: SourceSettings, loading: dict[str, Any]) -> Opened:
    from rollbook.readers.scores import load_scores

    if options.as_scores:
        scores = load_scores(paths)
    else:
        with findings.collect() as found:
            try:
                opened = _runs_beside_tables(paths, options, loading)
                refusal = f"no runs found in {', '.join(paths)}"
            except ValueError as error:
                opened, refusal = Opened(Runs([])), str(error).rstrip(".")
        if opened.runs:
            findings.pass_on(found)
            return opened
        if reasons := [one.message.rstrip(".") for one in found if one.code == "passed-over"]:
            refusal += f" ({some_of(reasons, 3)})"
        try:
            with findings.collect() as of_scores:
                scores = load_scores(paths)
        except ValueError as error:
            raise ValueError(f"{refusal}. Nor does it read as a score table: {error}") from None
        if any(_LOGGED.search(label) for name in ("algo", "env") for label in scores[name].unique()):
            raise ValueError(f"{refusal}. If it is a table of final scores, add --scores.")
        findings.pass_on(of_scores)
    return Opened(Runs([]), scores if options.algo is None else scores.assign(algo=options.algo))


def as_opened(results: Results) -> Opened:
    from rollbook.stats.frames import as_frame
    from rollbook.stats.samples import require_no_steps

    if isinstance(results, Runs):
        return Opened(results)
    runs, scores = results if isinstance(results, Opened) else (Runs([]), results)
    if scores is None:
        return Opened(runs)
    frame = as_frame(scores)
    require_no_steps(scores, frame)
    if isinstance(scores, Mapping):
        frame["env"] = [env if isinstance(env, str) else f"task {env}" for env in frame["env"]]
    return Opened(runs, frame.astype({"algo": str, "env": str}))


def with_envs_joined(runs: Runs, scores: pd.DataFrame | None, preferred: Sequence[str]) -> Opened:
    """`load` has joined the spellings within each source. This joins them across sources and score tables."""
    others = [] if scores is None else zip(scores["algo"], scores["env"], strict=True)
    members, names = with_one_spelling(runs.members, others, preferred)
    if not names:
        return Opened(runs, scores)
    return Opened(
        runs.of(members), None if scores is None else scores.assign(env=scores["env"].replace(names))
    )
