"""The runs and seeds that a request is about, their groups, and the study that it fills in."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from rollbook.analysis import palette
from rollbook.analysis.loading import Opened
from rollbook.analysis.matching import chosen_rows
from rollbook.analysis.question import Study
from rollbook.board import payloads
from rollbook.board.api.catalog import Catalog
from rollbook.board.api.entry import TAG, Entry
from rollbook.board.api.params import Params
from rollbook.core.text import suggest
from rollbook.query import Runs, groups
from rollbook.query.run_view import RunView

if TYPE_CHECKING:
    from rollbook.analysis.results import Analysis


class Seed(NamedTuple):
    entry: Entry
    view: RunView  # Its run, under the label of its method.
    position: int  # On the run's seed axis.
    sample: groups.SeedRun
    label: str  # Of its group.


class Selection:
    def __init__(self, catalog: Catalog, params: Params) -> None:
        self._params, self._study = params, catalog.study
        by, filters = params.texts("by"), params.filters()
        with catalog.lock:
            self._entries, overview = catalog.current()
            self.by = tuple(key for key in (overview["by"] if by is None else by) if key != "env")
            known = {*overview["keys"], *overview["constants"]}
            for key in (*self.by, *filters):
                if key not in known or (key == TAG and key in self.by):
                    raise ValueError(
                        f"no run has the label or config key {key[:200]!r}; {suggest(key[:200], known)}"
                    )
            self._labelling, self._published = catalog.labelling(self.by), catalog.published
        # Scores and distributions take any of the return's names for all of them.
        self.metric = None if (name := params.optional("metric")) in catalog.table.return_names else name
        self._metrics = {name for own in overview["contents"] for name, *_ in own["metrics"]}
        self.where = {
            key: [one for text in texts for one in groups.readings(text)] for key, texts in filters.items()
        }
        self._only, hidden = params.texts("only"), set(params.texts("hide") or ())
        keys = (
            {entry.key for entry in self._entries.values()} - hidden
            if self._only is None
            else set(self._only)
        )
        self.everyone = [
            Seed(self._entries[view.id], view, position, sample, label)
            for (view, position, sample), label in zip(
                self._labelling.seeds, self._labelling.labels, strict=True
            )
        ]
        self._ticked = [
            seed for seed in self.everyone if seed.entry.key in keys and self._passes(seed.sample)
        ]
        self._off = {self._labelling.spellings.get(label) for label in params.texts("off") or ()}
        self.seeds = [seed for seed in self._ticked if seed.label not in self._off]
        self._labels = {
            (seed.view.id, seed.sample.info.algo, seed.sample.seed): seed.label for seed in self.seeds
        }
        self._styles, shown = self._labelling.styles, {seed.label for seed in self._ticked}
        if len({self._styles[label] for label in shown}) < len(shown):  # There are more groups than styles.
            self._styles = self._styles | palette.styles(shown)

    def _passes(self, sample: groups.SeedRun) -> bool:
        return all(
            any(tag in wanted for tag in sample.info.tags)
            if key == TAG
            else groups.matches(sample.info, sample.seed, key, wanted)
            for key, wanted in self.where.items()
        )

    def label_of(self, sample: groups.SeedRun) -> str:
        """As the legend has it, also if the run's status has changed since the request came."""
        return self._labels[sample.info.id, sample.info.algo, sample.seed]

    def look(self, label: str) -> payloads.Look:
        style = (
            self._styles.get(self._labelling.spellings.get(label, label)) or palette.styles([label])[label]
        )
        return {"label": label, "colour": style.colour, "dash": style.dash}

    def legend(self) -> list[payloads.LegendItem]:
        """A group has the seeds of the env on which it has most. A run without a seed counts as one."""
        distinct = {
            (
                label,
                sample.value("env"),
                sample.value("algo"),
                entry.key if sample.seed is None else sample.seed,
            )
            for entry, _, _, sample, label in self._ticked
            if not sample.info.excluded
        }
        on_envs = Counter((label, env) for label, env, *_ in distinct)
        sizes = {label: count for (label, _), count in reversed(on_envs.most_common())}
        return [
            {**self.look(label), "seeds": sizes[label], "off": label in self._off}
            for label in self._styles
            if label in sizes
        ]

    def runs(self) -> Runs:
        together = defaultdict(list)
        for seed in self.seeds:
            together[id(seed.view)].append(seed)
        views = []
        for seeds in together.values():
            view, positions = seeds[0].view, frozenset(seed.position for seed in seeds)
            is_whole = len(positions) == len(seeds[0].sample.info.seeds)
            views.append(view if is_whole else replace(view, seed_indices=positions))
        return Runs(views)

    def study(self, metric: str | None, **options: Any) -> Study:
        """The board's own, as the request changes it. Without a `metric` it has its own, or the return."""
        study = self._study
        if metric and metric != study.metric and metric not in self._metrics:
            raise KeyError(f"no metric {metric[:200]!r}; {suggest(metric[:200], self._metrics)}")
        clock = self._params.optional("clock") or None
        return study.changed(metric=metric or None, by=self.by, clock=clock, **options)

    def analysis(self, study: Study, runs: Runs, *, with_published: bool = False) -> Analysis:
        """The study's filters have been applied already, and a method that the page hides is no mistake."""
        table = None
        if (
            with_published
            and self._published is not None
            and self._only is None
            and study.metric == self._study.metric
        ):
            table = chosen_rows(Study(where=self.where), self._published, beside_runs=True)
        infos = [view.info for view in runs.members]
        algos = {groups.SeedRun(info, None, 0).value("algo") for info in infos}
        envs = {info.env for info in infos}
        if table is not None:
            algos, envs = algos | set(table["algo"]), envs | set(table["env"])
        held = {key for view in runs.members for key in self._entries[view.id].traits.config}
        held = {*held, *groups.as_keys(held)}
        narrowed = replace(
            study,
            where={},
            by=[key for key in study.by if key in held or key in groups.LABELS],
            methods=[replace(one, where={}) for one in study.methods if one.label in algos],
            envs=[env for env in study.envs if env in envs or "{env}" in (study.metric or "")],
            algos=[algo for algo in study.algos if algo in algos] if with_published else (),
        )
        return narrowed.analyze(Opened(runs, table))

    def on_env(self, metric: str | None, env: str) -> tuple[Analysis, Runs] | None:
        """The raw runs of one env with their analysis, or None if there are none. Envs share their return."""
        study, runs = self.study(metric, smooth=0.0), self.runs()
        if any(method.tune for method in study.methods):
            runs = self._tuned(runs)
            study = replace(study, methods=[replace(one, tune=(), fresh_seeds=()) for one in study.methods])
        here = Runs([view for view in runs.members if self._entries[view.id].traits.labels["env"] == env])
        if not here:
            return None
        analysis = self.analysis(study, here if study.metric else runs)
        assert analysis.runs is not None
        ids = {view.id for view in here.members}
        return analysis, analysis.runs.of([view for view in analysis.runs.members if view.id in ids])

    def _tuned(self, runs: Runs) -> Runs:
        """Settings are chosen once, by the study's own score on all envs, whichever curve is shown."""
        if not runs:
            return runs
        chosen = self.analysis(self._study.changed(by=self.by), runs, with_published=True).runs or Runs([])
        seeds = {(view.id, view.info.algo): view.seed_indices for view in chosen.members}
        places = ((view, (view.id, view.info.algo)) for view in runs.members)
        return Runs([replace(view, seed_indices=seeds[place]) for view, place in places if place in seeds])
