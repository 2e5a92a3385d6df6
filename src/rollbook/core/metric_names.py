"""What a metric's name says about it. Only the last part counts: "losses/explained_variance" is no loss."""

import re

from rollbook.core.expressions import Definitions, Term, expression_of

_COSTS = {"cost", "costs", "err", "error", "errors", "loss", "losses", "regret", "regrets"}
_COSTS |= {"mae", "mse", "nll", "perplexity", "rmse"}
# Gymnasium's reward_ctrl is a negated cost, as is whatever else calls itself a reward.
_TURNED_ROUND = {"neg", "negative", "reward", "rew"}
_SECTION = re.compile(r"(train|training|eval|evaluation|test|val|validation) [/-] ", re.IGNORECASE)
_RATES = {"success", "succeeded", "solved", "accuracy", "won", "winrate"}
_NOT_RATES = {"count", "num", "sum", "total", "steps", "time", "length", "reward", "return", "std", "percent"}
_LENGTHS = {"len", "length", "lengths", "steps", "time", "duration"}
_RETURNS = {"return", "returns", "ret", "reward", "rewards", "rew", "score", "scores", "eprewmean"}
_NOT_RETURNS = _COSTS | _LENGTHS | {"std", "var", "intrinsic", "normalized", "normalised", "clipped", "q"}
PLACEHOLDERS = ("y", "ys", "value", "values")


def words_of(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]


def _words(metric: str | None) -> set[str]:
    return set(words_of((metric or "").rpartition("/")[2]))


def names_a_return(metric: str) -> bool:
    """Published curves often hold nothing else, under a name that says nothing."""
    words = set(words_of(metric))
    return metric.lower() in PLACEHOLDERS or bool(words & _RETURNS and not words & _NOT_RETURNS)


def names_another_quantity(metric: str) -> bool:
    """Whether the name rules out that it is a return."""
    return bool(_words(metric) & _LENGTHS) or names_a_cost(metric) or names_a_rate(metric)


def _expression(metric: str | None, definitions: Definitions = ()) -> Term | None:
    """A name such as "Train / Loss" is no quotient."""
    return None if not metric or _SECTION.match(metric) else expression_of(metric, definitions)


def _leading_name(term: Term) -> str | None:
    """An expression counts as the metric that it starts with and rises with, as `100 * loss` does."""
    if term.kind in ("name", "number", "negative"):
        return term.text if term.kind == "name" else None
    first = term.operands[0]
    return _leading_name(term.operands[1] if term.kind in ("+", "*") and first.kind == "number" else first)


def names_a_cost(metric: str | None, definitions: Definitions = ()) -> bool:
    term = _expression(metric, definitions)
    words = _words(_leading_name(term) if term else metric)
    return bool(words & _COSTS) and not words & _TURNED_ROUND


def names_a_rate(metric: str | None) -> bool:
    """Whether it is a share of episodes, from 0 to 1, such as a success rate."""
    words = set() if _expression(metric) else _words(metric)
    return (bool(words & _RATES) or {"win", "rate"} <= words) and not words & (_NOT_RATES | _COSTS)


def direction_of(metric: str | None, better: str | None = None, definitions: Definitions = ()) -> str:
    """Unless `better` says otherwise, "lower" for a cost, loss, error or regret, and else "higher"."""
    if better is not None:
        return better
    # A named expression is a cost by its own name, or by that of what it is made from.
    return "lower" if names_a_cost(metric) or names_a_cost(metric, definitions) else "higher"
