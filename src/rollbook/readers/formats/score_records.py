"""Published curves as a JSON list of {task, method, seed, xs, ys}, as Dreamer and Crafter have them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rollbook.core.model import ENV_STEP
from rollbook.labels.vocabulary import spellings
from rollbook.readers.facts import Facts, as_seed
from rollbook.readers.formats.bundles import Bundle, bundled_runs, listed_curves
from rollbook.readers.formats.trackers import MAX_JSON, json_starting
from rollbook.readers.plugin import Format, FoundRun, Listing
from rollbook.readers.tabular.files import unpacked
from rollbook.readers.tabular.json_rows import read_json

_LABELS = ("method", "task", "seed")
_START = re.compile(r'\s*\[\s*\{[^{}]*"[xy]s"\s*:\s*\[', re.DOTALL)
_FRAMES = (
    "Records of xs and ys give no unit, and xs is taken for env steps. Dreamer's count frames, before "
    "any action repeat: on Atari, 400,000 of them are 100,000 agent steps. Files that repeat a method "
    "and task are different experiments."
)


class ScoreRecords(Format):
    name = "score records"

    def claim(self, files: Listing) -> Iterator[FoundRun]:
        for path in json_starting(files, _START):
            with files.reading(path, self.name):
                yield from bundled_runs(path, _parse)


def _parse(path: Path) -> Bundle:
    records = read_json(path, MAX_JSON)
    if not all(isinstance(record, dict) and isinstance(record.get("xs"), list) for record in records):
        raise ValueError(f"{path} has a record with no list xs")
    bundle = {}
    seen: Counter[str] = Counter()
    numbers: dict[str, int] = {}
    in_words = any(as_seed(record.get("seed", 0)) is None for record in records)
    for index, record in enumerate(records):
        algo, env, seed = (None if record.get(key) is None else str(record[key]) for key in _LABELS)
        name = ",".join(filter(None, [algo, env, seed and f"seed{seed}"])) or "run"
        seen[name] += 1
        facts = [
            Facts(
                algo,
                env,
                numbers.setdefault(seed, len(numbers)) if seed and in_words else as_seed(seed),
                step="xs",
                train_returns=("ys", "reward", "return", "score"),
                assumptions=(_FRAMES,) if "ys" in record else (),
                origin="the record's fields",
            ),
            # One method, task and seed may occur in several files, which are different experiments.
            Facts(variant=_variant(unpacked(path).stem, algo), origin="the file's name"),
        ]
        name += f",{seen[name]}" if seen[name] > 1 else ""
        lists = {key: values for key, values in record.items() if key != "xs" and isinstance(values, list)}
        bundle[name] = facts, listed_curves(record["xs"], lists, ENV_STEP, f"{path}, record {index + 1}")
    return bundle


def _variant(name: str, algo: str | None) -> str | None:
    return re.sub(r"[_-]{2,}", "-", spellings(algo).sub("", name) if algo else name).strip("_-") or None
