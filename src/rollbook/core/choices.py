"""The values that options may take. They stand apart from the code behind them, which is slow to import."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress

from rollbook.core.text import suggest

HOWS = ("final", "last", "best", "auc", "checkpoint", "checkpoint:METRIC", "reach:LEVEL")
DIRECTIONS = ("higher", "lower")
BANDS_OF_THE_MEAN = ("ci", "std", "sem")
BANDS = (*BANDS_OF_THE_MEAN, "minmax", "quartiles", "none")
NAMED_REFERENCES = ("atari-human", "dmc", "procgen-easy", "procgen-hard", "rate", "minmax", "none")
STATISTICS = {"mean": "mean", "median": "median", "iqm": "IQM", "optimality_gap": "optimality gap"}
INTERVALS = ("calibrated", "percentile")
X_AXES = {"step": "step", "time": "time", "wall_time": "time", "episode": "episode", "episodes": "episode"}
MOST_BINS = 100_000
MOST_REPS = 1_000_000
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_CURVE_COLUMNS = {*X_AXES, "value", "low", "high", "n", "measured", "nonfinite"}


def as_keys(by: str | Iterable[str]) -> tuple[str, ...]:
    """A config key such as the `n` of n-step methods becomes `config.n`, so that both columns fit."""
    keys = [by] if isinstance(by, str) else by
    return tuple(dict.fromkeys(f"config.{key}" if key in _CURVE_COLUMNS else key for key in keys))


def checked_how(how: str) -> str:
    kind, colon, argument = how.partition(":")
    with suppress(ValueError):
        if kind == "reach" and math.isfinite(float(argument)):
            return how
    if (kind == "checkpoint" and argument) or (not colon and how in HOWS):
        return how
    raise ValueError(f"how must be one of {', '.join(HOWS)}, not {how!r}; {suggest(how, HOWS)}")


def checked_until(until: float | str) -> float | str:
    """Returns a number of steps, or a time such as "2h"."""
    with suppress(ValueError):
        if 0 < float(until) < math.inf:
            return float(until) if isinstance(until, str) else until
    if not seconds_in(until):
        raise ValueError(f"until must be a number of steps above 0, or a time such as '2h', not {until!r}")
    return until


def seconds_in(time: object) -> float | None:
    found = re.fullmatch(rf"(\d+(?:\.\d+)?) ?({'|'.join(_SECONDS)})", str(time))
    return float(found[1]) * _SECONDS[found[2]] if found else None


def budget_words(until: float | str) -> str:
    return f"{until} of training" if isinstance(until, str) else f"step {until:,.0f}"
