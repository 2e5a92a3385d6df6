"""Every run's score, under its algorithm and its setting."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rollbook.analysis.matching import placing
from rollbook.analysis.study.settings import Settings
from rollbook.analysis.sweeps.sweep_keys import (
    VARIANT,
    Setting,
    as_config_key,
    setting_of,
    short_labels,
    swept_keys,
    with_unexplained_variant,
)
from rollbook.core.findings import Finding
from rollbook.core.model import RunInfo
from rollbook.query import Runs, groups
from rollbook.query.reduce.score_kinds import ScoreRule
from rollbook.query.reduce.seeds import SHORT_SHARE
from rollbook.query.run_view import RunView


@dataclass(frozen=True)
class Space:
    """One algorithm's runs, and the keys that tell their settings apart."""

    keys: Sequence[str]
    settings: dict[str, Setting]  # by label
    labels: dict[str, str]  # of each run's setting, by the run's id

    @classmethod
    def of(cls, infos: Sequence[RunInfo], keys: Sequence[str] | None) -> Space:
        keys = swept_keys(infos) if keys is None else with_unexplained_variant(infos, keys)
        settings = {info.id: setting_of(info, keys) for info in infos}
        labels = short_labels(keys, settings.values())
        by_label = {labels[setting]: setting for setting in sorted(labels, key=groups.sort_key)}
        return cls(keys, by_label, {run: labels[setting] for run, setting in settings.items()})

    def values(self, label: str) -> dict[str, Any]:
        return dict(zip(self.keys, self.settings[label], strict=True))


def spaces_of(study: Settings, infos: Sequence[RunInfo]) -> dict[str, Space]:
    """By algorithm. Its keys are those of its `tune`, or else the study's `by`, or else whichever vary."""
    for number, method in enumerate(study.methods):
        with placing(study, f"methods.{number}.tune"):
            groups.check_keys(method.tune, [info for info in infos if info.algo == method.label])
    keys = {method.label: method.tune for method in study.methods if method.tune}
    otherwise = [key for key in study.by if key not in groups.LABELS] or None
    by_algo = defaultdict(list)
    for info in infos:
        if not info.excluded:
            by_algo[info.algo or groups.UNKNOWN].append(info)
    return {algo: Space.of(own, keys.get(algo, otherwise)) for algo, own in sorted(by_algo.items())}


def setting_scores(
    runs: Runs, spaces: Mapping[str, Space], study: Settings, metric: str, found: list[Finding]
) -> pd.DataFrame:
    """Rows of algo, config, env, seed, score, run, last_step and stopped.

    A run has `stopped` if it ended well before the longest of its algorithm on its env. One that diverged
    scores NaN: its last value is not finite, or it failed with no score or before its fellows ended.
    """
    keys = sorted({as_config_key(key) for space in spaces.values() for key in space.keys if key != VARIANT})
    rule = ScoreRule((study.how, "last"), study.share, study.until, study.better)
    frame = runs.score_seeds(metric, rule, ("algo", "env", *keys), study.clock, found).frame
    frame["score"] = frame["score"].where(np.isfinite(frame["last"]))
    frame["algo"] = [
        _algo_of(label, run, spaces) for label, run in zip(frame["algo"], frame["run"], strict=True)
    ]
    frame["config"] = [
        spaces[algo].labels[run] for algo, run in zip(frame["algo"], frame["run"], strict=True)
    ]
    frame = frame[["algo", "config", "env", "seed", "score", "run", "last_step"]].astype({"env": str})
    failed = [
        (view, info) for view in runs.members if (info := view.info).status == "failed" and not info.excluded
    ]
    if unscored := _unscored(failed, frame, spaces):
        rows = pd.DataFrame(unscored, columns=frame.columns).astype(frame.dtypes)
        frame = pd.concat([frame, rows], ignore_index=True)
    longest = frame.groupby(["algo", "env"])["last_step"].transform("max")
    stopped = (frame["last_step"] < SHORT_SHARE * longest) & frame["score"].notna()
    pruned = stopped.groupby([frame["algo"], frame["config"]]).transform("all")
    broke = stopped & ~pruned & frame["run"].isin([info.id for _, info in failed])
    return frame.assign(score=frame["score"].mask(broke), stopped=stopped & ~broke)


def _algo_of(label: str, run: str, spaces: Mapping[str, Space]) -> str:
    """A run may belong to several methods. Its row's label starts with the one that the row is for."""
    owners = [algo for algo, space in spaces.items() if run in space.labels]
    return max(owners, key=lambda algo: len(algo) * label.startswith(algo))


def _unscored(
    failed: list[tuple[RunView, RunInfo]], frame: pd.DataFrame, spaces: Mapping[str, Space]
) -> list[tuple[Any, ...]]:
    scored, envs = set(frame["run"]), set(zip(frame["algo"], frame["env"], strict=True))
    seeds = set(frame[["algo", "config", "env", "seed"]].dropna().itertuples(index=False, name=None))
    rows = []
    for view, info in failed:
        algo, env = info.algo or groups.UNKNOWN, info.env or groups.UNKNOWN
        if info.id not in scored and (algo, env) in envs:
            label = spaces[algo].labels[info.id]
            # A seed that was launched again counts with that attempt.
            lost = [seed for _, seed in view.seeds(info) if (algo, label, env, seed) not in seeds]
            rows += [(algo, label, env, seed, np.nan, info.id, 0) for seed in lost]
    return rows
