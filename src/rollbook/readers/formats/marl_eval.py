"""The JSON of marl-eval, which Mava and BenchMARL write: suite, task, algorithm, run, then evaluations."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from rollbook.readers.facts import Facts
from rollbook.readers.formats.bundles import Bundle, bundled_runs
from rollbook.readers.formats.trackers import MAX_JSON, curves, json_starting
from rollbook.readers.part import Data
from rollbook.readers.plugin import Format, FoundRun, Listing
from rollbook.readers.tabular.cells import whole
from rollbook.readers.tabular.json_rows import read_json

_START = re.compile(r'\s*(\{\s*"[^"]*"\s*:\s*){4}\{\s*"(step_\d+|absolute_metrics)"\s*:\s*\{', re.IGNORECASE)
_RETURNS = ("return", "episode_return", "mean_episode_return", "test_return_mean", "returned_episode_returns")
_Names = tuple[str, ...]


class MarlEval(Format):
    name = "marl-eval"

    def claim(self, files: Listing) -> Iterator[FoundRun]:
        seen = set()
        for path in json_starting(files, _START):
            with files.reading(path, self.name):
                for run in bundled_runs(path, _parse):
                    # marl-eval's own tool merges the files of single runs into one more file.
                    content = run.name, *(each.value.tobytes() for each in run.parts[0].read(Data()).scalars)
                    if content not in seen:
                        seen.add(content)
                        yield run
                files.take([path])
                scalars = (each for each in files.below(path.parent) if each.parent.name == "scalars")
                files.pass_over(scalars, "BenchMARL's second record of a run")


def _parse(path: Path) -> Bundle:
    level: dict[_Names, dict[str, Any]] = {(): read_json(path, MAX_JSON)}
    for _ in range(4):
        level = {
            (*names, name): inner
            for names, outer in level.items()
            for name, inner in outer.items()
            if isinstance(inner, dict)
        }
    return {",".join(names): ([_facts(names, run)], _data(path, run)) for names, run in level.items()}


def _facts(names: _Names, run: dict[str, Any]) -> Facts:
    suite, task, algo, repeat = names
    seed = re.search(r"\d{1,18}$", repeat)
    return Facts(
        algo,
        task,
        int(seed[0]) if seed else None,
        variant=suite,
        last_step=max((step for step, _ in _evaluations(run)), default=None),
        step="step_count",
        eval_returns=_RETURNS,
        origin="marl-eval's keys",
    )


def _evaluations(run: dict[str, Any]) -> list[tuple[int, dict[str, Any]]]:
    entries = [(whole(entry.get("step_count")), entry) for entry in run.values() if isinstance(entry, dict)]
    return sorted(((step, entry) for step, entry in entries if step is not None), key=lambda each: each[0])


def _data(path: Path, run: dict[str, Any]) -> Data:
    """A point is the mean over an evaluation's episodes. The absolute metrics lie at the last step."""
    evaluations = _evaluations(run)
    if evaluations and isinstance(absolute := run.get("absolute_metrics"), dict):
        evaluations.append(
            (evaluations[-1][0], {f"absolute/{name}": value for name, value in absolute.items()})
        )
    points, unread = defaultdict(list), {}
    for step, entry in evaluations:
        for name, value in entry.items():
            try:
                if name != "step_count" and value != []:
                    mean = fmean(value if isinstance(value, list) else [value])
                    points[name].append((step, mean))
            except (TypeError, ValueError, OverflowError):
                unread[name] = f"{path}: some values of {name!r} are no numbers, and are left out"
    return Data(curves(points), problems=list(unread.values()))
