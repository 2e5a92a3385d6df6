"""Aggregates, profiles and comparisons over seeds and tasks, with intervals that hold at few seeds.

Every function takes a frame of algo, env, seed and score, or rliable's {algo: array[runs, tasks]}.
"""

from rollbook.stats.aggregates import aggregate, profile, sample_efficiency
from rollbook.stats.comparisons import Comparison, compare, compare_all, seeds_needed
from rollbook.stats.env_differences import compare_per_env
from rollbook.stats.improvements import Improvement, improvement
from rollbook.stats.normalization import normalize, reference_table
from rollbook.stats.pass_rates import pass_at_k
from rollbook.stats.regressions import Gate, gate
from rollbook.stats.samples import common_tasks
from rollbook.stats.tuning.tuned import tuned

__all__ = [
    "Comparison",
    "Gate",
    "Improvement",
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
