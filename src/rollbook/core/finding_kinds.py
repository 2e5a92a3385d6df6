"""Every kind of finding, with its meaning and weight. The manual's table is made from this one."""

from typing import Literal, NamedTuple

Weight = Literal["doubt", "caution", "note"]


class FindingKind(NamedTuple):
    weight: Weight
    meaning: str


# The result may not answer the question that was meant.
_DOUBTS = {
    "guessed-labels": "What the folders mean is a doubtful guess. `rollbook init` or `--label` settles it.",
    "unreadable": "A file is damaged or cannot be read. The rest of the run counts.",
    "missing-metric": "Runs lack the metric, and are left out.",
    "other-clock": "Runs have the metric on another clock, and are left out.",
    "diverged": "Runs diverged, and count with their env's worst score.",
    "nonfinite-score": "No run on an env has a finite value, so its seeds have no score.",
    "unfinished": "Runs crashed, failed or still train short of their budget, and have no score.",
    "short-run": "A run stops before 80% of its group's longest.",
    "collapsed": "Seeds learnt and then lost it. They count as they are.",
    "constant-score": "Every run scores 0 throughout, as the team does in a zero-sum game.",
    "commits": "Seeds from different commits are pooled, and their scores differ by commit.",
    "no-return": "No metric is recognised as a return.",
    "unequal-budgets": "A method trained much less than another, and each is scored at its own end.",
    "pooled-settings": "Runs whose settings differ are averaged.",
    "joined-variants": "A method pools runs that would otherwise be kept apart.",
    "chosen-by-score": "A filter on a metric keeps seeds by their outcome, which biases the scores.",
    "shared-runs": "Runs belong to several methods, which are then not independent.",
    "raw-scores": "Raw scores of very different sizes are pooled over envs.",
    "normalized-twice": "Scores seem to be normalised already.",
    "uncorrected": "A tuned score cannot be corrected for the luck of the search.",
    "past-planned-seeds": "There are more seeds than planned, which the verdict does not allow for.",
    "last-completions": "Of completions from several steps, only the last step's are used.",
    "unshared-prompts": "Prompts that some algorithm lacks are left out, or, if they are most, unpaired.",
    "fault-nan": "A run logged NaN or infinity.",
    "fault-explosion": "A metric of a run grew out of all proportion.",
    "fault-collapse": "A run learnt, and then lost it.",
    "fault-departure": "A run left the course of the other seeds.",
    "fault-reward-gap": "A language model's training reward rose while its evaluation fell.",
    "fault-component": "One component took over the reward.",
    "fault-length": "Completions grew with no gain in evaluation, or piled up at the limit.",
    "fault-no-advantage": "In most groups all rewards are equal, so that nothing is learnt from them.",
    "fault-entropy": "A language model's entropy collapsed.",
    "fault-kl": "The KL divergence from the reference model blew up.",
    "fault-stalled": "A run stopped logging.",
}

# The result stands, and a reviewer would want to know this beside it.
_CAUTIONS = {
    "ranking": "A verdict does not hold under another kind of score.",
    "common-budget": "Methods are scored at the latest step that all have reached.",
    "best-setting": "An algo has many settings, and its tuned best stands for it.",
    "missing-env": "A method, setting or step lacks an env, and results over tasks leave one of them out.",
    "single-seed": "A single seed gives no interval.",
    "single-prompt": "A single prompt gives no interval.",
    "repeated-seed": "A seed has several runs or scores, and counts once.",
    "short-of-budget": "A run did not reach `until`, and has no score. One that ended may be 5% short.",
    "nonfinite-values": "A metric holds NaN or infinite values, which curves leave out.",
    "several-clocks": "A metric is on several clocks, of which one is used.",
    "budget-clock": "A metric is on another clock than `until`, and is not cut.",
    "flat-env": "All runs have the same score on an env, which so has no scale.",
    "tuning-budgets": "Tuned methods tried unequal numbers of settings.",
    "fresh-seeds": "A tuned method's fresh seeds are missing, or ran another setting.",
    "tuned-per-env": "No setting ran on every env, so each env is ranked apart.",
    "unranked-settings": "Settings of a sweep cannot be ranked.",
    "not-tuned": "The grouping keeps settings apart, so none is chosen.",
    "no-sweep": "The runs' settings cannot be ranked.",
    "published-scores": "Published scores are of another kind than the runs', or are left out.",
    "moments-only": "A baseline has only means and spreads, and lacks whatever needs its runs.",
    "score-table": "Rows or columns of a score table are skipped or guessed.",
    "similar-envs": "Two envs have nearly the same name, and are kept apart.",
    "barely-started": "Launches of other tools that stopped before 5% of the steps are set aside.",
    "kept-apart": "Runs of one algo and env are not taken for seeds of one experiment.",
    "passed-over": "Files hold results, and are not read.",
    "unknown-run": "No run has an id that the study names.",
    "unmatched": "No run matches a part of the study.",
    "sync": "Something was not copied, or is copied again later.",
    "alert-failed": "A destination did not take an alert.",
    "import": "A run was not imported.",
}

# What was done, or is not shown.
_NOTES = {
    "assumed": "A format does not record a fact, which is therefore assumed.",
    "assumed-seeds": "Runs that state no seed count as seeds, by their numbers or their equal configs.",
    "joined-envs": "Several spellings of an env are taken for one.",
    "copy": "A run was found twice, and counts once.",
    "excluded": "Runs are marked as excluded.",
    "metric-source": "A metric is both a scalar and a column of episodes, of which one is used.",
    "summary-metric": "A metric sums up the tasks, and is not taken for one of them.",
    "transformed": "Curves and scores are taken after smoothing or rescaling.",
    "not-started": "A part of the study has no runs yet.",
    "no-curves": "The runs have no curves to draw yet.",
    "not-shown": "There are more groups than can be shown.",
    "not-diagnosed": "Some runs are not examined for faults.",
    "off-axis": "Values lie off an axis, and are not drawn.",
    "tall-figure": "A figure is taller than a page.",
    "hidden-paths": "A supplement has neutral names for paths, users and hosts.",
    "unexplained": "A study's sources are not explained.",
}

_BY_WEIGHT: dict[Weight, dict[str, str]] = {"doubt": _DOUBTS, "caution": _CAUTIONS, "note": _NOTES}
# Findings are shown in this order.
KINDS = {
    code: FindingKind(weight, meaning)
    for weight, meanings in _BY_WEIGHT.items()
    for code, meaning in meanings.items()
}
