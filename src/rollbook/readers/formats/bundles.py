"""A bundle is one file that holds several whole runs. It is parsed once for all of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rollbook.readers.facts import Facts
from rollbook.readers.part import Data, Reader, curve, parsed_once
from rollbook.readers.plugin import FoundRun
from rollbook.readers.tabular.files import unpacked

# What is known of each run and what it logged, by the run's name.
Bundle = dict[str, tuple[list[Facts], Data]]


def bundled_runs(path: Path, parse: Callable[[Path], Bundle]) -> Iterator[FoundRun]:
    place = unpacked(path).with_suffix("")
    for name, (facts, _) in _parsed(path, parse).items():
        yield FoundRun(place, [Reader(_read, path, parse, name)], list(facts), name, is_folder=False)


def _parsed(path: Path, parse: Callable[[Path], Bundle]) -> Bundle:
    return parsed_once(path, parse, lambda bundle: sum(data.nbytes for _, data in bundle.values()))


def _read(path: Path, parse: Callable[[Path], Bundle], name: str) -> Data:
    return _parsed(path, parse).get(name, ([], Data()))[1]


def listed_curves(steps: Any, lists: dict[str, Any], clock: str, place: str) -> Data:
    data = Data()
    for name, values in lists.items():
        try:
            data.scalars.append(curve(name, steps, values, clock))
        except ValueError as error:
            data.problems.append(f"{place}: {error}")
    return data
