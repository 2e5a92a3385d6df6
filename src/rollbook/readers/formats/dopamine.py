"""Dopamine's published baselines: for each game a JSON list of {Iteration, Value, Agent}."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from rollbook.readers.facts import Facts
from rollbook.readers.formats.bundles import Bundle, bundled_runs
from rollbook.readers.formats.trackers import curves, json_starting
from rollbook.readers.part import Data
from rollbook.readers.plugin import Format, FoundRun, Listing
from rollbook.readers.tabular.files import unpacked
from rollbook.readers.tabular.json_rows import read_json

_START = re.compile(r'\s*\[\s*\{(\s*"(Iteration|Value|Agent)"\s*:\s*("[^"]*"|[^,{}"]*)\s*,?){3}\s*\}')
_SEEDS = "Dopamine's files name no seeds: an agent's nth row for an iteration is taken for its nth run."


class Dopamine(Format):
    name = "dopamine"

    def claim(self, files: Listing) -> Iterator[FoundRun]:
        files.pass_over(files.named("*.vg.json"), "a chart's specification")
        places = {unpacked(path).with_suffix("") for path in files.named("*.json", "*.json.gz")}
        for path in json_starting(files, _START):
            with files.reading(path, self.name):
                for run in bundled_runs(path, _parse):
                    run.facts.append(_game_of(run.place, places))
                    yield run


def _game_of(place: Path, places: set[Path]) -> Facts:
    game, _, variant = place.name.rpartition("_")
    if game and place.with_name(game) in places:
        said = f"Files such as *_{variant}.json are taken for a variant on the game that they begin with."
        return Facts(env=game, variant=variant, assumptions=(said,), origin="the file's name")
    return Facts(env=place.name, origin="the file's name")


def _parse(path: Path) -> Bundle:
    points = defaultdict(list)
    seen: Counter[tuple[str, float]] = Counter()
    try:
        for row in read_json(path):
            agent, step = str(row["Agent"]), row["Iteration"]
            points[agent, seen[agent, step]].append((step, row["Value"]))
            seen[agent, step] += 1
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} has a row that is not of Iteration, Value and Agent") from error
    bundle = {}
    for (agent, seed), own in points.items():
        facts = [
            Facts(agent, step="Iteration", train_returns=("Value",), origin="the row's fields"),
            Facts(seed=seed, assumptions=(_SEEDS,), origin="the order of the rows"),
        ]
        bundle[f"{agent},seed{seed}"] = facts, Data(curves({"Value": own}, "iteration"))
    return bundle
