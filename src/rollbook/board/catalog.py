"""The table of runs that the page holds, and what has changed in it since the page last asked."""

from __future__ import annotations

import hashlib
import secrets
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from rollbook.configs import config_text, flatten_config
from rollbook.model import RunInfo
from rollbook.query import Runs, groups
from rollbook.query.choose import default_metric
from rollbook.query.watched import WatchedRun
from rollbook.query.watching import Watch, gathered_warnings

ABSENT = "(none)"
TAG = "tag"
_PLANNED_STEPS = ("total_timesteps", "n_timesteps", "total_steps", "total_env_steps", "num_timesteps")


def seed_text(seed: int | None) -> str:
    return ABSENT if seed is None else str(seed)


@dataclass(frozen=True)
class Traits:
    """What the controls are built from. It seldom changes, and when it does the page gets everything anew."""

    labels: dict[str, str]
    config: dict[str, str]
    seeds: tuple[str, ...]
    tags: tuple[str, ...]
    excluded: str | None
    metrics: tuple[tuple[str, str, bool], ...]  # Name, clock, and whether it is a column of episodes.
    attachments: tuple[tuple[str, str], ...]  # Name and kind.


def _traits(run: WatchedRun) -> Traits:
    info = run.info
    config = {
        f"config.{key}" if key in (*groups.LABELS, TAG) else key: config_text(value)
        for key, value in flatten_config(info.config).items()
    }
    metrics = {(count.metric, count.clock, count.from_episodes) for count in run.member.metrics()}
    return Traits(
        {key: groups.Sample(info, None, 0).value(key) for key in ("run", "algo", "env")},
        config,
        tuple(map(seed_text, info.seeds)),
        info.tags,
        info.excluded,
        tuple(sorted(metrics)),
        tuple(sorted({(one.name, one.kind) for one in run.attachments})),
    )


def _planned_steps(info: RunInfo) -> float | None:
    for key, value in flatten_config(info.config).items():
        if key.rpartition(".")[2].lower() in _PLANNED_STEPS and type(value) in (int, float) and value > 0:
            return value
    return None


@dataclass
class Entry:
    run: WatchedRun
    key: str  # Short, so that a selection of hundreds of runs fits in a URL.
    traits: Traits
    revision: int
    _labelled: tuple[tuple[str, ...], list[str]] | None = None

    def labels(self, by: tuple[str, ...]) -> list[str]:
        """The label of each seed's group. Every panel asks for those of every run."""
        if self._labelled is None or self._labelled[0] != by:
            info = self.run.info
            self._labelled = (
                by,
                [groups.label(by, groups.Sample(info, seed, 0).group(by)) for seed in info.seeds],
            )
        return self._labelled[1]

    def texts(self, key: str) -> tuple[str, ...]:
        """What a filter on this key is matched against."""
        if key in (TAG, "seed", "status"):
            return {TAG: self.traits.tags, "seed": self.traits.seeds}.get(key, (self.run.info.status,))
        return (self.traits.labels.get(key, self.traits.config.get(key, ABSENT)),)


