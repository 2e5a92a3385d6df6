"""pass@k: the chance that at least one of k completions of a prompt is correct."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rollbook.core.findings import finding
from rollbook.core.model import Finding
from rollbook.core.text import some_of
from rollbook.stats.delivery import Found, with_findings
from rollbook.stats.estimators import estimate
from rollbook.stats.frames import UNNAMED, column_called
from rollbook.stats.resampling import Method
from rollbook.stats.samples import Sample

_PROMPT_COLUMNS = ("prompt", "prompt_id", "problem", "task_id", "question")
_OUTCOME_COLUMNS = ("correct", "passed", "success", "score", "reward")


def pass_at_k(
    outcomes: Any,
    k: int | Iterable[int] = 1,
    *,
    prompt: str | None = None,
    correct: str | None = None,
    reps: int = 2_000,
    level: float = 0.95,
    interval: str = "calibrated",
    seed: int = 0,
    found: Found = None,
) -> pd.DataFrame:
    """The chance that one of k completions is correct, on a prompt picked at random.

    A prompt with c correct completions of n gives 1 - C(n - c, k) / C(n, k), which is unbiased (Chen et al.,
    2021). The interval resamples prompts, so it is about other prompts for the same model, and says nothing
    of other trainings.

    Args:
        outcomes: Whether each completion is correct, as booleans or 0 and 1. Either a frame with a row for
            each completion and perhaps an `algo` column; or array[prompts, completions], whose rows may
            differ in length; or a dict of such arrays by algo.
        k: How many completions are allowed, or several such numbers.
        prompt: The frame's column that names the prompt, if not `prompt`, `problem` or the like.
        correct: Its column of outcomes, if not `correct`, `passed`, `success`, `score` or `reward`.

    Returns:
        Rows of algo, k, value, low, high, prompts, and completions (the fewest of any prompt).

    Raises:
        ValueError: If an outcome is not 0 or 1, or a prompt has fewer than k completions.
    """
    noted: list[Finding] = []
    method = Method(reps, level, interval, seed)
    wanted = list(k) if isinstance(k, Iterable) else [k]
    if not wanted or not all(isinstance(each, Integral) and each >= 1 for each in wanted):
        raise ValueError(f"k must be a whole number, 1 or more, or a list of them; got {k!r}.")
    if isinstance(outcomes, pd.DataFrame):
        outcomes = _by_prompt(outcomes, prompt, correct, noted)
    rows = []
    for algo, prompts in (outcomes if isinstance(outcomes, Mapping) else {UNNAMED: outcomes}).items():
        tries, passes = _counts(prompts)
        if tries.min() < max(wanted):
            raise ValueError(
                f"pass@{max(wanted)} needs that many completions of every prompt, and some have "
                f"only {tries.min()}. Lower k, or sample more."
            )
        if len(tries) == 1:
            noted.append(
                finding("single-prompt", "A single prompt says nothing of others, so there is no interval.")
            )
        for each in wanted:
            chance = estimate(Sample.of([_chances(tries, passes, each)]), "mean", method)["mean"]
            low, high = np.clip(chance.probability_bounds(method, len(tries)), 0, 1)
            rows.append((algo, each, chance.value, low, high, len(tries), tries.min()))
    columns = ["algo", "k", "value", "low", "high", "prompts", "completions"]
    return with_findings(pd.DataFrame(rows, columns=columns), noted, found)


def _by_prompt(
    frame: pd.DataFrame, prompt: str | None, correct: str | None, noted: list[Finding]
) -> dict[str, list[np.ndarray]]:
    columns = []
    for argument, given, usual in (
        ("prompt", prompt, _PROMPT_COLUMNS),
        ("correct", correct, _OUTCOME_COLUMNS),
    ):
        columns.append(column_called(frame, usual if given is None else [given.lower()]))
        if columns[-1] is None:
            raise ValueError(
                f"There is no column {given or argument!r}, only {some_of(list(frame.columns), 10)}. Name it "
                f"with {argument}=, or pass array[prompts, completions]."
            )
    if frame.empty or frame[columns[0]].isna().any():
        raise ValueError("There must be completions, and each must name its prompt.")
    for name in ("step", "run", "seed"):
        if name in frame and frame.groupby([*{"algo"} & set(frame), columns[0]])[name].nunique().max() > 1:
            message = (
                f"A prompt's completions differ in {name!r}, and are pooled as if from one model. If they "
                "are from several, choose one, or tell them apart in the column 'algo'."
            )
            noted.append(finding("pooled-completions", message))
    algos = frame["algo"].fillna(UNNAMED).to_numpy() if "algo" in frame else np.full(len(frame), UNNAMED)
    return {
        algo: [own.to_numpy() for _, own in rows.groupby(columns[0], sort=False, observed=True)[columns[1]]]
        for algo, rows in frame.groupby(algos, sort=False)
    }


def _counts(prompts: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each prompt's completions, and how many of them are correct."""
    try:
        rows = [np.asarray(row, dtype=float) for row in prompts]
    except (TypeError, ValueError) as error:
        raise ValueError(f"Outcomes must be booleans, or 0 and 1: {error}.") from None
    if not rows or any(row.ndim != 1 for row in rows):
        raise ValueError("Expected a row of outcomes for each prompt, as in [[1, 0, 0], [0, 0, 0]].")
    if (other := np.setdiff1d(np.concatenate(rows), [0, 1])).size:
        raise ValueError(
            f"Outcomes must be booleans, or 0 and 1; got {some_of(other.tolist(), 3)}. Say which rewards "
            "count as correct, as in reward >= 1."
        )
    return np.array([len(row) for row in rows]), np.array([row.sum() for row in rows])


def _chances(tries: np.ndarray, passes: np.ndarray, k: int) -> np.ndarray:
    fails = np.maximum(tries - passes, k)
    # In logarithms, as the binomial coefficients of a thousand completions overflow.
    all_fail = special.betaln(tries - k + 1, k) - special.betaln(fails - k + 1, k)
    return np.where(tries - passes < k, 1.0, -np.expm1(all_fail) + 0.0)
