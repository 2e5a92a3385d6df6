"""One panel of curves: some metrics on an env, at the detail that its width and zoom call for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rollbook.analysis.palette import DASHES
from rollbook.analysis.seed_lines import Line, counted_seeds, seed_lines, superseded_lines
from rollbook.analysis.study.settings import Settings
from rollbook.board import payloads
from rollbook.board.api import downsample
from rollbook.board.api.catalog import Catalog
from rollbook.board.api.params import Params
from rollbook.board.api.selection import Selection
from rollbook.core.model import ENV_STEP
from rollbook.query import Runs
from rollbook.query.reduce.bands import BANDS, summarise
from rollbook.query.reduce.curves import Binned, bin_seeds

X_CHOICES = ("step", "time", "episode")
# All the lines of a panel share this many columns, but none has fewer than a mean has bins.
_PANEL_COLUMNS = 20_000
_MOST_COLUMNS = 600
# The points on each side of a zoom against which a spike in it is judged.
_SPIKE_CONTEXT = 50


@dataclass(eq=False)
class PanelMetric:
    name: str
    runs: Runs
    smooth_runs: Runs
    study: Settings
    clock: str | None  # As it was asked for, until the runs have been read.


class Panel:
    def __init__(self, catalog: Catalog, params: Params) -> None:
        names, self.env = [params.text("metric"), *(params.texts("also") or ())], params.text("env")
        if len(names) > len(DASHES):
            raise ValueError(f"a panel holds at most {len(DASHES)} metrics, not {len(names)}")
        self.x, self.span = params.optional("against") or params.choice("x", X_CHOICES), params.span()
        self.band = params.choice("band", BANDS)
        self.show = params.choice("show", ("mean", "both", "seeds"))
        self.bins, self.to_edges = int(params.number("bins", 100, 1, 2000)), params.flag("edges")
        self.weight = params.number("smooth", catalog.study.smooth, 0, 0.999999)
        self.with_spikes, self.with_superseded = params.flag("spikes", True), params.flag("superseded")
        self.selection = Selection(catalog, params)
        self.metrics = []
        for analysis, runs in filter(None, (self.selection.on_env(name, self.env) for name in names)):
            smooth, study = runs.smoothed(self.weight) if self.weight else runs, analysis.study
            self.metrics.append(PanelMetric(analysis.name, runs, smooth, study, study.clock))

    def _binned(self, metric: PanelMetric, runs: Runs) -> tuple[list[Binned], str | None]:
        options: dict[str, Any] = {
            "x": self.x,
            "bins": self.bins,
            "span": self.span,
            "to_edges": self.to_edges,
        }
        return bin_seeds(
            runs.included(),
            runs.executor,
            metric.name,
            by=tuple(metric.study.by),
            until=metric.study.until,
            clock=metric.clock,
            **options,
        )

    def means(self, metric: PanelMetric) -> Iterator[tuple[Binned, Any]]:
        raw, clock = self._binned(metric, metric.runs)
        smooth = self._binned(metric, metric.smooth_runs)[0] if self.weight else raw
        metric.clock, plain = clock, {one.group: one for one in raw}
        for one in smooth:
            columns = {"x": one.x, **summarise(one.values, self.band, metric.study.level)}
            if self.weight:
                # The two have the same x, unless a run grew between the passes.
                own = plain.get(one.group, one)
                mean = summarise(own.values, "minmax")["value"]
                columns["raw"] = np.interp(one.x, own.x, mean) if len(mean) else columns["value"]
            counts = {
                "measured": one.measured.sum(axis=0),
                "nonfinite": one.nonfinite.sum(axis=0).astype(int),
            }
            yield one, columns | counts

    def lines(self, metric: PanelMetric) -> Iterator[tuple[Line, Line]]:
        """Each seed's raw and smoothed line."""
        where = metric.name, self.x, metric.clock, metric.study.until
        for view, smooth_view in zip(metric.runs.included(), metric.smooth_runs.included(), strict=True):
            raw = list(seed_lines(view, *where))
            yield from zip(raw, seed_lines(smooth_view, *where) if self.weight else raw, strict=False)

    def settle_clock(self, metric: PanelMetric) -> None:
        views, study = metric.runs.included(), metric.study
        metric.clock = counted_seeds(views, metric.name, self.x, study.by, metric.clock, study.until)[1]

    def answer(self) -> payloads.Curves:
        answer: payloads.Curves = {
            "clock": ENV_STEP,
            "metrics": [(metric.name, dash) for metric, dash in zip(self.metrics, DASHES, strict=False)],
            "points": 0,
            "whole": True,
            "nonfinite_at": np.empty(0),
            "means": [],
            "lines": [],
            "spikes": [],
            "superseded": [],
        }
        for metric in self.metrics:
            self._add(metric, answer)
        answer["clock"] = next((metric.clock for metric in self.metrics if metric.clock), ENV_STEP)
        answer["nonfinite_at"] = downsample.firsts(np.unique(answer["nonfinite_at"]), _MOST_COLUMNS)
        return answer

    def _add(self, metric: PanelMetric, answer: payloads.Curves) -> None:
        lone, points, separate = set(), 0, 0
        if self.show == "seeds":
            self.settle_clock(metric)
        for one, columns in () if self.show == "seeds" else self.means(metric):
            label = self.selection.label_of(one.samples[0])
            answer["means"].append(columns | self._look(metric, label) | {"seeds": len(one.samples)})
            separate += int((one.measured | (one.nonfinite > 0)).sum())
            lone |= {label} if len(one.samples) == 1 else set()

        seeds = sum(len(view.seeds(view.source.info)) for view in metric.runs.members) * len(self.metrics)
        columns_each = max(min(_PANEL_COLUMNS // max(seeds, 1), _MOST_COLUMNS), self.bins)
        broken = [answer["nonfinite_at"]]
        for raw, smooth in self.lines(metric):
            inside = raw.within(self.span)
            points += len(inside.x)
            broken.append(downsample.firsts(inside.x[~np.isfinite(inside.value)], _MOST_COLUMNS))
            if self.show != "mean" or self.selection.label_of(raw.sample) in lone:
                answer["lines"].append(self._line(metric, raw, smooth, columns_each))
            elif self.with_spikes and len((found := self._spikes(raw)).x):
                answer["spikes"].append(self._named(metric, found))
        answer["superseded"] += [
            self._line(metric, line, line, columns_each)
            for view in (metric.runs.included() if self.with_superseded else ())
            for line in superseded_lines(view, metric.name, self.x, metric.clock or ENV_STEP)
        ]
        answer["points"] += points
        answer["whole"] &= (
            all(line["whole"] for line in answer["lines"]) if self.show == "seeds" else separate >= points
        )
        answer["nonfinite_at"] = np.concatenate(broken)

    def _spikes(self, line: Line) -> Line:
        """Those of the whole line stay marked at every zoom, and a zoom can bring out smaller ones."""
        found = downsample.spikes(line.x, line.value, self.bins)
        if self.span is not None:
            near = line.places_within(self.span, margin=_SPIKE_CONTEXT)
            found = np.union1d(
                found, near.start + downsample.spikes(line.x[near], line.value[near], self.bins)
            )
        return line.take(found).within(self.span)

    def _look(self, metric: PanelMetric, label: str) -> payloads.Look:
        """Among several metrics, the colour tells the group and the kind of line the metric."""
        look = self.selection.look(label)
        if len(self.metrics) > 1:
            look |= {"label": f"{label}: {metric.name}", "dash": DASHES[self.metrics.index(metric)]}
        return look

    def _named(self, metric: PanelMetric, line: Line) -> payloads.SeedLine:
        run, seed = line.sample.info.id, None if line.sample.seed is None else str(line.sample.seed)
        look = self._look(metric, self.selection.label_of(line.sample))
        return {**look, "run": run, "seed": seed, "x": line.x, "value": line.value}

    def _line(self, metric: PanelMetric, raw: Line, smooth: Line, columns: int) -> payloads.SeedLine:
        inside = raw.within(self.span, margin=1)
        kept = inside.take(downsample.thin(inside.x, inside.value, columns))
        found: payloads.SeedLine = {**self._named(metric, kept), "whole": len(kept.x) == len(inside.x)}
        if smooth is not raw:
            smooth = smooth.within(self.span, margin=1)
            smooth = smooth.take(downsample.thin(smooth.x, smooth.value, columns))
            found["smooth"] = {"x": smooth.x, "value": smooth.value}
        return found
