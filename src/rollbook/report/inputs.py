"""From logs or score tables to scores that can be compared, and the words for what was done to them."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from rollbook import stats
from rollbook.model import RollbookWarning
from rollbook.query import Runs
from rollbook.query.choose import default_metric
from rollbook.query.discovery import Paths
from rollbook.query.scores import describe
from rollbook.readers import names, rows
from rollbook.readers.rows import cells
from rollbook.readers.scores import load_scores
from rollbook.stats import atari
from rollbook.stats.frames import RAW_SCORE, as_frame
from rollbook.stats.normalization import NAMED_REFERENCES, REFERENCE_COLUMNS
from rollbook.stats.samples import require_no_steps
from rollbook.text import some_of

Results: TypeAlias = "Runs | pd.DataFrame | Mapping[str, Any]"
Normalization: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Mapping[str, tuple[float, float]] | None"

# A log that lacks a step column also reads as a score table, with such columns for its envs.
_LOGGED = re.compile(r"(?<![a-z])(rewards?|returns?|loss|steps?|episodes?|epoch|iteration)(?![a-z])", re.I)
_REFERENCE_COLUMNS = REFERENCE_COLUMNS | {"env": names.ENV}


def load_results(paths: Paths, load_runs: Callable[[], Runs]) -> Runs | pd.DataFrame:
    """The runs under the paths, or else their score tables."""
    with collected_warnings() as remarks:
        try:
            runs, refusal = load_runs(), ValueError(f"There are no runs or score tables in {paths}.")
        except ValueError as error:
            runs, refusal = Runs([]), error
    if runs:
        for remark in remarks:
            warnings.warn(remark, RollbookWarning, stacklevel=2)
        return runs
    try:
        scores = load_scores(paths)
    except ValueError as error:
        raise ValueError(f"{str(refusal).rstrip('.')}. Nor does it read as a score table: {error}") from None
    if any(_LOGGED.search(label) for name in ("algo", "env") for label in scores[name].unique()):
        raise ValueError(f"{str(refusal).rstrip('.')}. If it is a table of final scores, add --scores.")
    return scores


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """rollbook's warnings go into the list, once each, and are not shown."""
    messages: list[str] = []
    with warnings.catch_warnings():
        warnings.simplefilter("always", RollbookWarning)
        show = warnings.showwarning

        def collect(message: Warning | str, category: type[Warning], *others: Any, **named: Any) -> None:
            if not issubclass(category, RollbookWarning):
                show(message, category, *others, **named)
            elif str(message) not in messages:
                messages.append(str(message))

        warnings.showwarning = collect
        yield messages


@dataclass(frozen=True)
class Scored:
    """One raw score for each seed, and how it came about."""

    frame: pd.DataFrame  # the finite ones
    unusable: pd.DataFrame  # NaN or infinite
    definition: str  # such as "mean over the last 10% of steps"; empty where a table does not say
    metric: str | None
    runs: Runs | None = None
    choice: str = ""  # why this metric, if the user named none

    @property
    def words(self) -> str:
        """For a caption."""
        if not self.definition:
            return f"{self.metric}, as given in the table" if self.metric else "as given in the table"
        return f"{self.metric}, {self.definition}"


def scored(results: Results, metric: str | None, how: str, share: float, by: tuple[str, ...]) -> Scored:
    runs, choice = None, ""
    if isinstance(results, Runs):
        runs = results
        if metric is None:
            runs, metric, choice = default_metric(runs)
        frame = runs.scores(metric, how=how, share=share, by=by)
        definition = describe(how, share)
    else:
        if how != "final" or set(by) - {"algo", "env"}:
            raise ValueError(
                "A score table has one score a run and no config, so 'how' and 'by' do not apply."
            )
        frame = as_frame(results)
        require_no_steps(results, frame)
        if isinstance(results, Mapping):
            frame["env"] = [env if isinstance(env, str) else f"task {env}" for env in frame["env"]]
        metric, definition = metric or frame.attrs.get("metric"), frame.attrs.get("definition", "")
    frame = frame.astype({"algo": str, "env": str}).reset_index(drop=True)
    finite = np.isfinite(frame["score"])
    if not finite.any():
        raise ValueError(f"Every {metric or 'score'} is NaN or infinite.")
    return Scored(frame[finite], frame[~finite], definition, metric, runs, choice)


def run_name(row: Any) -> str:
    """Of a row of scores."""
    seed = "" if pd.isna(row.seed) else f", seed {row.seed}"
    return f"{row.algo} on {row.env}{seed}"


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


def choose_scale(scores: pd.DataFrame, normalization: Normalization) -> Scale:
    """Unless told: human scores for Atari, nothing for a lone env, and otherwise min–max."""
    if normalization is None:
        envs = scores["env"].unique()
        if RAW_SCORE in scores:
            changed = not scores[RAW_SCORE].equals(scores["score"])
            return Scale(stats.reference_table(scores, "none"), "given" if changed else "none")
        if all(map(atari.game_of, envs)):
            normalization = "atari-human"
        elif len(envs) == 1:
            return Scale(stats.reference_table(scores, "none"), "raw")
        else:
            normalization = "minmax"
    if isinstance(normalization, str) and normalization in NAMED_REFERENCES:
        return Scale(stats.reference_table(scores, normalization), normalization)
    if isinstance(normalization, str | os.PathLike):
        normalization = _read_reference(Path(normalization).expanduser())
    return Scale(stats.reference_table(scores, normalization), "table")


def _read_reference(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise ValueError(
            f"Normalise by {', '.join(NAMED_REFERENCES)} or a table's file; {path} is none of them."
        )
    faults, parts = rows.faults_of(path), []
    for block in rows.blocks(path, faults, lambda name: cells.key(name) in names.ENV):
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
