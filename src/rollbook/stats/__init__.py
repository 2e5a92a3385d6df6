"""Aggregates, profiles and comparisons over seeds and tasks, with intervals that hold at few seeds.

A score that is NaN or infinite, or an algorithm that lacks a task, is a ValueError, and an algorithm that
has no scores a KeyError. These arguments mean the same in every function that has them.

Args:
    scores: A frame of algo, env, seed and score, or rliable's {algo: array[runs, tasks]}.
    reps: How many resamples to draw.
    level: The level of the intervals.
    interval: "calibrated", or rliable's "percentile", which is too narrow with few seeds.
    seed: Seeds the resampling.
    task_bootstrap: Whether to resample the tasks too, for an interval about other tasks.
    target: The score from which the optimality gap is measured.
    better: "higher" or "lower". By default the frame's `attrs["better"]`, or else by its metric's name.
    selections: For a study's tuned methods, `Analysis.selections`, which corrects their intervals.
    found: A list to which the findings are added, in place of warnings.
"""

from rollbook.stats.aggregates import aggregate, profile, sample_efficiency
from rollbook.stats.comparisons import Comparison, compare, compare_all, seeds_needed
from rollbook.stats.env_differences import compare_per_env
from rollbook.stats.improvements import Improvement, improvement
from rollbook.stats.normalization import normalize, reference_table
from rollbook.stats.pass_rates import pass_at_k
from rollbook.stats.prompts import PromptSpread
from rollbook.stats.regressions import Gate, gate
from rollbook.stats.samples import common_tasks
from rollbook.stats.tuning.tuned import tuned

__all__ = [
    "Comparison",
    "Gate",
    "Improvement",
    "PromptSpread",
    "aggregate",
    "common_tasks",
    "compare",
    "compare_all",
    "compare_per_env",
    "gate",
    "improvement",
    "normalize",
    "pass_at_k",
    "profile",
    "reference_table",
    "sample_efficiency",
    "seeds_needed",
    "tuned",
]
