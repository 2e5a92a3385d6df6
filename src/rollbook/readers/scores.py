"""Published score tables: one final score for each algorithm, environment and seed."""

from __future__ import annotations

import math
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rollbook.model import RollbookWarning
from rollbook.readers import names
from rollbook.readers.rows import TABLE_SUFFIXES, blocks, faults_of
from rollbook.readers.rows.cells import (
    Block,
    find,
    is_decorated_number,
    is_number,
    key,
    label,
    near_twins,
    not_a_number,
    numbers,
    whole,
)
from rollbook.readers.rows.json_rows import read_json

if TYPE_CHECKING:
    import pandas as pd

_SEED = (*names.SEED, *names.RUN, "trial")
_SCORE = ("score", "final_score", "return", "final_return", "reward", "value", "result")
_SUMMARY = re.compile(r"(grand_)?total|sum|average|mean|median|iqm")
_SEED_COLUMN = re.compile(r"(?:seed|run|trial|s)?_?(\d+)")


class _Score(NamedTuple):
    algo: str
    env: str
    seed: int | None
    score: float


def load_scores(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> pd.DataFrame:
    """Read score tables, or folders of them, into a frame with the columns algo, env, seed and score.

    A JSON file holds `{env: [runs]}`, and is named after its algorithm, or `{algo: {env: [runs]}}`.
    A table has a score column, or a column for each algorithm, seed or environment.
    Runs without a seed are numbered from 0.
    """
    import pandas as pd

    given = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    scores: list[_Score] = []
    problems: list[str] = []
    refusals: list[str] = []
    for path in dict.fromkeys(file for each in given for file in _files(each)):
        try:
            found = list(_read(path, problems))
            if not found:
                raise ValueError(" ".join([f"{path} holds no scores.", *problems[-1:]]))
            scores += found
            problems += near_twins(path, (score.algo for score in found))
            problems += near_twins(path, (score.env for score in found))
        except ValueError as error:
            if path in given:
                raise
            refusals.append(str(error))
    if not scores:
        raise ValueError(refusals[0] if refusals else f"No score tables in {', '.join(map(str, given))}")
    frame = pd.DataFrame(_numbered(scores), columns=list(_Score._fields))
    repeats = frame[frame.duplicated(["algo", "env", "seed"])]
    if len(repeats):
        algo, env, seed, _ = repeats.iloc[0]
        problems.append(
            f"{algo} on {env} has seed {seed} more than once; all {len(repeats)} repeats are kept"
        )
    for message in problems + refusals:
        warnings.warn(message, RollbookWarning, stacklevel=2)
    return frame


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    if not path.is_dir():
        return [path]
    found: list[Path] = []
    for entry in sorted(path.glob("[!.]*")):
        if not entry.is_dir():
            found += [entry] if entry.suffix.lower() in set(TABLE_SUFFIXES) - {".txt"} else []
        # A report marks its folder, whose tables repeat the scores.
        elif not entry.is_symlink() and not (entry / ".rollbook-ignore").exists():
            found += _files(entry)
    return found


def _numbered(scores: list[_Score]) -> Iterator[_Score]:
    used = {score[:3] for score in scores}
    following: Counter[tuple[str, str]] = Counter()
    for score in scores:
        while score.seed is None:
            seed = following[score.algo, score.env]
            following[score.algo, score.env] += 1
            if (score.algo, score.env, seed) not in used:
                score = score._replace(seed=seed)
        yield score


def _read(path: Path, problems: list[str]) -> Iterator[_Score]:
    if path.suffix.lower() == ".json" and isinstance(document := read_json(path), dict):
        for name, entry in document.items():
            algo, envs = (name, entry) if isinstance(entry, dict) else (path.stem, {name: entry})
            for env, runs in envs.items():
                cells = runs if isinstance(runs, list) else [runs]
                found = numbers(cells)
                problems += [f"{path}: {not_a_number(env, cells[index])}" for index in found.unreadable[:1]]
                for seed in found.present.nonzero()[0].tolist():
                    if math.isfinite(found.values[seed]):
                        yield _Score(label(algo), label(env), seed, found.values[seed])
                    else:
                        problems.append(f"{path}: run {seed} of {env} scores {cells[seed]}, and is left out")
        return
    faults = faults_of(path)
    for block in blocks(path, faults, lambda name: key(name) in (*names.ALGO, *names.ENV, *_SEED, *_SCORE)):
        for column, algos, envs, seeds in _score_columns(path, block):
            cells = block.columns[column]
            found = numbers(cells)
            for index in found.unreadable:
                faults.add([block.lines[index]], not_a_number(column, cells[index]), column)
            for index in found.present.nonzero()[0].tolist():
                score = _Score(
                    label(algos[index]), label(envs[index]), whole(seeds[index]), found.values[index]
                )
                if not (score.algo and score.env):
                    faults.add([block.lines[index]], "names no algorithm or no environment, and is left out")
                elif _SUMMARY.fullmatch(key(score.env)):
                    faults.add(
                        [block.lines[index]], f"{score.env!r} is a summary of other rows, and is left out"
                    )
                elif not math.isfinite(score.score):
                    faults.add([block.lines[index]], f"a score of {score.score} is left out")
                else:
                    yield score
    problems += faults.messages()


def _score_columns(path: Path, block: Block) -> Iterator[tuple[str, Any, Any, Any]]:
    """Each column of scores, with the algorithm, environment and seed of its rows."""
    columns, rows = block.columns, len(block.lines)
    algo, env, seed, score = (find(columns, known) for known in (names.ALGO, names.ENV, _SEED, _SCORE))
    if env is None and not any(map(is_number, columns.get("", [0]))):
        env = ""  # The index of a data frame.
    if score is not None and env is None:
        raise ValueError(f"{path} has no environment column: name one 'env'. It has {', '.join(columns)}")
    others = [name for name in columns if name not in ("", algo, env, seed)]
    others = [name for name in others if _holds_scores(columns[name])]
    by_seed = {name: int(found[1]) for name in others if (found := _SEED_COLUMN.fullmatch(key(name)))}
    if score is None and algo is not None and env is not None and len(others) > 1 and not by_seed:
        raise ValueError(f"{path} has no score column: name one of {', '.join(others)} 'score'")
    algos = [path.stem] * rows if algo is None else columns[algo]
    seeds = [None] * rows if seed is None else columns[seed]
    for name in others if score is None else [score]:
        if env is None:
            yield name, algos, [name] * rows, seeds
        elif by_seed and score is None:
            if name in by_seed:  # The rest, such as a mean, are no runs.
                yield name, algos, columns[env], [by_seed[name]] * rows
        else:
            yield name, [name] * rows if algo is None and score is None else algos, columns[env], seeds


def _holds_scores(cells: Any) -> bool:
    return bool(numbers(cells).present.any()) or any(map(is_decorated_number, cells))
