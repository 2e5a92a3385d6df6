"""The folders of verl's rollouts. Its metrics are known by their names, in `signatures`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from rollbook.readers.facts import Facts
from rollbook.readers.formats.rollout_files import CLOCK, RolloutFiles, is_verls
from rollbook.readers.plugin import Format, FoundRun, Listing
from rollbook.readers.tabular.cells import MAX_LINE

_EVALUATION = re.compile(r"val|valid|validations?|evals?|evaluations?")
_KIND = re.compile(rf"{_EVALUATION.pattern}|train|training|rollouts?", re.IGNORECASE)
_FILLER = re.compile(r"data|dir|dumps?|logs?|generations|samples|outputs?", re.IGNORECASE)


class Verl(Format):
    name = "verl"

    def claim(self, files: Listing) -> Iterator[FoundRun]:
        """Finds its `rollout_data_dir` and `validation_data_dir`, which are one run if their names agree."""
        folders: dict[Path, list[Path]] = defaultdict(list)
        for path in files.named("[0-9]*.jsonl"):
            folders[path.parent].append(path)
        runs: dict[Path, dict[bool, list[Path]]] = defaultdict(dict)
        for folder, paths in folders.items():
            if any(map(is_verls, paths[:3])):
                place, is_evaluation = _place_and_split(folder, files.base, paths[0])
                own = [path for path in paths if re.fullmatch(r"\d{1,15}", path.stem)]
                runs[folder if is_evaluation in runs[place] else place][is_evaluation] = own
        for place, splits in runs.items():
            part = RolloutFiles(tuple(chain(*splits.values())), frozenset(splits.get(True, ())))
            later = "**/[0-9]*.jsonl" if all(path.is_relative_to(place) for path in part.files) else None
            facts = Facts(clock=CLOCK, origin="verl")
            yield FoundRun(place, [part], [facts], is_folder=place.is_dir(), later_files=later)


def _place_and_split(folder: Path, base: Path, first: Path) -> tuple[Path, bool]:
    """The folder without the words that say what it holds, and whether that is evaluations."""
    for part in (folder, folder.parent) if folder.parent.is_relative_to(base) else (folder,):
        words = re.split(r"[-_]", part.name)
        if kinds := [word.lower() for word in words if _KIND.fullmatch(word)]:
            rest = "_".join(word for word in words if not (_KIND.fullmatch(word) or _FILLER.fullmatch(word)))
            place = part.parent / rest / folder.relative_to(part)
            return place if place.is_relative_to(base) else folder, any(map(_EVALUATION.fullmatch, kinds))
    with first.open("rb") as file:  # Only an evaluation repeats its scores under this key.
        return folder, b'"reward":' in file.readline(MAX_LINE)
