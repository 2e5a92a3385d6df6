"""JSON whose keys name the runs, as in {env: {algo: {"seed_0": {"steps": [...], "return": [...]}}}}."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rollbook.core.model import ENV_STEP
from rollbook.labels.vocabulary import KNOWN_ENV, names_algorithm, seed_in
from rollbook.readers.configs import is_config
from rollbook.readers.facts import Facts
from rollbook.readers.formats.bundles import Bundle, bundled_runs, listed_curves
from rollbook.readers.formats.tables.schema import clock_of
from rollbook.readers.formats.trackers import json_starting
from rollbook.readers.names import SPLITS
from rollbook.readers.plugin import Format, FoundRun, Listing
from rollbook.readers.tabular.cells import numbers
from rollbook.readers.tabular.json_rows import read_json

_START = re.compile(r'\s*\{(\s*"[^"]*"\s*:\s*\{){1,4}\s*"[^"]*"\s*:\s*\[\s*[-\d]')
_MILLIONS = re.compile(r"millions?_(.*)")
_Keys = tuple[str, ...]


class NestedCurves(Format):
    name = "nested json"

    def claim(self, files: Listing) -> Iterator[FoundRun]:
        for path in json_starting(files, _START):
            with files.reading(path, self.name):
                if not is_config(path):
                    yield from bundled_runs(path, _parse)


def _parse(path: Path) -> Bundle:
    bundle: Bundle = {}
    leaves = _leaves(path)
    # One such object alone is an ordinary table, and so are train and eval side by side.
    if len(leaves) < 2 or any(re.fullmatch(SPLITS, keys[-1]) for keys in leaves):
        return bundle
    algo, env = _levels(list(leaves))
    for keys, lists in leaves.items():
        named = {role: keys[at] for role, at in (("algo", algo), ("env", env)) if at is not None}
        seed = keys[-1] if keys[-1].isdecimal() else seed_in(keys[-1])
        step = _step(lists) or ""
        facts = [Facts.of(named | {"seed": seed}, "the JSON's keys"), Facts(step=step, origin="its name")]
        steps, clock = lists.pop(step), clock_of(_MILLIONS.sub(r"\1", step)) or ENV_STEP
        if _MILLIONS.fullmatch(step):
            steps = numbers(steps).values * 1e6
        bundle[",".join(keys)] = facts, listed_curves(steps, lists, clock, f"{path}, {'/'.join(keys)}")
    return bundle


def _levels(paths: list[_Keys]) -> tuple[int | None, int | None]:
    """The depths of the algo and the env. Of two levels above the seed, one that is known tells the other."""
    levels = [set(level) for level in zip(*paths, strict=False)]
    named = [
        at
        for at, keys in enumerate(levels)
        if not all(key.isdecimal() or seed_in(key) is not None for key in keys)
    ]
    algo = next((at for at in named if any(map(names_algorithm, levels[at]))), None)
    env = next((at for at in named if at != algo and any(map(KNOWN_ENV.search, levels[at]))), None)
    if len(named) == 2 and (algo is None) != (env is None):
        (other,) = set(named) - {algo, env}
        return (other, env) if algo is None else (algo, other)
    return algo, env


def _step(lists: dict[str, Any]) -> str | None:
    clocks = {name: clock for name in lists if (clock := clock_of(_MILLIONS.sub(r"\1", name)))}
    return min(clocks, key=lambda name: clocks[name] != ENV_STEP, default=None)


def _leaves(path: Path) -> dict[_Keys, dict[str, Any]]:
    leaves = {}
    pending: list[tuple[_Keys, Any]] = [((), read_json(path))]
    for keys, node in pending:
        lists = {name: value for name, value in node.items() if isinstance(value, list)}
        if keys and len(lists) > 1 and _step(lists):
            leaves[keys] = lists
        elif len(keys) < 4:
            pending += [((*keys, name), value) for name, value in node.items() if isinstance(value, dict)]
    return leaves
