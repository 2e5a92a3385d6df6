"""Whether higher or lower scores are better."""

from __future__ import annotations

import pandas as pd

from rollbook.core.choices import DIRECTIONS
from rollbook.core.metric_names import direction_of
from rollbook.stats.frames import RAW_SCORE, Scores, as_frame


def lower_is_better(scores: Scores, better: str | None) -> bool:
    """Whether a lower `score` is the better one: by `better`, `attrs["better"]` or the metric's name.

    `better` speaks of the metric as it was logged. Once `normalize` has turned a cost round, so that 1 is
    the best, saying "lower" again does not turn it back.
    """
    if better is None:
        attrs = scores.attrs if isinstance(scores, pd.DataFrame) else {}
        better = direction_of(attrs.get("metric"), attrs.get("better"))
    if better not in DIRECTIONS:
        raise ValueError(f"better must be 'higher' or 'lower'; got {better!r}.")
    return better == "lower" and not turned_round(as_frame(scores))


def turned_round(frame: pd.DataFrame) -> bool:
    """Whether the normalised scores fall as the raw ones rise."""
    if RAW_SCORE not in frame:
        return False
    both = frame[["score", RAW_SCORE]].astype(float)
    above_least = both - both.groupby(frame["env"].to_numpy()).transform("min")
    # The env's least raw score is then not its least normalised one.
    return bool(((above_least[RAW_SCORE] == 0) & (above_least["score"] > 0)).any())
