"""What tells two runs apart."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from typing import Any

from rollbook.analysis.diagnosis.summaries import seed_scores
from rollbook.analysis.study.settings import Settings
from rollbook.core.configs import config_text, flatten_config
from rollbook.query import Runs
from rollbook.query.run_view import RunView

Pairs = dict[str, tuple[Any, Any]]


@dataclass(frozen=True)
class Differences:
    """Each mapping gives the first run's value and the second's, or None where a run has none.

    Attributes:
        runs: The two ids.
        labels: Those of algo, variant, env, seeds, status and last step that differ.
        config: The dotted keys that differ.
        provenance: What differs of the commit, the command and the machine, at each run's first start.
        packages: The versions that differ. It is empty unless both runs recorded theirs.
        changes: For each run, its uncommitted patches, one for each file, that the other run lacks.
        metrics: The final score of every metric, as the mean over a run's seeds.
        unknown: Sentences on what could not be compared.
    """

    runs: tuple[str, str]
    labels: Pairs
    config: Pairs
    provenance: Pairs
    packages: Pairs
    changes: tuple[list[str], list[str]]
    metrics: Pairs
    unknown: list[str]


def _differing(first: dict[str, Any], second: dict[str, Any]) -> Pairs:
    """As text, NaN equals itself. A key that is absent differs from one that is null."""
    return {
        key: (a, b)
        for key in first | second
        for a, b in [(first.get(key), second.get(key))]
        if (key in first) != (key in second) or (a != b and config_text([a]) != config_text([b]))
    }


class _Side:
    def __init__(self, run: RunView) -> None:
        info, details = run.info, run.details()
        origin, git = details.provenance, details.provenance.get("git") or {}
        self.id = info.id
        self.unknown: list[str] = []
        self.labels = {
            "algo": info.algo,
            "variant": info.variant,
            "env": info.env,
            "seed": ", ".join(str(seed) for _, seed in run.seeds(info) if seed is not None) or None,
            "status": info.status,
            "last step": info.last_step,
        }
        self.config = dict(sorted(flatten_config(info.config).items()))
        self.provenance = {
            "commit": git.get("commit"),
            "branch": git.get("branch"),
            "uncommitted changes": git.get("dirty"),
            "command": shlex.join(origin.get("command", [])) or None,
            **{key: origin.get(key) for key in ("directory", "host", "system", "python")},
        }
        self.packages = origin.get("packages") or {}
        self.changes = self._read_changes(run, origin.get("diff") or {}) if git.get("dirty") else []
        if lacking := [name for name, known in (("commit", git), ("packages", self.packages)) if not known]:
            self.unknown.append(f"{info.id} has no record of its {' or '.join(lacking)}.")
        if details.resumes:
            self.unknown.append(f"{info.id} was resumed; this is its first start, and `show` gives the rest.")
        self.metrics = {}
        for metric in sorted({count.metric for count in run.metrics()}):
            scores = seed_scores(Runs([run]), Settings(metric=metric)).values()
            self.metrics[metric] = sum(scores) / len(scores)

    def _read_changes(self, run: RunView, kept: dict[str, Any]) -> list[str]:
        if left_out := kept.get("left_out"):
            self.unknown.append(f"{self.id} did not keep its changes to {', '.join(left_out)}.")
        try:
            text = run.source.attached_file(kept.get("file") or "").read().decode(errors="replace")
        except (KeyError, OSError):
            self.unknown.append(f"{self.id} had uncommitted changes, of which there is no record.")
            return []
        return list(filter(None, re.split(r"(?m)^(?=diff --git )", text)))


def differences(first: RunView, second: RunView) -> Differences:
    """Compares two runs' labels, config, code, packages and final metrics."""
    a, b = _Side(first), _Side(second)
    return Differences(
        (a.id, b.id),
        _differing(a.labels, b.labels),
        _differing(a.config, b.config),
        _differing(a.provenance, b.provenance),
        _differing(a.packages, b.packages) if a.packages and b.packages else {},
        (
            [one for one in a.changes if one not in b.changes],
            [one for one in b.changes if one not in a.changes],
        ),
        {name: (a.metrics.get(name), b.metrics.get(name)) for name in sorted(a.metrics | b.metrics)},
        list(dict.fromkeys(a.unknown + b.unknown)),
    )
