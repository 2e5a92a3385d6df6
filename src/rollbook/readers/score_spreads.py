"""Spreads as papers print them: `mean, std, n`, `CURL, CURL_std`, or cells such as `902 ± 43`."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from rollbook.readers import names
from rollbook.readers.score_columns import is_key, is_score, seed_number
from rollbook.readers.tabular.cells import Block, Faults, find, key, not_a_number, numbers, text

_PARTS = {
    "low": "(?:ci(?:95)?_?)?(?:low|lower|lo)(?:_ci)?",
    "high": "(?:ci(?:95)?_?)?(?:high|upper|hi)(?:_ci)?",
    "sem": r"sem|se|(?:std|standard)\.?_?err(?:or)?",
    "std": r"std|sd|stdev|(?:std|standard)\.?_?dev(?:iation)?",
    "ci": "ci_?(?:95%?)?|95%?_?ci",
    "n": "n|count|(?:n_?|num_|#_?)?(?:seeds|runs|trials)",
    "mean": "mean|avg|average",
}
_EITHER = "|".join(f"(?P<{part}>{words})" for part, words in _PARTS.items()).replace("_", "[ _-]")
_COLUMN = re.compile(rf"(?:(?P<of>.*?)[ _./(-]+)??(?:{_EITHER})\.?\)?", re.IGNORECASE)
_PLUS_MINUS = re.compile(r"\$?([^±$]+?)[ $]*(?:±|\+/?-|\\pm)[ $]*([^±$]+)\$?")
_GROUPED = re.compile(r"[-−]?\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})")


class Printed(NamedTuple):
    """What a paper says outside its table."""

    seeds: int | None = None
    spread: str | None = None  # What follows a ±: "std", "sem" or "ci".


def without_spreads(
    block: Block, printed: Printed, faults: Faults
) -> tuple[Block, dict[str, tuple[np.ndarray, np.ndarray]]]:
    """The block with bare means, and for each column of them its rows' standard deviations and counts."""
    columns = dict(block.columns)
    has_runs = find(columns, (*names.SEED, *names.RUN_COLUMN)) is not None
    if has_runs or any(seed_number(name) is not None for name in columns):
        return block, {}  # The spread is then one between a run's episodes, or of runs that are there too.
    parts: dict[str, dict[str, str]] = defaultdict(dict)
    for name in columns:
        if found := _COLUMN.fullmatch(name.strip()):
            parts[found["of"] or ""][found.lastgroup or ""] = name
    shared = parts.get("", {})
    score = shared.get("mean") or next(filter(is_score, columns), None)
    spreads = {}
    for name in list(filter(None, columns)):
        stem = next((of for of, own in parts.items() if of and own.get("mean") == name), name)
        own = (shared if name == score else {}) | parts.get(stem, {})
        if name not in columns or (is_key(name) and not is_score(name)):
            continue
        given = {
            part: _values(columns[own[part]], own[part], block, faults) for part in own if part != "mean"
        }
        pairs = [_PLUS_MINUS.fullmatch(text(cell)) for cell in columns[name]]
        if any(pairs):
            columns[name] = [
                _plain(pair[1]) if pair else cell for pair, cell in zip(pairs, columns[name], strict=True)
            ]
            arms = [_plain(pair[2]) if pair else "" for pair in pairs]
            given[printed.spread or "std"] = _values(arms, name, block, faults)
        if {"low", "high"} <= set(given):
            given["ci"] = (given["high"] - given["low"]) / 2
        if not (kind := next((kind for kind in ("std", "sem", "ci") if kind in given), None)):
            continue
        counts = given.get(
            "n", _values(block.columns[shared["n"]], shared["n"], block, faults) if "n" in shared else None
        )
        counts = np.full(len(pairs), np.nan) if counts is None else counts
        counts = np.where(np.isnan(counts), printed.seeds or np.nan, counts)
        if any(pairs) and printed.spread is None and not np.isnan(counts).all():
            faults.add(
                block.lines[:1], "± is taken for a standard deviation; a source's `spread` says otherwise"
            )
        for part in own.values():
            if part != name:
                del columns[part]
        title = "score" if key(name) == key(shared.get("mean", "")) and not find(columns, ["score"]) else stem
        columns = {title if old == name else old: cells for old, cells in columns.items()}
        spreads[title] = _deviations(given[kind], kind, counts, own.get(kind, name), block, faults)
    if spreads:
        columns.pop(shared.get("n", "n"), None)
    return Block(columns, block.lines), spreads


def _plain(number: str) -> str:
    """A comma is dropped or made a point only where it can mean one thing."""
    if _GROUPED.fullmatch(number):
        return number.replace(",", "")
    return number if re.fullmatch(r"[-−]?[1-9]\d{0,2},\d{3}", number) else number.replace(",", ".")


def _values(cells: Any, name: str, block: Block, faults: Faults) -> np.ndarray:
    found = numbers(cells)
    for index in found.unreadable:
        faults.add([block.lines[index]], not_a_number(name, cells[index]), name)
    return np.where(found.present, found.values, np.nan)


def _deviations(
    spread: np.ndarray, kind: str, counts: np.ndarray, name: str, block: Block, faults: Faults
) -> tuple[np.ndarray, np.ndarray]:
    from scipy.special import stdtrit  # Reading any other table need not wait for it.

    usable = (
        (counts >= 2) & (counts < 2**31) & (np.floor(counts) == counts) & (spread >= 0) & (spread < np.inf)
    )
    for index in np.flatnonzero(~usable & ~np.isnan(spread)).tolist():
        message = (
            f"{name!r} gives no interval, which takes a spread of 0 or more and a count of 2 or more seeds; "
            "give that in a column 'n', or as a source's `seeds`"
        )
        faults.add([block.lines[index]], message, "seeds")
    counts = np.where(usable, counts, np.nan)
    factors = {"std": counts**0, "sem": np.sqrt(counts), "ci": np.sqrt(counts) / stdtrit(counts - 1, 0.975)}
    return np.where(usable, spread * factors[kind], np.nan), counts
