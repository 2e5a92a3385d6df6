"""Which of the runs and published scores a study is about, and which of its methods each belongs to."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rollbook.analysis.loading import Opened, with_envs_joined
from rollbook.analysis.study.settings import MethodSettings, Settings
from rollbook.core.configs import config_text
from rollbook.core.findings import Finding, deliver, finding
from rollbook.core.text import some_of, suggest
from rollbook.query import Runs, groups
from rollbook.query.run_view import RunView

if TYPE_CHECKING:
    import pandas as pd

_TABLE_KEYS = ("algo", "env", "seed")


def chosen_runs(study: Settings, runs: Runs, found: list[Finding] | None = None) -> Runs:
    """Filters the runs, and gives them their methods' labels. A filter on the algo may name either."""
    where = _filter(study)
    if study.without:
        runs = runs.of([view for view in runs.members if view.id not in study.without])
    runs = runs.where(**where) if where else runs
    if study.envs:
        runs = runs.where(env=list(study.envs))
    if not study.methods:
        return runs
    views = [view for method in wanted_methods(study) for view in _runs_of(method, runs)]
    noted = [one for method in wanted_methods(study) for one in _joined_variants(method, study.by, runs)]
    uses = Counter((view.cache_key, view.rename.key, view.seed_indices) for view in views)
    if shared := [view.id for view in views if uses[view.cache_key, view.rename.key, view.seed_indices] > 1]:
        message = f"Some runs belong to several methods: {some_of(list(dict.fromkeys(shared)))}"
        noted.append(finding("shared-runs", message, shared))
    deliver(noted, found)
    return runs.of(views)


def whole_runs(study: Settings, runs: Runs, found: list[Finding] | None = None) -> Runs:
    """Chooses runs for a list, to which a filter on the tasks or agents within a run does not apply."""
    if inner := keys_within_runs(study, runs, study.metric):
        study = replace(
            study,
            where={key: wanted for key, wanted in study.where.items() if key not in inner},
            envs=() if "env" in inner else study.envs,
            methods=() if any(inner & set(one.conditions) for one in study.methods) else study.methods,
        )
    if study.envs:
        runs, _, joined = with_envs_joined(Opened(runs), study.envs)
        deliver(joined, found)
    return chosen_runs(study, runs, found)


def keys_within_runs(study: Settings, runs: Runs, metric: str | None) -> set[str]:
    """Those of the study's keys that get their values from the metric's name or from its episodes."""
    if metric is None:
        return set()
    keys, whole = filtered_keys(study), {view.id: view for view in runs.members}
    unsplit = set(map(id, runs.members))
    parts = [view for view in runs.split(metric, keys, []).members if id(view) not in unsplit]
    pairs = [(view.info, whole[view.id].info) for view in parts]
    return {
        key
        for key in ("algo", *keys)
        if any(groups.lookup(part, None, key) != groups.lookup(run, None, key) for part, run in pairs)
    }


def chosen_rows(study: Settings, scores: pd.DataFrame, *, beside_runs: bool) -> pd.DataFrame:
    """Beside runs, a filter on a config key leaves published scores alone, since they have no config."""
    import pandas as pd

    where = _filter(study)
    if not beside_runs and (others := [key for key in where if key not in _TABLE_KEYS]):
        raise ValueError(f"a score table is filtered by algo, env or seed, not by {others[0]!r}")
    scores = _rows_where(scores, {key: wanted for key, wanted in where.items() if key in _TABLE_KEYS})
    scores = _rows_where(scores, {"env": list(study.envs)} if study.envs else {})
    if not study.methods:
        return scores
    parts = [
        _rows_where(scores, method.conditions).assign(algo=method.label) for method in wanted_methods(study)
    ]
    return pd.concat(parts, ignore_index=True)


