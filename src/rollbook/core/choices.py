"""The values that options may take. They stand apart from the code behind them, which is slow to import."""

from collections.abc import Iterable

HOWS = ("final", "last", "best", "auc")
DIRECTIONS = ("higher", "lower")
BANDS_OF_THE_MEAN = ("ci", "std", "sem")
BANDS = (*BANDS_OF_THE_MEAN, "minmax", "quartiles", "none")
NAMED_REFERENCES = ("atari-human", "dmc", "procgen-easy", "procgen-hard", "rate", "minmax", "none")
STATISTICS = {"mean": "mean", "median": "median", "iqm": "IQM", "optimality_gap": "optimality gap"}
INTERVALS = ("calibrated", "percentile")
X_AXES = {"step": "step", "time": "time", "wall_time": "time", "episode": "episode", "episodes": "episode"}
MOST_BINS = 100_000
MOST_REPS = 1_000_000
_CURVE_COLUMNS = {*X_AXES, "value", "low", "high", "n", "measured", "nonfinite"}


def as_keys(by: str | Iterable[str]) -> tuple[str, ...]:
    """A config key such as the `n` of n-step methods becomes `config.n`, so that both columns fit."""
    keys = [by] if isinstance(by, str) else by
    return tuple(dict.fromkeys(f"config.{key}" if key in _CURVE_COLUMNS else key for key in keys))
