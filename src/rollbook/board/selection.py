"""The runs and seeds that a request is about, and the groups that they fall into."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

from rollbook.board.catalog import TAG, Catalog, Entry
from rollbook.board.question import Question
from rollbook.model import ENV_STEP
from rollbook.query import Runs, groups
from rollbook.report import palette
from rollbook.text import some_of, suggest


class Seed(NamedTuple):
    entry: Entry
    position: int  # On the run's seed axis.
    label: str  # Of its group.


class Chosen(NamedTuple):
    runs: Runs
    by: tuple[str, ...]  # Without the keys that none of these runs has.
    clock: str


class Selection:
    def __init__(self, catalog: Catalog, question: Question) -> None:
        self._question = question
        by, self._where = question.texts("by"), question.filters()
        self.by = tuple(key for key in (catalog.overview["by"] if by is None else by) if key != "env")
        known = {*catalog.overview["keys"], *catalog.overview["constants"]}
        for key in (*self.by, *self._where):
            if key not in known or (key == TAG and key in self.by):
                raise ValueError(
                    f"no run has the label or config key {key[:200]!r}; {suggest(key[:200], known)}"
                )
        only, hidden = question.texts("only"), set(question.texts("hide") or ())
        self._keys = {entry.key for entry in catalog.entries.values()} - hidden if only is None else set(only)
        everyone = [
            Seed(entry, *placed)
            for entry in catalog.entries.values()
            for placed in enumerate(entry.labels(self.by))
        ]
        self._metrics = {name for own in catalog.overview["contents"] for name, *_ in own["metrics"]}
        self._passing = [seed for seed in everyone if self._passes(seed)]
        self._off = set(question.texts("off") or ())
        self.seeds = [seed for seed in self._passing if seed.label not in self._off]
        # A group keeps its colour when others are filtered out, while there are colours enough.
        labels = {seed.label for seed in everyone}
        self._styles = palette.styles(
            labels if len(labels) <= len(palette.COLOURS) else {seed.label for seed in self._passing}
        )

    def _passes(self, seed: Seed) -> bool:
        def texts(key: str) -> tuple[str, ...]:
            return (seed.entry.traits.seeds[seed.position],) if key == "seed" else seed.entry.texts(key)

        return seed.entry.key in self._keys and all(
            any(text in wanted for text in texts(key)) for key, wanted in self._where.items()
        )

    def label_of(self, sample: groups.Sample) -> str:
        return groups.label(self.by, sample.group(self.by))

    def look(self, label: str) -> dict[str, Any]:
        style = self._styles[label]
        return {"label": label, "colour": style.colour, "dash": style.dash}

    def legend(self) -> list[dict[str, Any]]:
        sizes = Counter(seed.label for seed in self._passing if not seed.entry.run.info.excluded)
        return [
            self.look(label) | {"seeds": sizes[label], "off": label in self._off}
            for label in self._styles
            if label in sizes
        ]

    def having(self, metric: str, env: str | None) -> Chosen:
        """Those with this metric, on this env or on any."""
        if metric not in self._metrics:
            raise KeyError(f"no metric {metric[:200]!r}; {suggest(metric[:200], self._metrics)}")
        clocks = {
            seed.entry.key: {clock for name, clock, _ in seed.entry.traits.metrics if name == metric}
            for seed in self.seeds
            if env in (None, seed.entry.traits.labels["env"])
        }
        offered = sorted(set().union(*clocks.values())) or [ENV_STEP]
        clock = self._question.optional("clock") or (ENV_STEP if ENV_STEP in offered else offered[0])
        if clock not in offered and any(clocks.values()):
            raise KeyError(f"{metric!r} is not on the clock {clock[:200]!r}, but on {some_of(offered)}")
        entries: dict[str, Entry] = {}
        positions: dict[str, set[int]] = {}
        for entry, position, _ in self.seeds:
            if clock in clocks.get(entry.key, ()):
                entries[entry.key] = entry
                positions.setdefault(entry.key, set()).add(position)
        members = [entry.run.only(frozenset(positions[key])) for key, entry in entries.items()]
        held = {*groups.LABELS, *(key for entry in entries.values() for key in entry.traits.config)}
        return Chosen(Runs(members), tuple(key for key in self.by if key in held), clock)
