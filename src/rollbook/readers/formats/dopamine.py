"""Dopamine's published baselines: for each game a JSON list of {Iteration, Value, Agent}."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from rollbook.readers.facts import Facts
from rollbook.readers.formats.trackers import json_starting
from rollbook.readers.part import Data, Reader, curve, parsed_once
from rollbook.readers.plugin import Format, FoundRun, Listing
from rollbook.readers.tabular.files import unpacked
from rollbook.readers.tabular.json_rows import read_json

_START = re.compile(r'\s*\[\s*\{(\s*"(Iteration|Value|Agent)"\s*:\s*("[^"]*"|[^,{}"]*)\s*,?){3}\s*\}')
_SEEDS = "Dopamine's files name no seeds: an agent's nth row for an iteration is taken for its nth run."
_Curves = dict[tuple[str, int], tuple[list[float], list[float]]]


class Dopamine(Format):
    name = "dopamine"

    def claim(self, files: Listing) -> Iterator[FoundRun]:
        files.pass_over(files.named("*.vg.json"), "a chart's specification")
        places = {unpacked(path).with_suffix("") for path in files.named("*.json", "*.json.gz")}
        for path in json_starting(files, _START):
            with files.reading(path, self.name):
                yield from _runs(path, places)


def _runs(path: Path, places: set[Path]) -> Iterator[FoundRun]:
    place = unpacked(path).with_suffix("")
    game, _, variant = place.name.rpartition("_")
    by_name = Facts(env=place.name, origin="the file's name")
    if game and place.with_name(game) in places:
        said = f"Files such as *_{variant}.json are taken for a variant on the game that they begin with."
        by_name = Facts(env=game, variant=variant, assumptions=(said,), origin="the file's name")
    for agent, seed in parsed_once(path, _parse):
        facts = [
            Facts(agent, step="Iteration", train_returns=("Value",), origin="the row's fields"),
            Facts(seed=seed, assumptions=(_SEEDS,), origin="the order of the rows"),
            by_name,
        ]
        yield FoundRun(
            place, [Reader(_read, path, agent, seed)], facts, f"{agent},seed{seed}", is_folder=False
        )


def _parse(path: Path) -> _Curves:
    curves: _Curves = defaultdict(lambda: ([], []))
    seen: Counter[tuple[str, float]] = Counter()
    try:
        for row in read_json(path):
            point = str(row["Agent"]), row["Iteration"]
            steps, values = curves[point[0], seen[point]]
            seen[point] += 1
            steps.append(row["Iteration"])
            values.append(row["Value"])
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} has a row that is not of Iteration, Value and Agent") from error
    return dict(curves)


def _read(path: Path, agent: str, seed: int) -> Data:
    steps, values = parsed_once(path, _parse).get((agent, seed), ([], []))
    return Data([curve("Value", steps, values, "iteration")])
