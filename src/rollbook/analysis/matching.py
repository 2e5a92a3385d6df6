"""Which of the runs and published scores a study is about, and which of its methods each belongs to."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any

from rollbook.analysis.loading import Opened, with_envs_joined
from rollbook.analysis.study.settings import MethodSettings, Settings
from rollbook.core.configs import config_text
from rollbook.core.filters import ORDERS, Condition, conditions, listed
from rollbook.core.findings import Finding, deliver, finding
from rollbook.core.text import some_of, suggest
from rollbook.query import Runs, filtering, groups
from rollbook.query.run_view import RunView

if TYPE_CHECKING:
    import pandas as pd

_TABLE_KEYS = ("algo", "env", "seed")
_ON_ALGO = ("algo", "algo!=")


def chosen_runs(study: Settings, runs: Runs, found: list[Finding] | None = None) -> Runs:
    """Filters the runs, and gives them their methods' labels. A filter on the algo may name either."""
    runs = _under_named_settings(study, runs.with_expressions(study.expressions))
    if study.without:
        runs = runs.of([view for view in runs.members if view.id not in study.without])
    if where := _common_filter(study):
        runs = runs.where(where)
    if study.envs:
        runs = runs.where(env=list(study.envs))
    if not study.methods:
        return runs
    views: list[RunView] = []
    noted: list[Finding] = []
    for method in wanted_methods(study):
        own = runs.where(on_algo) if (on_algo := _algo_filter(study, method)) else runs
        matching, labels = _matching(method, own), {"algo": method.label, "variant": None}
        views += [replace(view, labels=view.labels | labels, until=method.until) for view in matching]
        noted += _joined_variants(method, study.by, matching)
    uses = Counter((view.cache_key, view.rename.key, view.seed_indices, view.until) for view in views)
    if shared := [
        view.id for view in views if uses[view.cache_key, view.rename.key, view.seed_indices, view.until] > 1
    ]:
        message = f"Some runs belong to several methods: {some_of(list(dict.fromkeys(shared)))}"
        noted.append(finding("shared-runs", message, shared))
    deliver(noted, found)
    return runs.of(views)


def _under_named_settings(study: Settings, runs: Runs) -> Runs:
    """A filter may name a row of a table, such as "ppo lr=0.1", which runs get once their settings part."""
    wanted = [one for one in (*conditions(study.where), *_of_methods(study)) if one.subject == "algo"]
    names = {str(name) for one in wanted for name in listed(one.value) if "=" in str(name)}
    if not names or names <= set(map(groups.shown_algo, runs.infos([]))):
        return runs
    return runs.with_settings_apart()


def whole_runs(study: Settings, runs: Runs, found: list[Finding] | None = None) -> Runs:
    """Chooses runs for a list, to which a filter on the tasks or agents within a run does not apply."""
    if inner := keys_within_runs(study, runs, study.metric):
        study = replace(
            study,
            where={one.key: one.value for one in conditions(study.where) if one.subject not in inner},
            envs=() if "env" in inner else study.envs,
            methods=() if any(one.subject in inner for one in _of_methods(study)) else study.methods,
        )
    if study.envs:
        runs, _, joined = with_envs_joined(Opened(runs), study.envs)
        deliver(joined, found)
    return chosen_runs(study, runs, found)


def keys_within_runs(study: Settings, runs: Runs, metric: str | None) -> set[str]:
    """Those of the study's keys that get their values from the metric's name or from its episodes."""
    if metric is None:
        return set()
    runs = runs.with_expressions(study.expressions)
    keys, whole = filtered_keys(study), {view.id: view for view in runs.members}
    unsplit = set(map(id, runs.members))
    parts = [view for view in runs.split(metric, keys, []).members if id(view) not in unsplit]
    pairs = [(view.info, whole[view.id].info) for view in parts]
    return {
        key
        for key in ("algo", *keys)
        if any(
            key not in part.facts and groups.lookup(part, None, key) != groups.lookup(run, None, key)
            for part, run in pairs
        )
    }


def chosen_rows(study: Settings, scores: pd.DataFrame, *, beside_runs: bool) -> pd.DataFrame:
    """Beside runs, a filter on a config key leaves published scores alone, since they have no config."""
    import pandas as pd

    wanted = conditions(_common_filter(study))
    if not beside_runs and (others := [one.subject for one in wanted if one.subject not in _TABLE_KEYS]):
        raise ValueError(f"a score table is filtered by algo, env or seed, not by {others[0]!r}")
    scores = _rows_where(scores, {one.key: one.value for one in wanted if one.subject in _TABLE_KEYS})
    scores = _rows_where(scores, {"env": list(study.envs)} if study.envs else {})
    if not study.methods:
        return scores
    parts = [
        _rows_where(_rows_where(scores, _algo_filter(study, one)), one.conditions).assign(algo=one.label)
        for one in wanted_methods(study)
    ]
    return pd.concat(parts or [scores.iloc[:0]], ignore_index=True)


def chosen_by_score(study: Settings, runs: Runs) -> Iterator[Finding]:
    keyed = [
        one for one in (*conditions(study.where), *_of_methods(study)) if one.subject not in groups.LABELS
    ]
    infos = runs.infos([]) if keyed else []
    if on_scores := [one for one in keyed if infos and filtering.is_metric(one.subject, infos)]:
        message = f"Seeds are chosen by their outcome ({some_of(on_scores)}), so the results are biased."
        yield finding("chosen-by-score", message)