def unmatched(study: Settings, runs: Runs, scores: pd.DataFrame | None) -> list[str]:
    """A message for each of the study's methods and envs that nothing matches, before any filter."""
    if not study.methods and not study.envs:
        return []
    infos = runs.infos()

    def values(key: str) -> set[str]:
        found = {groups.SeedRun(info, seed, 0).value(key) for info in infos for seed in info.seeds} - {None}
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
        if _runs_of(method, runs) or (scores is not None and len(_rows_where(scores, method.conditions))):
            continue
        cause = "no one run has all of " + _conditions(method.conditions)
        for key, wanted in method.conditions.items():
            try:
                groups.check_keys([key] * (key != "tag"), infos)
            except KeyError as error:
                cause = error.args[0]
                break
            if not runs.where(**{key: wanted}):
                text = config_text(_listed(wanted)[0])
                cause = f"none has {key} = {text}; {suggest(text, values(key))}"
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
    return [*study.by, *study.where, *(key for method in study.methods for key in method.where)]


def nothing_matches(study: Settings, count: int) -> ValueError:
    if not count:
        return ValueError(f"no runs found in {', '.join(study.paths) or 'the study'}")
    return ValueError(f"nothing matches {_conditions(study.where) or 'the study'}: none of the {count} runs")


def _conditions(where: Mapping[str, Any]) -> str:
    return " and ".join(f"{key}={config_text(_listed(wanted)[0])}" for key, wanted in where.items())


def wanted_methods(study: Settings) -> list[MethodSettings]:
    named = [method for method in study.methods if method.label in _listed(study.where.get("algo"))]
    return named or list(study.methods)


def wanted_envs(study: Settings) -> list[str]:
    return [env for env in study.envs if env in _listed(study.where.get("env", env))]


def _filter(study: Settings) -> dict[str, Any]:
    """The filter on the runs as they were logged, which is without one that names methods."""
    names_methods = any(method.label in _listed(study.where.get("algo")) for method in study.methods)
    return {key: wanted for key, wanted in study.where.items() if key != "algo" or not names_methods}


def _runs_of(method: MethodSettings, runs: Runs) -> list[RunView]:
    labels = {"algo": method.label, "variant": None}
    return [replace(view, labels=view.labels | labels) for view in _matching(method, runs)]


def _joined_variants(method: MethodSettings, keys: Iterable[str], runs: Runs) -> Iterator[Finding]:
    by = ["env", *(key for key in (*method.tune, *keys) if key != "algo")]
    together = defaultdict(list)
    for info in (view.info for view in _matching(method, runs)):
        if not info.excluded:
            together[groups.SeedRun(info, None, 0).group(by)].append(info)
    if infos := [one for own in together.values() if len({one.variant for one in own}) > 1 for one in own]:
        names = sorted({groups.SeedRun(info, None, 0).value("algo") for info in infos})
        message = (
            f"The method {method.label} averages runs that are otherwise kept apart: {some_of(names)}. "
            "Its `where` can name one of them as the algo."
        )
        yield finding("joined-variants", message, [info.id for info in infos])


def _matching(method: MethodSettings, runs: Runs) -> list[RunView]:
    where = method.conditions
    try:
        views = runs.where(**where).members
    except KeyError:  # Only runs that a filter has left out have the key.
        return []
    # "ppo" also matches the runs that are shown as "ppo big", unless some are shown as plain "ppo".
    shown = [groups.SeedRun(view.info, None, 0).value("algo") for view in views]
    return [view for view, name in zip(views, shown, strict=True) if name == where.get("algo")] or views


def _rows_where(scores: pd.DataFrame, where: Mapping[str, Any]) -> pd.DataFrame:
    for key, wanted in where.items():
        allowed = list(map(str, _listed(wanted)))
        scores = scores[scores[key].astype(str).isin(allowed)] if key in _TABLE_KEYS else scores.iloc[:0]
    return scores


def _listed(wanted: Any) -> list[Any]:
    return (
        (list(wanted) or [""]) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    )
