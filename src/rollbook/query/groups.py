"""A run's labels and config as keys to filter and group by."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

from rollbook.core.choices import X_AXES as X_AXES
from rollbook.core.choices import as_keys as as_keys
from rollbook.core.configs import config_text, differing_keys, flatten_config
from rollbook.core.filters import ABSENT as ABSENT
from rollbook.core.filters import readings as readings
from rollbook.core.model import RunInfo
from rollbook.core.text import suggest
from rollbook.query.facts import FACTS, GROUPED_BY_CHARACTERS
from rollbook.query.run_view import RunView

LABELS = ("run", "algo", "env", "seed", "status")
UNKNOWN = "unknown"
# Config keys that tell runs apart without making them different experiments.
_INCIDENTAL = re.compile(
    r"seed|(^|[._-])(id|uuid|name|dir|logdir|folder|path|file|date|time|timestamp|host|hostname|pid|port|rank|"
    r"device|gpu|cuda|index|run|log|(trial|job)([._-]?(number|num|idx))?)$|^hydra\.",
    re.IGNORECASE,
)
# These hold names and paths too, but of what is trained and on what.
_COMPONENT = re.compile(
    r"(^|[._-])((model|policy|agent|net|network|arch|architecture|backbone|encoder|optim|optimizer|loss|"
    r"reward|robot)([._-](name|id|name_or_path))?|(dataset|xml|urdf|map|level|scene)([._-](name|id|path|file))?)$",
    re.IGNORECASE,
)
_EXPERIMENT = re.compile(r"((exp|experiment)[._-]?)?name")
_SIZES = re.compile(r"[(\[]?\d+([ ,x]+\d+)+[)\]]?")  # As in "1024,512", which is no date.


def lookup(info: RunInfo, seed: int | None, key: str) -> Any:
    """A label, fact or dotted config key; `config.seed` reaches a key that a label hides. None if absent."""
    if key in LABELS:
        return {"run": info.id, "algo": info.algo, "env": info.env, "seed": seed, "status": info.status}[key]
    if key in info.facts:
        return info.facts[key]
    for name in (key, key.removeprefix("config.")):
        if name in info.config:
            return info.config[name]
    flat = flatten_config(info.config) if "." in key else {}
    return flat.get(key, flat.get(key.removeprefix("config.")))


def has_key(key: str, infos: Iterable[RunInfo]) -> bool:
    names = {key, key.removeprefix("config.")}
    return key in LABELS or any(
        key in info.facts
        or not names.isdisjoint(info.config)
        or ("." in key and not names.isdisjoint(flatten_config(info.config)))
        for info in infos
    )


def unknown_key(key: str, infos: Iterable[RunInfo], others: Iterable[str] = ()) -> str:
    known = {name for info in infos for name in (*info.config, *flatten_config(info.config))}
    return f"no run has the label or config key {key!r}; {suggest(key, [*known, *LABELS, *FACTS, *others])}"


def check_keys(keys: Iterable[str], infos: Sequence[RunInfo]) -> None:
    for key in keys if infos else ():
        if not has_key(key, infos):
            raise KeyError(unknown_key(key, infos))


@dataclass
class SeedRun:
    """One seed of one run."""

    info: RunInfo
    seed: int | None
    last_step: int

    def value(self, key: str) -> Any:
        found = lookup(self.info, self.seed, key)
        if key in self.info.facts and isinstance(found, str):
            return found[: GROUPED_BY_CHARACTERS.get(key.removeprefix("run."))]
        if key == "algo" and self.info.variant:
            return " ".join(filter(None, [found, self.info.variant]))
        if found is None and key in ("algo", "env"):
            return UNKNOWN
        return config_text(found) if isinstance(found, list | dict) or found != found else found

    def group(self, by: Sequence[str]) -> tuple[Any, ...]:
        run = self
        if any(key.removeprefix("config.") in self.info.variant_keys for key in by):
            run = SeedRun(replace(self.info, variant=None), self.seed, self.last_step)
        return tuple(run.value(key) for key in by)


def seed_runs(views: Iterable[RunView]) -> list[SeedRun]:
    """For grouping and labels. It reads no points, so each `last_step` is 0."""
    infos = ((view, view.info) for view in views)
    return [SeedRun(info, seed, 0) for view, info in infos for _, seed in view.seeds(info)]


def label_keys(by: Sequence[str]) -> list[str]:
    """Those that name a method: the algo first, and not the env."""
    return sorted((key for key in by if key != "env"), key=lambda key: key != "algo")


def label(by: Sequence[str], values: Sequence[Any]) -> str:
    """As in `ppo lr=0.001`. A key that the group's config lacks is left out."""
    words = [
        str(value) if key in ("algo", "env", "run") else f"{key.removeprefix('config.')}={config_text(value)}"
        for key, value in zip(by, values, strict=True)
        if value is not None
    ]
    return " ".join(words) or (ABSENT if by else "all")