def unmatched(study: Settings, runs: Runs, scores: pd.DataFrame | None) -> list[str]:
    """A message for each of the study's methods and envs that nothing matches, before any filter."""
    if not study.methods and not study.envs:
        return []
    runs = _under_named_settings(study, runs)
    infos = runs.infos([])

    def values(key: str) -> set[str]:
        found = {groups.SeedRun(info, seed).value(key) for info in infos for seed in info.seeds} - {None}
        return set(
            map(config_text, found | (set(scores[key]) if scores is not None and key in scores else set()))
        )

    envs = values("env")
    messages = [
        f"{study.at('envs')}no run has the env {env!r}; {suggest(env, envs)}"
        for env in study.envs
        if env not in envs
    ]
    for number, method in enumerate(study.methods):
        if _matching(method, runs) or (scores is not None and len(_rows_where(scores, method.conditions))):
            continue
        cause = "no one run has all of " + _conditions(method.conditions)
        for one in conditions(method.conditions):
            try:
                if runs.where({one.key: one.value}):
                    continue
                cause = f"none has {one}"
                if one.operator == "=":
                    cause += "; " + suggest(str(one).removeprefix(f"{one.key}="), values(one.key))
            except KeyError as error:
                cause = error.args[0]
            break
        messages.append(
            f"{study.at(f'methods.{number}.where')}the method {method.label!r} matches no run: {cause}"
        )
    return messages


@contextmanager
def placing(study: Settings, key: str) -> Iterator[None]:
    """Starts the message of a `KeyError` with the place of that key in the study's file."""
    try:
        yield
    except KeyError as error:
        raise KeyError(study.at(key) + error.args[0]) from None


def filtered_keys(study: Settings) -> list[str]:
    """The keys that may name tasks or agents within a run. `return>400` is about seeds, not episodes."""
    wanted = (*conditions(study.where), *_of_methods(study))
    return [*study.by, *(one.subject for one in wanted if one.operator not in ORDERS)]


def _of_methods(study: Settings) -> list[Condition]:
    return [one for method in study.methods for one in conditions(method.conditions)]


def nothing_matches(study: Settings, count: int) -> ValueError:
    if not count:
        return ValueError(f"no runs found in {', '.join(study.paths) or 'the study'}")
    message = f"nothing matches {_conditions(study.where) or 'the study'}: none of the {count} runs"
    runs_together = any(re.search(r" \S+=", str(one)) for one in conditions(study.where))
    return ValueError(f"{message}; join conditions with `and`" if runs_together else message)


def _conditions(where: Mapping[str, Any]) -> str:
    return " and ".join(map(str, conditions(where)))


def wanted_methods(study: Settings) -> list[MethodSettings]:
    """Those that the filter names by label, or whose runs it may name by their logged algo."""
    kept, dropped = (listed(study.where.get(key, ())) for key in _ON_ALGO)
    takes_all = "algo" not in study.where or _logged_algos(study, kept)
    return [one for one in study.methods if (takes_all or one.label in kept) and one.label not in dropped]


def wanted_envs(study: Settings) -> list[str]:
    envs = list(study.envs)
    for one in conditions(study.where):
        if one.subject == "env":
            envs = list(compress(envs, filtering.passing(one, [(env,) for env in envs])))
    return envs


def _common_filter(study: Settings) -> dict[str, Any]:
    return {key: wanted for key, wanted in study.where.items() if key not in _ON_ALGO or not study.methods}


def _algo_filter(study: Settings, method: MethodSettings) -> dict[str, Any]:
    """Each entry of a filter on the algo is a method's label if it can be, and otherwise a logged algo."""
    where = {key: _logged_algos(study, listed(study.where[key])) for key in _ON_ALGO if key in study.where}
    if method.label in listed(study.where.get("algo")):
        del where["algo"]
    return where


def _logged_algos(study: Settings, entries: list[Any]) -> list[Any]:
    labels = {method.label for method in study.methods}
    # The text "a,b" stands for itself as well as for its parts.
    return [one for one in entries if str(one) not in labels and not set(str(one).split(",")) <= labels]


def _joined_variants(method: MethodSettings, keys: Iterable[str], views: list[RunView]) -> Iterator[Finding]:
    by = ["env", *(key for key in (*method.tune, *keys) if key != "algo")]
    together = defaultdict(list)
    for info in (view.info for view in views):
        if not info.excluded:
            together[groups.SeedRun(info).group(by)].append(info)
    if infos := [one for own in together.values() if len({one.variant for one in own}) > 1 for one in own]:
        names = sorted({groups.shown_algo(info) for info in infos})
        message = (
            f"The method {method.label} averages runs that are otherwise kept apart: {some_of(names)}. "
            "Its `where` can name one of them as the algo."
        )
        yield finding("joined-variants", message, [info.id for info in infos])


def _matching(method: MethodSettings, runs: Runs) -> list[RunView]:
    where = method.conditions
    try:
        views = runs.where(where).members
    except KeyError:  # Only runs that a filter has left out have the key.
        return []
    # "ppo" also matches the runs that are shown as "ppo big", unless some are shown as plain "ppo".
    return [view for view in views if groups.shown_algo(view.info) == where.get("algo")] or views


def _rows_where(scores: pd.DataFrame, where: Mapping[str, Any]) -> pd.DataFrame:
    for one in conditions(where):
        if one.subject not in _TABLE_KEYS:
            return scores.iloc[:0]
        # A table's labels may be numbers or text, whichever the filter gives.
        as_text = one if one.operator in ORDERS else one._replace(value=list(map(str, listed(one.value))))
        scores = scores[filtering.passing(as_text, [(str(value),) for value in scores[one.subject]])]
    return scores
