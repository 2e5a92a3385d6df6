"""One panel of curves: a metric on an env, at the detail that its width and zoom call for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from rollbook.board.catalog import Catalog
from rollbook.board.question import Question
from rollbook.board.selection import Selection
from rollbook.query import Runs, groups, thinning
from rollbook.query.curves import BANDS, Binned, bin_seeds, summarise
from rollbook.query.lines import Line, seed_lines, superseded_lines
from rollbook.query.tables import Stream

X_CHOICES = ("step", "time", "episode")
# All the lines of a panel share this many columns, but none has fewer than a mean has bins.
_PANEL_COLUMNS = 20_000
_MOST_COLUMNS = 600


class Panel:
    def __init__(self, catalog: Catalog, question: Question) -> None:
        self.metric, self.env = question.text("metric"), question.text("env")
        self.x, self.span = question.choice("x", X_CHOICES), question.span()
        self.band = question.choice("band", BANDS)
        self.show = question.choice("show", ("mean", "both", "seeds"))
        self.bins = int(question.number("bins", 100, 1, 2000))
        self.weight = question.number("smooth", 0, 0, 0.999999)
        self.with_spikes, self.with_superseded = question.flag("spikes", True), question.flag("superseded")
        self.selection = Selection(catalog, question)
        self.runs, self.by, self.clock = self.selection.having(self.metric, self.env)
        self.smooth_runs = self.runs.smoothed(self.weight) if self.weight else self.runs

    def _binned(self, runs: Runs) -> list[Binned]:
        return bin_seeds(
            runs.included(),
            runs.spread,
            self.metric,
            by=self.by,
            x=self.x,
            bins=self.bins,
            clock=self.clock,
            span=self.span,
        )[0]

    def _means(self) -> Iterator[tuple[Binned, dict[str, np.ndarray]]]:
        raw = self._binned(self.runs)
        for plain, one in zip(raw, self._binned(self.smooth_runs) if self.weight else raw, strict=True):
            columns = {"x": one.x, **summarise(one.values, self.band)}
            if self.weight:
                # The two have the same x, unless a run too large to keep in memory grew between the passes.
                mean = summarise(plain.values, "minmax")["value"]
                columns["raw"] = np.interp(one.x, plain.x, mean) if len(mean) else columns["value"]
            yield one, columns | {"nonfinite": one.nonfinite.sum(axis=0).astype(np.int64)}

    def _lines(self) -> Iterator[tuple[Line, Line]]:
        """Each seed's raw and smoothed line."""
        where = self.metric, self.x, self.clock
        for member, smooth_member in zip(self.runs.included(), self.smooth_runs.included(), strict=True):
            raw = list(seed_lines(member, *where))
            yield from zip(raw, seed_lines(smooth_member, *where) if self.weight else raw, strict=True)

    def answer(self) -> dict[str, Any]:
        means, lone = [], set()
        points = separate = 0
        if self.show != "seeds":
            for one, columns in self._means():
                label = groups.label(self.by, one.group)
                means.append(self.selection.look(label) | {"seeds": len(one.samples), **columns})
                separate += int((one.measured | (one.nonfinite > 0)).sum())
                lone |= {label} if len(one.samples) == 1 else set()

        seeds = sum(len(member.seeds(member.info)) for member in self.runs.members)
        columns_each = max(min(_PANEL_COLUMNS // max(seeds, 1), _MOST_COLUMNS), self.bins)
        lines, spikes = [], []
        for raw, smooth in self._lines():
            inside = raw.within(self.span)
            points += len(inside.x)
            if self.show != "mean" or self.selection.label_of(raw.sample) in lone:
                lines.append(self._line(raw, smooth, columns_each))
            elif self.with_spikes and len(found := thinning.spikes(inside.x, inside.value, self.bins)):
                spikes.append(self._named(inside.take(found)))
        if self.show == "seeds":
            separate = points if all(line["whole"] for line in lines) else 0
        superseded = [
            self._line(line, line, columns_each)
            for member in (self.runs.included() if self.with_superseded else ())
            for line in superseded_lines(member, self.metric, self.x, self.clock)
        ]
        return {
            "clock": self.clock,
            "points": points,
            "whole": separate >= points,
            "means": means,
            "lines": lines,
            "spikes": spikes,
            "superseded": superseded,
        }

    def _named(self, line: Line) -> dict[str, Any]:
        sample = line.sample
        owner = {"run": sample.info.id, "seed": None if sample.seed is None else str(sample.seed)}
        return (
            self.selection.look(self.selection.label_of(sample)) | owner | {"x": line.x, "value": line.value}
        )

    def _line(self, raw: Line, smooth: Line, columns: int) -> dict[str, Any]:
        inside = raw.within(self.span, margin=1)
        kept = inside.take(thinning.thin(inside.x, inside.value, columns))
        found = self._named(kept) | {"whole": len(kept.x) == len(inside.x)}
        if smooth is not raw:
            smooth = smooth.within(self.span, margin=1)
            smooth = smooth.take(thinning.thin(smooth.x, smooth.value, columns))
            found["smooth"] = {"x": smooth.x, "value": smooth.value}
        return found

    def means_table(self) -> Stream:
        def parts() -> Iterator[dict[str, Any]]:
            for one, columns in self._means():
                yield {"group": groups.label(self.by, one.group), **columns}

        numbers = ["x", "value", "low", "high", *["raw"] * bool(self.weight), "n", "nonfinite"]
        return self._table(["group"], numbers, parts())

    def points_table(self) -> Stream:
        def parts() -> Iterator[dict[str, Any]]:
            for raw, smooth in self._lines():
                raw, smooth = raw.within(self.span), smooth.within(self.span)
                named = self._named(raw)
                yield named | {"group": named["label"], "seed": raw.sample.seed, "smoothed": smooth.value}

        return self._table(
            ["group", "run"], ["seed", "x", "value", *["smoothed"] * bool(self.weight)], parts()
        )

    def _table(self, texts: list[str], numbers: list[str], parts: Iterator[dict[str, Any]]) -> Stream:
        whole = ("seed", "n", "nonfinite", *["x"] * (self.x != "time" and "run" in texts))
        kinds = dict.fromkeys(["metric", "env", *texts], pa.string())
        kinds |= {name: pa.int64() if name in whole else pa.float64() for name in numbers}
        schema = pa.schema([(self.x if name == "x" else name, kind) for name, kind in kinds.items()])

        def batches() -> Iterator[pa.RecordBatch]:
            for part in parts:
                part |= {"metric": self.metric, "env": self.env}
                arrays = [
                    pa.array(part[name]).cast(kind, safe=False)
                    if isinstance(part[name], np.ndarray)
                    else pa.repeat(pa.scalar(part[name], kind), len(part["x"]))
                    for name, kind in kinds.items()
                ]
                yield pa.RecordBatch.from_arrays(arrays, schema=schema)

        return schema, batches()
