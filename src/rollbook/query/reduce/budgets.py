"""Which seeds got far enough to have a score, and at which step each env's methods are compared."""

from __future__ import annotations

import pandas as pd

from rollbook.query.reduce.axes import MOST_SLACK
from rollbook.query.reduce.seeds import SHORT_SHARE

# A method that got less than this share as far as most others is a trial run, and sets nobody's budget.
_TRIAL_SHARE = 0.05


def judge(seeds: pd.DataFrame) -> pd.DataFrame:
    """Holds each seed to its budget.

    Args:
        seeds: A row for each, with these columns.
            env, group: The seeds of a group on an env were meant to go equally far.
            side: The method as which it is compared with others, or NaN if it is not.
            first, reach: The steps of its first and last point, or NaN if it has none.
            running, stopped: Whether it is still training, or else crashed or failed.
            doubtful: Whether it may have been stopped, without a record of that.
            broken: Whether it diverged, so that its end says nothing of the budget.

    Returns:
        For each seed, `is_short`: it has no score; `cut`: the step at which its env is compared, or NaN if
        each method is scored at its own end; and `so_far`: whether a whole method there is still training.
    """
    env, reach = seeds["env"], seeds["reach"]
    group, side = [env, seeds["group"]], [env, seeds["side"].fillna("")]
    is_compared, is_open = seeds["side"].notna(), seeds["running"] | seeds["stopped"]
    sound = reach.where(~seeds["broken"])

    def budget_of(steps: pd.Series, by: list[pd.Series]) -> pd.Series:
        """Episodes end freely, so whole runs end a little apart. The budget is the least of those ends."""
        longest = steps.groupby(by).transform("max")
        return steps.where(steps >= SHORT_SHARE * longest).groupby(by).transform("min")

    budget = budget_of(sound.where(~is_open), group)
    ended = sound.where(~is_open).groupby(side).transform("max").where(is_compared)
    training = sound.where(seeds["running"] & is_compared & ended.isna()).groupby(side).transform("min")
    is_trial = ended < _TRIAL_SHARE * _median_of_sides(ended, seeds)
    goal = ended.mask(is_trial).fillna(training)
    # Where a time limit or a signal stopped every job, the methods are compared as far as they got.
    is_abandoned = goal.groupby(env).transform("count").eq(0) & is_compared
    goal = goal.mask(is_abandoned, budget_of(sound.where(is_compared), [env]))

    least = goal.groupby(env).transform("min")
    furthest = sound.where(is_compared & ~is_trial).groupby(env).transform("max")
    so_far = training.groupby(env).transform("count").gt(0)
    is_uneven = so_far | (least < SHORT_SHARE * furthest) | (is_abandoned & (least < furthest))
    # No step is common to methods of which one ends before another's first point.
    begun = seeds["first"].where(goal.notna()).groupby(side).transform("min").groupby(env).transform("max")
    cut = least.where(is_uneven & (begun <= least))

    others = budget.where(is_compared & ~is_trial).groupby(env).transform("min").where(is_compared)
    fallback = cut.where(is_compared).fillna(others).fillna(budget_of(sound, group))
    due = budget.clip(upper=cut).fillna(fallback).fillna(reach.groupby(env).transform("max"))
    is_short = (is_open | seeds["broken"]) & (reach < (1 - MOST_SLACK) * due)
    is_short |= seeds["doubtful"] & (reach < SHORT_SHARE * due)
    return pd.DataFrame({"is_short": is_short | is_trial | reach.isna(), "cut": cut, "so_far": so_far})


def _median_of_sides(steps: pd.Series, seeds: pd.DataFrame) -> pd.Series:
    each = steps.groupby([seeds["env"], seeds["side"]]).first()
    return seeds["env"].map(each.groupby(level=0).quantile(0.5, interpolation="lower")).astype(float)