def labels(by: Sequence[str], runs: Iterable[SeedRun]) -> dict[tuple[Any, ...], str]:
    """The method's label for each `run.group(by)`. Equal values, such as 0 and 0.0, get one spelling."""
    keys = label_keys(by)
    places = [by.index(key) for key in keys]
    found = sorted({repr(own): own for own in (run.group(by) for run in runs)}.values(), key=repr)
    spelt: dict[tuple[int, Any], Any] = {}
    return {own: label(keys, [spelt.setdefault((at, own[at]), own[at]) for at in places]) for own in found}


def sort_key(values: Sequence[Any]) -> list[tuple[int, Any]]:
    """Orders groups whose values mix numbers, text and None."""
    return [(2, 0) if one is None else (1, one) if isinstance(one, str) else (0, one) for one in values]


def matches(info: RunInfo, seed: int | None, key: str, wanted: Any) -> bool:
    """A list allows any of its items. An algo or env also matches under the name that results give it."""
    if hasattr(wanted, "tolist"):  # Such as a column of an earlier result.
        wanted = wanted.tolist()
    found = lookup(info, seed, key)
    if isinstance(wanted, list | tuple | Set | range):
        return found == list(wanted) or any(matches(info, seed, key, one) for one in wanted)
    return bool(
        found == (None if wanted == ABSENT else wanted) or SeedRun(info, seed, 0).value(key) == wanted
    )


def pooled_keys(infos: Sequence[RunInfo]) -> list[str]:
    """The settings that differ among runs, without seeds, paths and the like."""
    infos = list({id(info): info for info in infos}.values())
    configs = [info.config for info in infos]
    differing = differing_keys(configs)
    keys = [key for key in differing if _COMPONENT.search(key) or not _INCIDENTAL.search(key)]
    names = list(filter(_EXPERIMENT.fullmatch, differing))
    flat = [flatten_config(config) for config in configs] if keys or names else []

    def is_path_or_stamp(value: Any) -> bool:
        return (
            isinstance(value, str) and bool(re.search(r"[/\\]|\d{4}", value)) and not _SIZES.fullmatch(value)
        )

    def count_names(key: str) -> int:
        return len(
            {without_own_marks(str(own.get(key)), info) for own, info in zip(flat, infos, strict=True)}
        )

    def is_setting(key: str) -> bool:
        values = [config.get(key) for config in flat]
        if _COMPONENT.search(key) and all(isinstance(value, str) for value in values):
            return count_names(key) > 1
        return not _INCIDENTAL.search(key) and not all(map(is_path_or_stamp, values))

    # Unlike the name of a run, that of an experiment is shared by several seeds.
    return list(filter(is_setting, keys)) or [key for key in names if 1 < count_names(key) <= len(infos) / 2]


def without_own_marks(name: str, info: RunInfo) -> str:
    """A model may be saved under a name with the run's seed or date in it."""
    return re.sub(rf"\d{{4}}-?\d\d-?\d\d[\d_:T-]*|\d{{9,}}|(?<![\d.]){info.seeds[0]}(?!\.?\d)", "", name)
