"""The seeds that finished may flatter their method, so a verdict must also stand with the others at worst."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rollbook.stats.frames import PAIR, PROMPT, RAW_SCORE, UNFINISHED, WORST, Scores, as_frame


def survivors(seeds: pd.DataFrame, worst: pd.Series) -> pd.DataFrame:
    """Drops the `unfinished` rows. If there are any, the others get their number and the env's worst."""
    if not seeds["unfinished"].any():
        return seeds
    counts = seeds.groupby(["algo", "env"])["unfinished"].transform("sum")
    return seeds.assign(**{UNFINISHED: counts, WORST: seeds["env"].map(worst)})[~seeds["unfinished"]]


def at_worst(scores: Scores, lower_is_better: bool) -> pd.DataFrame | None:
    """Adds a row for each unfinished seed, with its env's worst. It is None if there is no such seed."""
    if not isinstance(scores, pd.DataFrame) or UNFINISHED not in scores or not scores[UNFINISHED].any():
        return None
    frame = as_frame(scores).drop(columns=RAW_SCORE, errors="ignore").reset_index(drop=True)
    cell = [name for name in ("algo", "env", PROMPT) if name in frame]
    firsts = frame[frame[UNFINISHED] > 0].drop_duplicates(cell).filter([*cell, UNFINISHED, WORST])
    lost = firsts.loc[firsts.index.repeat(firsts[UNFINISHED].astype(int))]
    # Scores that were changed by hand may lie beyond the worst that was recorded.
    poorer, end = (np.fmax, "max") if lower_is_better else (np.fmin, "min")
    lost = lost.assign(
        score=poorer(lost[WORST], lost["env"].map(frame.groupby("env")["score"].agg(end))),
        seed=-1 - lost.groupby(level=0).cumcount(),
    )
    if PAIR in frame:
        lost[PAIR] = lost["seed"].astype(str)
    whole = pd.concat([frame, lost], ignore_index=True).drop(columns=[UNFINISHED, WORST])
    whole.attrs = frame.attrs
    return whole
