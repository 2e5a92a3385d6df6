"""The scale on which the scores of different envs are compared, and the words for it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from rollbook import stats
from rollbook.core.findings import Finding
from rollbook.core.text import some_of
from rollbook.readers import names, tabular
from rollbook.readers.tabular import cells
from rollbook.stats import atari
from rollbook.stats.frames import RAW_SCORE
from rollbook.stats.normalization import NAMED_REFERENCES, REFERENCE_COLUMNS

Normalization: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Mapping[str, tuple[float, float]] | None"
_REFERENCE_COLUMNS = REFERENCE_COLUMNS | {"env": names.ENV}


class Scale(NamedTuple):
    reference: pd.DataFrame  # env, low, high
    kind: str  # one of NAMED_REFERENCES, "table", "given" if normalised before, or "raw" for a lone env

    @property
    def adjective(self) -> str:
        named = {"atari-human": "human-normalised ", "minmax": "min–max normalised ", "table": "normalised "}
        return named.get("table" if self.kind == "given" else self.kind, "")

    @property
    def sentence(self) -> str:
        return {
            "atari-human": "Scores are normalised so that random play is 0 and the human reference is 1.",
            "minmax": "Scores are min–max normalised: on each environment the worst run of any algorithm "
            "is 0 and the best is 1.",
            "table": "Scores are normalised so that each environment's reference low is 0 and its high is 1.",
            "given": "Scores were normalised beforehand.",
        }.get(self.kind, "Scores are not normalised.")


def choose_scale(
    scores: pd.DataFrame, normalization: Normalization, better: str | None, found: list[Finding]
) -> Scale:
    """Unless told: human scores for Atari, nothing for a lone env, and otherwise min–max."""
    if normalization is None:
        envs = scores["env"].unique()
        if RAW_SCORE in scores:
            changed = not scores[RAW_SCORE].equals(scores["score"])
            return Scale(stats.reference_table(scores, "none"), "given" if changed else "none")
        if all(map(atari.game_of, envs)) and better != "lower":
            normalization = "atari-human"
        elif len(envs) == 1:
            return Scale(stats.reference_table(scores, "none"), "raw")
        else:
            normalization = "minmax"
    if isinstance(normalization, str) and normalization in NAMED_REFERENCES:
        return Scale(stats.reference_table(scores, normalization, better=better, found=found), normalization)
    return Scale(stats.reference_table(scores, _table(normalization), better=better, found=found), "table")


def written_out(normalization: Normalization, envs: Iterable[str]) -> Normalization:
    """With a table's low and high for each of these envs that it has, in place of its file."""
    if normalization is None or (isinstance(normalization, str) and normalization in NAMED_REFERENCES):
        return normalization
    table, ends = _table(normalization), {}
    for env in envs:
        with suppress(ValueError):  # An env that no aggregate includes needs no row.
            row = stats.reference_table(pd.DataFrame({"algo": "any", "env": [env], "score": 0.0}), table)
            ends[env] = row["low"].item(), row["high"].item()
    return ends


def _table(normalization: Normalization) -> Any:
    is_file = isinstance(normalization, str | os.PathLike)
    return _read_reference(Path(str(normalization)).expanduser()) if is_file else normalization


def _read_reference(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise ValueError(
            f"Normalise by {', '.join(NAMED_REFERENCES)} or a table's file; {path} is none of them."
        )
    faults, parts = tabular.faults_of(path), []
    for block in tabular.blocks(path, faults, lambda name: cells.key(name) in names.ENV):
        env, low, high = (cells.find(block.columns, known) for known in _REFERENCE_COLUMNS.values())
        if env is None or low is None or high is None:
            raise ValueError(
                f"{path} needs the columns env, low and high; it has {some_of(list(block.columns))}."
            )
        envs = list(map(cells.text, block.columns[env]))
        columns: list[Any] = [envs]
        for name in (low, high):
            found = cells.numbers(block.columns[name])
            columns.append(np.where(found.present, found.values, np.nan))
            for index in found.unreadable:
                if envs[index]:
                    faults.add(
                        [block.lines[index]], cells.not_a_number(name, block.columns[name][index]), name
                    )
        parts.append(pd.DataFrame(dict(zip(_REFERENCE_COLUMNS, columns, strict=True))))
    if problems := faults.messages() or ([] if parts else [f"{path} has no rows."]):
        # Unlike a log, a reference is no use with a row missing.
        raise ValueError(problems[0].replace(", and is left out", ""))
    return pd.concat(parts)
