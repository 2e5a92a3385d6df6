"""The choices that make up a study. They stand apart from `Study` so that its parts can read them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rollbook.analysis.study.figure_settings import FigureSettings
from rollbook.query import groups


@dataclass(frozen=True)
class SourceSettings:
    """A path with options of its own: logs, or a table of final scores."""

    path: str
    pattern: str | None = None
    step: str | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    step_scale: float | None = None  # Its steps times this are env steps; 0.25 for Atari frames.
    algo: str | None = None  # The name of all that it holds.
    as_scores: bool = False


@dataclass(frozen=True)
class MethodSettings:
    """The runs that match `where`, by default those of the algo `label`, under the name `label`."""

    label: str
    where: Mapping[str, Any] = field(default_factory=dict)
    color: str | None = None
    highlight: bool = False
    tune: Sequence[str] = ()  # Config keys whose best setting is chosen.
    tune_per_env: bool = False
    fresh_seeds: Sequence[int] = ()  # Seeds that took no part in that choice.

    def __post_init__(self) -> None:
        if not self.label.strip():
            raise ValueError("label cannot be empty: it names the method in every result")

    @property
    def conditions(self) -> dict[str, Any]:
        return dict(self.where) or {"algo": self.label}


@dataclass(frozen=True)
class MetricSettings:
    """A further metric, which tables show beside the study's own."""

    name: str
    better: str | None = None
    how: str | None = None
    label: str | None = None


@dataclass(frozen=True)
class Settings:
    """Each has the meaning of the argument of that name in `load`, `Runs` and `rollbook.stats`."""

    # Which runs.
    paths: Sequence[str] = ()
    pattern: str | None = None
    step: str | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    as_scores: bool = False  # Read the paths as score tables, even if they look like logs.
    sources: Sequence[SourceSettings] = ()
    where: Mapping[str, Any] = field(default_factory=dict)
    without: Sequence[str] = ()  # The ids of runs to leave out.
    envs: Sequence[str] = ()  # These, in this order; by default all.
    seeds: int | None = None  # How many are planned. Verdicts then hold however often one looks.
    # How they are grouped and scored.
    methods: Sequence[MethodSettings] = ()
    by: Sequence[str] = ("algo", "env")
    metric: str | None = None
    published_metric: str | None = None  # What the score tables hold, where that is not `metric`.
    metrics: Sequence[MetricSettings] = ()
    clock: str | None = None
    until: float | None = None
    better: str | None = None
    how: str = "final"
    share: float = 0.1
    smooth: float = 0.0
    # Curves.
    x: str = "step"
    bins: int = 100
    band: str = "ci"
    # The scale and the comparison.
    normalize: Any = None
    algos: Sequence[str] = ()  # Those to compare; by default all.
    baseline: str | None = None
    statistic: str = "iqm"
    detect: float | None = None
    level: float = 0.95
    interval: str = "calibrated"
    reps: int = 10_000
    seed: int = 0
    task_bootstrap: bool = False
    # What is shown.
    title: str = "Results"
    env_titles: Mapping[str, str] = field(default_factory=dict)
    macro_prefix: str = "rb"  # The start of each LaTeX macro's name.
    figures: Sequence[FigureSettings] = ()
    # For a study from a file: where each key stands, as in {"methods.0.where": "study.toml, line 9"}.
    places: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        paths = [self.paths] if isinstance(self.paths, str | os.PathLike) else self.paths
        object.__setattr__(self, "paths", tuple(map(os.fspath, paths)))
        object.__setattr__(self, "by", groups.as_keys([*groups.as_keys(self.by), "env"]))
        parts = {"sources": SourceSettings, "methods": MethodSettings, "metrics": MetricSettings}
        for name, kind in (parts | {"figures": FigureSettings}).items():
            entries = (kind(**one) if isinstance(one, Mapping) else one for one in getattr(self, name))
            object.__setattr__(self, name, tuple(entries))

    @property
    def scoring(self) -> dict[str, Any]:
        """The arguments of `Runs.scores` beside `how` and `by`."""
        return {name: getattr(self, name) for name in ("share", "clock", "until", "better")}

    def at(self, key: str) -> str:
        """The start of a message about a key such as "methods.0.where": its place in the file, if any."""
        while key and key not in self.places:
            key = key.rpartition(".")[0]
        return f"{self.places[key]}: " if key else ""
