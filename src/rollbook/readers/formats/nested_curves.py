"""JSON whose keys name the runs, as in {env: {algo: {"seed_0": {"steps": [...], "return": [...]}}}}."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rollbook.core.model import ENV_STEP
from rollbook.labels.vocabulary import KNOWN_ENV, names_algorithm, seed_in
from rollbook.readers.configs import is_config
from rollbook.readers.facts import Facts
from rollbook.readers.formats.tables.schema import clock_of
from rollbook.readers.formats.trackers import json_starting
from rollbook.readers.names import SPLITS
from rollbook.readers.part import Data, Reader, curve, parsed_once
from rollbook.readers.plugin import Format, FoundRun, Listing
from rollbook.readers.tabular.files import unpacked
from rollbook.readers.tabular.json_rows import read_json

_START = re.compile(r'\s*\{(\s*"[^"]*"\s*:\s*\{){1,4}\s*"[^"]*"\s*:\s*\[\s*[-\d]')
_MILLIONS = re.compile(r"millions?_(.*)")
_Keys = tuple[str, ...]


class NestedCurves(Format):
    name = "nested json"

    def claim(self, files: Listing) -> Iterator[FoundRun]:
        for path in json_starting(files, _START):
            with files.reading(path, self.name):
                # One such object alone is an ordinary table, and so are train and eval side by side.
                leaves = {} if is_config(path) else parsed_once(path, _parse)
                if len(leaves) > 1 and not any(re.fullmatch(SPLITS, keys[-1]) for keys in leaves):
                    yield from _runs(path, leaves)


def _runs(path: Path, leaves: dict[_Keys, dict[str, Any]]) -> Iterator[FoundRun]:
    algo, env = _levels(list(leaves))
    for keys, lists in leaves.items():
        named = {role: keys[at] for role, at in (("algo", algo), ("env", env)) if at is not None}
        seed = keys[-1] if keys[-1].isdecimal() else seed_in(keys[-1])
        facts = [
            Facts.of(named | {"seed": seed}, "the JSON's keys"),
            Facts(step=_step(lists), origin="its name"),
        ]
        place = unpacked(path).with_suffix("")
        yield FoundRun(place, [Reader(_read, path, keys)], facts, ",".join(keys), is_folder=False)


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


def _parse(path: Path) -> dict[_Keys, dict[str, Any]]:
    leaves = {}
    pending: list[tuple[_Keys, Any]] = [((), read_json(path))]
    for keys, node in pending:
        lists = {name: value for name, value in node.items() if isinstance(value, list)}
        if keys and len(lists) > 1 and _step(lists):
            leaves[keys] = lists
        elif len(keys) < 4:
            pending += [((*keys, name), value) for name, value in node.items() if isinstance(value, dict)]
    return leaves


def _read(path: Path, keys: _Keys) -> Data:
    data, lists = Data(), parsed_once(path, _parse).get(keys, {})
    step = _step(lists) or ""
    for name in (name for name in lists if name != step):
        try:
            steps = np.array(lists[step], float) * (1e6 if _MILLIONS.fullmatch(step) else 1)
            data.scalars.append(
                curve(name, steps, lists[name], clock_of(_MILLIONS.sub(r"\1", step)) or ENV_STEP)
            )
        except (TypeError, ValueError) as error:
            data.problems.append(f"{path}, {'/'.join(keys)}: {error}")
    return data