class Catalog:
    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self.entries: dict[str, Entry] = {}
        self.overview: dict[str, Any] = {}
        self._launch = secrets.token_hex(4)
        self._revision = self._overview_revision = 0
        self._refreshed_at = -float("inf")
        self._contents: dict[tuple[Any, ...], int] = {}

    def refresh(self, *, older_than: float) -> None:
        if time.monotonic() - self._refreshed_at > older_than:
            self._take_in(self.watch.refresh())
            self._refreshed_at = time.monotonic()

    def _take_in(self, changed: set[str]) -> None:
        self._revision += bool(changed)
        reshaped = not self.overview
        for id in changed:
            before, run = self.entries.get(id), self.watch.runs.get(id)
            if run is not None:
                key = hashlib.sha256(id.encode(errors="backslashreplace")).hexdigest()[:10]
                self.entries[id] = Entry(run, key, _traits(run), self._revision)
            reshaped |= before is None or run is None or before.traits != self.entries[id].traits
        if reshaped:
            self.entries = {id: self.entries[id] for id in self.watch.runs}
            self.overview, self._overview_revision = self._survey(), self._revision

    def entry(self, key: str) -> Entry:
        found = self.entries.get(key) or next((one for one in self.entries.values() if one.key == key), None)
        if found is None:
            raise KeyError(f"there is no run {key[:200]!r}")
        return found

    def changes(self, since: str | None) -> dict[str, Any]:
        """Only the rows that changed, if `since` is a mark that this launch gave and the overview stands."""
        self.refresh(older_than=0.2)
        if since is not None:  # The first answer need not wait for the search for NaN.
            self._take_in(self.watch.scan_some())
        launch, _, digits = (since or "").partition("-")
        known = int(digits) if launch == self._launch and digits.isdecimal() and len(digits) < 19 else -1
        is_whole = known < self._overview_revision
        runs = self.watch.runs.values()
        return {
            "mark": f"{self._launch}-{self._revision}",
            "now": time.time(),
            "overview": self.overview if is_whole else None,
            "rows": [self._row(one) for one in self.entries.values() if is_whole or one.revision > known],
            "unscanned": sum(run.scanned_at < 0 for run in runs),
            "warnings": [*self.watch.messages, *(problem for run in runs for problem in run.problems)][:200],
        }

    def _row(self, entry: Entry) -> dict[str, Any]:
        run, info, traits = entry.run, entry.run.info, entry.traits
        return {
            "key": entry.key,
            "values": {key: entry.texts(key) for key in self.overview["keys"]},
            "contents": self._contents[traits.metrics, traits.attachments],
            "data": f"{hash(run.version()):x}",
            "attached": len(run.attachments),
            "step": run.last_step if info.last_step is None else info.last_step,
            "planned": _planned_steps(info),
            "seen": info.last_seen,
            "nonfinite": run.nonfinite,
            "damaged": bool(run.problems),
            "excluded": info.excluded,
        }

    def _survey(self) -> dict[str, Any]:
        entries = list(self.entries.values())
        values = {
            key: [entry.texts(key) for entry in entries]
            for key in sorted({key for entry in entries for key in entry.traits.config})
        }
        differing = [key for key, own in values.items() if len(set(own)) > 1]
        labels = [[entry.texts(key) for entry in entries] for key in ("algo", "env", "seed", "run")]
        contents = dict.fromkeys((entry.traits.metrics, entry.traits.attachments) for entry in entries)
        self._contents = {own: number for number, own in enumerate(contents)}
        return {
            "paths": self.watch.paths,
            "keys": [*groups.LABELS, *[TAG] * any(entry.traits.tags for entry in entries), *differing],
            "columns": [key for key in differing if values[key] not in labels],
            "constants": {key: own[0] for key, own in values.items() if len(set(own)) == 1},
            "contents": [{"metrics": metrics, "attachments": attached} for metrics, attached in contents],
            "featured": self._featured(),
            **self._grouping(),
        }

    def _featured(self) -> list[str]:
        """The usual return, under each of the names that the runs have for it."""
        runs = Runs([run.member for run in self.watch.runs.values()])
        try:
            with gathered_warnings():  # They are the runs' problems, which every answer lists.
                choice = default_metric(runs)
        except ValueError:
            return []
        if choice.runs is runs:
            return [choice.metric]
        return sorted({name for member in choice.runs.members for name in member.rename.names})

    def _grouping(self) -> dict[str, list[str]]:
        infos = [run.info for run in self.watch.runs.values()]
        if not any(info.algo for info in infos) and len({(info.env, info.seeds) for info in infos}) < len(
            infos
        ):
            return {"by": ["run"], "pooled": []}  # Nothing says which of these runs belong together.
        together = defaultdict(list)
        for info in infos:
            together[info.algo, info.env].append(info)
        pooled = {key for own in together.values() for key in groups.pooled_keys(own)}
        return {"by": ["algo"], "pooled": sorted(pooled - {*groups.LABELS, TAG})}
