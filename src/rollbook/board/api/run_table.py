"""The columns of the table of runs, what its runs have in common, and each one's row."""

from __future__ import annotations

from collections import defaultdict

from rollbook.analysis.default_metric import default_metric
from rollbook.analysis.question import Study
from rollbook.board import payloads
from rollbook.board.api.entry import TAG, Entry
from rollbook.core import findings
from rollbook.core.model import RunInfo
from rollbook.core.progress import planned_steps
from rollbook.labels.settings import setting_keys
from rollbook.query import Runs, groups


def _spellings(texts: set[str]) -> dict[str, str]:
    """Equal values are one choice in a filter, spelt as in a label: 0 for 0.0, where there are both."""
    return {f"{text}.0": text for text in texts if text.lstrip("-").isdecimal()}


class RunTable:
    """It holds for as long as no run comes or goes, and none changes its traits."""

    def __init__(self, study: Study, paths: list[str], runs: Runs, entries: list[Entry]) -> None:
        self._study = study
        self.return_names: set[str] = set()  # Where the runs have several, with the one for them all.
        keys = sorted({key for entry in entries for key in entry.traits.config})
        self._spellings = {key: _spellings({entry.texts(key)[0] for entry in entries}) for key in keys}
        values = {key: [self._texts(entry, key) for entry in entries] for key in keys}
        differing = [key for key, own in values.items() if len(set(own)) > 1]
        labels = [[entry.texts(key) for entry in entries] for key in ("algo", "env", "seed", "run")]
        contents = dict.fromkeys((entry.traits.metrics, entry.traits.attachments) for entry in entries)
        self._contents = {own: number for number, own in enumerate(contents)}
        self.overview: payloads.Overview = {
            "paths": paths,
            "keys": [*groups.LABELS, *[TAG] * any(entry.traits.tags for entry in entries), *differing],
            "columns": [key for key in differing if values[key] not in labels],
            "constants": {key: own[0] for key, own in values.items() if len(set(own)) == 1},
            "contents": [{"metrics": metrics, "attachments": attached} for metrics, attached in contents],
            "featured": self._featured(runs),
            "metric": study.metric,
            "envs": list(study.envs),
            "level": study.level,
            "display": {name: getattr(study, name) for name in ("x", "band", "smooth")},
            **self._grouping(keys, [entry.info for entry in entries]),
        }

    def row(self, entry: Entry) -> payloads.Row:
        run, info, traits = entry.run, entry.info, entry.traits
        return {
            "key": entry.key,
            "values": {key: self._texts(entry, key) for key in self.overview["keys"]},
            "contents": self._contents[traits.metrics, traits.attachments],
            "data": f"{hash(run.version()):x}",
            "attached": len(run.attached),
            "step": run.last_step if info.last_step is None else info.last_step,
            "planned": planned_steps(info.config),
            "seen": info.last_seen,
            "nonfinite": run.nonfinite,
            "damaged": bool(run.problems),
            "excluded": info.excluded,
        }

    def _texts(self, entry: Entry, key: str) -> tuple[str, ...]:
        return tuple(self._spellings.get(key, {}).get(text, text) for text in entry.texts(key))

    def _featured(self, runs: Runs) -> list[str]:
        """The usual return, under each of the names that the runs have for it."""
        if self._study.metric:
            return [self._study.metric]
        try:
            with findings.collect():  # They are the runs' problems, which every answer lists.
                choice = default_metric(runs)
        except ValueError:
            return []
        if choice.runs is runs:
            return [choice.metric]
        names = {name for view in choice.runs.members for name in view.rename.names}
        self.return_names = {*names, choice.metric}
        return sorted(names)

    def _grouping(self, keys: list[str], infos: list[RunInfo]) -> payloads.Grouping:
        known = {groups.as_keys(key)[0]: key for key in (*groups.LABELS, *keys) if key != "env"}
        by = [known[key] for key in self._study.by if key in known]
        if (
            by == ["algo"]
            and not any(info.algo or info.variant for info in infos)
            and len({(info.env, info.seeds) for info in infos}) < len(infos)
        ):
            return {"by": ["run"], "pooled": []}  # Nothing says which of these runs belong together.
        together = defaultdict(list)
        for info in infos:
            together[info.algo, info.variant, info.env].append(info)
        pooled = {key for own in together.values() for key in setting_keys(own)}
        return {"by": by, "pooled": sorted(pooled - {*groups.LABELS, TAG})}
