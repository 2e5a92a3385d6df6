"""verl and OpenRLHF, in event files or any tracker. Their steps count the trainer's updates."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path

from rollbook.readers.facts import Facts
from rollbook.readers.formats.rollout_files import RolloutFiles, is_verls
from rollbook.readers.plugin import Clues, Format, FoundRun, Listing
from rollbook.readers.tabular.cells import MAX_LINE

_CLOCK = "gradient_step"
_EVALUATION = re.compile(r"val|valid|validations?|evals?|evaluations?")
_KIND = re.compile(rf"{_EVALUATION.pattern}|train|training|rollouts?", re.IGNORECASE)
_FILLER = re.compile(r"data|dir|dumps?|logs?|generations|samples|outputs?", re.IGNORECASE)
_VERL_NAMES = ("critic/score/", "val-core/", "val/test_score/", "actor/pg_loss")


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
            facts = Facts(clock=_CLOCK, origin="verl")
            yield FoundRun(place, [part], [facts], is_folder=place.is_dir(), later_files=later)

    def describe(self, clues: Clues) -> Iterator[Facts]:
        if any(key.startswith("actor_rollout_ref") for key in clues.config) or _is_verls(clues.names):
            # The score is the reward before the KL penalty. The file logger nests its rows in "data".
            yield Facts(
                eval_returns=("*val-core/*/mean*", "*val/test_score/*"),
                train_returns=("*critic/score/mean", "*critic/rewards/mean"),
                origin="verl",
            )

    def clocks(self, metrics: Collection[str]) -> dict[str, str]:
        return dict.fromkeys(metrics, _CLOCK) if _is_verls(metrics) else {}


class OpenRlhf(Format):
    name = "openrlhf"

    def describe(self, clues: Clues) -> Iterator[Facts]:
        if "micro_rollout_batch_size" in clues.config or _is_openrlhfs(clues.names):
            # Its train/return includes the KL penalty.
            yield Facts(
                eval_returns=("eval/eval_*_pass1",), train_returns=("train/reward",), origin="OpenRLHF"
            )

    def clocks(self, metrics: Collection[str]) -> dict[str, str]:
        return dict.fromkeys(metrics, _CLOCK) if _is_openrlhfs(metrics) else {}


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


def _is_verls(names: Collection[str]) -> bool:
    return any(name.removeprefix("data/").startswith(_VERL_NAMES) for name in names)


def _is_openrlhfs(names: Collection[str]) -> bool:
    return "train/response_length" in names and ("train/actor_lr" in names or "train/total_length" in names)
