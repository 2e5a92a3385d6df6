"""What a metric's name says about it. Only the last part counts: "losses/explained_variance" is no loss."""

import re

_COSTS = {"cost", "costs", "err", "error", "errors", "loss", "losses", "regret", "regrets"}
_COSTS |= {"mae", "mse", "nll", "perplexity", "rmse"}
# Gymnasium's reward_ctrl is a negated cost, as is whatever else calls itself a reward.
_TURNED_ROUND = {"neg", "negative", "reward", "rew"}
_RATES = {"success", "succeeded", "solved", "accuracy", "won", "winrate"}
_NOT_RATES = {"count", "num", "sum", "total", "steps", "time", "length", "reward", "return", "std", "percent"}


def _words(metric: str | None) -> set[str]:
    last = (metric or "").rpartition("/")[2]
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", last)}


def names_a_cost(metric: str | None) -> bool:
    words = _words(metric)
    return bool(words & _COSTS) and not words & _TURNED_ROUND


def names_a_rate(metric: str | None) -> bool:
    """Whether it is a share of episodes, from 0 to 1, such as a success rate."""
    words = _words(metric)
    return (bool(words & _RATES) or {"win", "rate"} <= words) and not words & (_NOT_RATES | _COSTS)


def direction_of(metric: str | None, better: str | None = None) -> str:
    """Unless `better` says otherwise, "lower" for a cost, loss, error or regret, and else "higher"."""
    if better is not None:
        return better
    return "lower" if names_a_cost(metric) else "higher"
