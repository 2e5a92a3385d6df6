"""Keeps runs whose settings differ from being averaged as seeds of one experiment."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from rollbook.core.model import RunInfo
from rollbook.labels.settings import setting_keys, setting_names
from rollbook.query.run_view import RunView


def with_settings_apart(views: Sequence[RunView], infos: Sequence[RunInfo]) -> list[RunView]:
    """Adds to each run's variant the settings that differ among its method's runs on some env.

    A key that only follows the env tells no runs apart. One that does is named on every env, so that a
    setting has one name throughout.
    """
    methods: dict[object, dict[str | None, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, info in enumerate(infos):
        if not info.excluded:
            methods[info.algo, info.variant][info.env].append(number)
    views = list(views)
    for by_env in methods.values():
        keys = sorted({key for own in by_env.values() for key in _keys([infos[at] for at in own])})
        numbers = [at for own in by_env.values() for at in own] if keys else []
        for at, name in zip(numbers, setting_names([infos[at] for at in numbers], keys), strict=True):
            info = infos[at]
            # Grouping by a variant's keys drops it, which is right only if they say all that it does.
            explained = (*info.variant_keys, *keys) if info.variant_keys or not info.variant else ()
            variant = " ".join(filter(None, [info.variant, name])) or None
            labels = {"variant": variant, "variant_keys": explained}
            views[at] = replace(views[at], labels=views[at].labels | labels)
    return views


def _keys(infos: list[RunInfo]) -> set[str]:
    """What tells the agents or tasks within one run apart is no setting."""
    keys = set(setting_keys(infos, budgets=False))
    runs = defaultdict(list)
    for info in infos if keys else ():
        runs[info.id].append(info)
    return keys.difference(*(setting_keys(parts) for parts in runs.values() if len(parts) > 1))
