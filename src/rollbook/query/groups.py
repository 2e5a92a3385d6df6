"""A run's labels and config as keys to filter and group by, and doubts about the groups."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rollbook.configs import config_text, differing_keys, flatten_config
from rollbook.model import RunInfo
from rollbook.query.axes import X_AXES
from rollbook.text import some_of, suggest

LABELS = ("run", "algo", "env", "seed", "status")
UNKNOWN = "unknown"
_CURVE_COLUMNS = {*X_AXES, "value", "low", "high", "n", "measured", "nonfinite"}
# A run is short when it ends before this share of the longest in its group.
SHORT_SHARE = 0.8
# Config keys that tell runs apart without making them different experiments.
_INCIDENTAL = re.compile(
    r"seed|(^|[._-])(id|uuid|name|dir|logdir|folder|path|file|date|time|timestamp|host|hostname|pid|port|rank|"
    r"device|gpu|cuda|index|run|log)$",
    re.IGNORECASE,
)


def as_keys(by: str | Iterable[str]) -> tuple[str, ...]:
    """A config key such as the `n` of n-step methods becomes `config.n`, so that both columns fit."""
    keys = [by] if isinstance(by, str) else by
    return tuple(dict.fromkeys(f"config.{key}" if key in _CURVE_COLUMNS else key for key in keys))


def lookup(info: RunInfo, seed: int | None, key: str) -> Any:
    """A label or a dotted config key; `config.seed` reaches a key that a label hides. None if absent."""
    if key in LABELS:
        return {"run": info.id, "algo": info.algo, "env": info.env, "seed": seed, "status": info.status}[key]
    for name in (key, key.removeprefix("config.")):
        if name in info.config:
            return info.config[name]
    flat = flatten_config(info.config)
    return flat.get(key, flat.get(key.removeprefix("config.")))


def check_keys(keys: Iterable[str], infos: Sequence[RunInfo]) -> None:
    asked = [key for key in keys if key not in LABELS]
    if asked and infos:
        known = {key for info in infos for key in (*info.config, *flatten_config(info.config))}
        for key in asked:
            if key not in known and key.removeprefix("config.") not in known:
                raise KeyError(
                    f"no run has the label or config key {key!r}; {suggest(key, known | set(LABELS))}"
                )


@dataclass
class Sample:
    """One seed of one run: the unit over which intervals are taken."""

    info: RunInfo
    seed: int | None
    last_step: int

    def value(self, key: str) -> Any:
        found = lookup(self.info, self.seed, key)
        if found is None and key in ("algo", "env"):
            return UNKNOWN
        return config_text(found) if isinstance(found, list | dict) else found

    def group(self, by: Sequence[str]) -> tuple[Any, ...]:
        return tuple(self.value(key) for key in by)


def label(by: Sequence[str], values: Sequence[Any]) -> str:
    """As in `ppo lr=0.001`. A key that the group's config lacks is left out."""
    words = [
        str(value) if key in ("algo", "env", "run") else f"{key.removeprefix('config.')}={config_text(value)}"
        for key, value in zip(by, values, strict=True)
        if value is not None
    ]
    return " ".join(words) or "all"


def sort_key(values: Sequence[Any]) -> list[tuple[int, Any]]:
    """Orders groups whose values mix numbers, text and None."""
    return [(2, 0) if one is None else (1, one) if isinstance(one, str) else (0, one) for one in values]


def doubts(samples: Iterable[Sample], by: Sequence[str]) -> Iterator[str]:
    """Short runs, repeated seeds and pooled configs."""
    # Pooling algos or envs is plainly asked for, so each is judged by itself.
    keys = list(dict.fromkeys(["algo", *by, "env"]))
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.group(keys)].append(sample)
    for values, members in groups.items():
        name = label(keys, values)
        longest = max(sample.last_step for sample in members)
        short = {s.info.id: s.last_step for s in members if s.last_step < SHORT_SHARE * longest}
        if short:
            runs = some_of([f"{run} at step {step:,}" for run, step in short.items()])
            yield f"{name}: short runs stop well before the group's step {longest:,}: {runs}"
        yield from _pooling(name, members)


def _pooling(name: str, members: list[Sample]) -> Iterator[str]:
    by_seed = defaultdict(list)
    for sample in members:
        by_seed[sample.seed].append(sample.info)
    repeated = {seed: infos for seed, infos in by_seed.items() if seed is not None and len(infos) > 1}
    if repeated:
        keys = sorted(
            {key for infos in repeated.values() for key in differing_keys([i.config for i in infos])}
        )
        cause = (
            f"their configs differ in {some_of(keys, 8)}; group or filter by them"
            if keys
            else "their configs are equal, so they may not be independent"
        )
        runs = some_of([info.id for infos in repeated.values() for info in infos], 4)
        yield f"{name}: several runs have the same seed ({some_of(sorted(repeated))}): {runs}; {cause}"
    elif keys := pooled_keys([sample.info for sample in members]):
        yield f"{name}: the configs of its runs differ in {some_of(keys, 8)}; group or filter by them"


def pooled_keys(infos: Sequence[RunInfo]) -> list[str]:
    """The settings that differ among runs, without seeds, paths and the like."""
    configs = list({info.id: info.config for info in infos}.values())
    keys = [key for key in differing_keys(configs) if not _INCIDENTAL.search(key)]
    flat = [flatten_config(config) for config in configs] if keys else []

    def is_path_or_stamp(value: Any) -> bool:
        return isinstance(value, str) and bool(re.search(r"[/\\]|\d{4}", value))

    return [key for key in keys if not all(is_path_or_stamp(config.get(key)) for config in flat)]
