"""`Runs`: a lazy view of some runs, with tidy pandas frames as results."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from rollbook.model import MetricCount, RunInfo
from rollbook.query import groups
from rollbook.query.member import Member, Renaming
from rollbook.query.spread import Spread, warn
from rollbook.text import some_of, suggest

if TYPE_CHECKING:
    import pandas as pd

    from rollbook.query.curves import Binned

By = str | Iterable[str]


def _matches(found: Any, wanted: Any) -> bool:
    if hasattr(wanted, "tolist"):  # Such as a column of an earlier result.
        wanted = wanted.tolist()
    if isinstance(wanted, list | tuple | Set | range):
        return found == list(wanted) or any(_matches(found, one) for one in wanted)
    return bool(found == wanted)


def _described(member: Member) -> tuple[RunInfo, list[MetricCount]]:
    return member.info, member.metrics()


class Runs:
    """Each call reads what the runs hold at that moment. Runs that began after `load` are not among them.

    pandas loads at the first frame, which keeps `rollbook ls` quick.
    """

    def __init__(self, members: Sequence[Member], spread: Spread | None = None) -> None:
        self.members = list(members)
        self.spread = spread or Spread()

    def __len__(self) -> int:
        return len(self.members)

    def __repr__(self) -> str:
        return f"<rollbook.Runs: {len(self)} runs>"

    def infos(self) -> list[RunInfo]:
        """Labels, status and config, one for each run."""
        return list(Spread().map("Listing", lambda member: member.info, self.members))

    def runs(self) -> pd.DataFrame:
        """A row for each run and seed: run, algo, env, seed, status, last_step and `config.<key>`."""
        from rollbook.query import frames

        pairs = zip(self.members, self.infos(), strict=True)
        return frames.runs_frame([row for member, info in pairs for row in frames.run_rows(member, info)])

    def excluded(self) -> pd.DataFrame:
        """The runs that are kept out of curves and scores: run, algo, env, reason."""
        import pandas as pd

        rows = [(info.id, info.algo, info.env, info.excluded) for info in self.infos() if info.excluded]
        return pd.DataFrame(rows, columns=["run", "algo", "env", "reason"])

    def metrics_by_run(self) -> list[tuple[RunInfo, list[MetricCount]]]:
        return list(self.spread.map("Listing metrics", _described, self.members))

    def metrics(self) -> pd.DataFrame:
        """metric, clock, count, the number of runs, and its kind: scalar, or a column of episodes."""
        from rollbook.query import frames

        return frames.metrics_frame(self.spread.map("Listing metrics", Member.metrics, self.members))

    def scalars(self, metric: str | None = None, *, superseded: bool = False) -> pd.DataFrame:
        """Every point, in step order within a run. A name such as `train/return` reaches episodes too."""
        from rollbook.query import frames

        work = partial(frames.scalar_block, metric=metric, superseded=superseded)
        blocks = list(self.spread.map("Reading scalars", work, self.members))
        if metric is not None and not any(block.keys for block in blocks):
            raise self._unknown(metric)
        return frames.points_frame(blocks, "metric", ["value"], superseded)

    def episodes(self, split: str | None = None, *, superseded: bool = False) -> pd.DataFrame:
        """Every episode, in step order within a run, with its extras. An unknown length is NaN."""
        from rollbook.query import frames

        work = partial(frames.episode_block, split=split, superseded=superseded)
        blocks = list(self.spread.map("Reading episodes", work, self.members))
        return frames.points_frame(blocks, "split", ["return", "length"], superseded)

    def curves(
        self,
        metric: str,
        *,
        by: By = ("algo", "env"),
        x: str = "step",
        bins: int = 100,
        band: str = "ci",
        level: float = 0.95,
        clock: str | None = None,
        span: tuple[float, float] | None = None,
    ) -> pd.DataFrame:
        """The mean over seeds along `x` ("step", "time" or "episode"), with a band from `low` to `high`.

        `band` is "ci" (Student t at `level`), "std", "sem" or "minmax". `n` is the seeds behind a
        point, of which `measured` have data in its bin and the rest are interpolated between their
        own neighbours. `span` spends the bins on one range of x.
        """
        from rollbook.query import curves

        keys = groups.as_keys(by)
        binned, clock = self._bin(metric, keys, x, bins, clock, span)
        frame = curves.curves_frame(binned, keys, x, band, level)
        frame.attrs.update(metric=metric, clock=clock, x=x, band=band, level=level)
        return frame

    def binned(
        self,
        metric: str,
        *,
        by: By = ("algo", "env"),
        x: str = "step",
        bins: int = 100,
        clock: str | None = None,
        span: tuple[float, float] | None = None,
    ) -> pd.DataFrame:
        """What `curves` averages: each seed's own value at its group's x values."""
        from rollbook.query import curves

        keys = groups.as_keys(by)
        binned, clock = self._bin(metric, keys, x, bins, clock, span)
        frame = curves.binned_frame(binned, keys, x)
        frame.attrs.update(metric=metric, clock=clock, x=x)
        return frame

    def _bin(
        self,
        metric: str,
        by: tuple[str, ...],
        x: str,
        bins: int,
        clock: str | None,
        span: tuple[float, float] | None,
    ) -> tuple[list[Binned], str | None]:
        from rollbook.query.curves import bin_seeds

        found = bin_seeds(self.included(), self.spread, metric, by=by, x=x, bins=bins, clock=clock, span=span)
        if not found[0]:
            raise self._unknown(metric)
        return found

    def scores(
        self,
        metric: str,
        *,
        how: str = "final",
        by: By = ("algo", "env"),
        share: float = 0.1,
        clock: str | None = None,
    ) -> pd.DataFrame:
        """One score for each seed: "final" (the mean of the last `share` of steps), "last", "best" or "auc".

        Config keys in `by` join the `algo` label. `attrs["definition"]` has the choice in words.
        """
        from rollbook.query.scores import scores_frame

        keys = groups.as_keys(by)
        frame = scores_frame(self.included(), self.spread, metric, how=how, by=keys, share=share, clock=clock)
        if frame.empty:
            raise self._unknown(metric)
        return frame

    def included(self) -> list[Member]:
        """The members that are not excluded, with a warning about those that are."""
        reasons = [info.excluded for info in self.infos()]
        if left_out := [f"{m.id} ({why})" for m, why in zip(self.members, reasons, strict=True) if why]:
            warn(f"excluded from analysis: {some_of(left_out)}")
        return [member for member, reason in zip(self.members, reasons, strict=True) if not reason]

    def _unknown(self, metric: str) -> KeyError:
        if not self.members:
            return KeyError(f"no metric {metric!r}: there are no runs")
        known = {count.metric for member in self.members for count in member.metrics()}
        if metric in known:
            return KeyError(f"{metric!r} has no points on this clock or axis, or only in excluded runs")
        return KeyError(f"no metric {metric!r}; {suggest(str(metric), known)}")

    def where(self, /, **equals: Any) -> Runs:
        """The runs and seeds with these labels, config values or `tag`. A list allows any of its items.

        A nested config key is dotted: `where(**{"optimizer.lr": 1e-3})`.
        """
        infos = self.infos()
        tags = (
            [equals.pop("tag")] if "tag" in equals and not any("tag" in info.config for info in infos) else []
        )
        groups.check_keys(equals, infos)
        narrower = []
        for member, info in zip(self.members, infos, strict=True):
            seeds = member.seeds(info)
            kept = frozenset(
                index
                for index, seed in seeds
                if all(_matches(groups.lookup(info, seed, key), wanted) for key, wanted in equals.items())
            )
            if kept and all(any(_matches(own, tag) for own in info.tags) for tag in tags):
                narrower.append(member if len(kept) == len(seeds) else replace(member, seed_indices=kept))
        return Runs(narrower, self.spread)

    def one(self, id: str | None = None) -> Member:
        """The run with this id, or the only one whose id contains it."""
        exact = [member for member in self.members if member.id == id]
        found = exact or [member for member in self.members if (id or "") in member.id]
        if not found:
            raise KeyError(f"no run {id!r}; {suggest(id or '', (member.id for member in self.members))}")
        if len(found) > 1:
            raise ValueError(
                f"name one of these {len(found)} runs: {some_of([member.id for member in found])}"
            )
        return found[0]

    def renamed(self, names: Mapping[str, str] | Sequence[Mapping[str, str]]) -> Runs:
        """With metrics renamed as by `load(rename=...)`: one mapping for all runs, or one for each."""
        each = [names] * len(self) if isinstance(names, Mapping) else names
        pairs = zip(self.members, each, strict=True)
        return Runs(
            [replace(member, rename=Renaming(own, member.rename)) for member, own in pairs], self.spread
        )

    def smoothed(self, weight: float) -> Runs:
        """With each metric as its exponential moving average, free of start-up bias."""
        from rollbook.query.smoothing import smoothed

        return smoothed(self, weight)

    def sql(self, query: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None) -> pd.DataFrame:
        """DuckDB over the tables `runs`, `scalars` and `episodes`. `parameters` fill its `?` marks."""
        from rollbook.query import tables
        from rollbook.query.sql import run_sql

        return run_sql(
            query,
            parameters,
            {
                "runs": lambda: tables.runs_stream(self.runs()),
                "scalars": lambda: tables.scalars_stream(self.members, self.spread),
                "episodes": lambda: tables.episodes_stream(self.members, self.spread),
            },
        )
