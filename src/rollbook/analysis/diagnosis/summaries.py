"""A run's metrics in a number each, for listing runs and for telling two apart."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from rollbook.analysis.diagnosis.examination import due_returns, first_nonfinite
from rollbook.analysis.diagnosis.traces import read_traces
from rollbook.analysis.study.settings import Settings
from rollbook.core import findings
from rollbook.query import Runs
from rollbook.query.run_view import RunView


class Latest(NamedTuple):
    step: int
    value: float


def latest_values(run: RunView) -> dict[tuple[str, str], Latest]:
    """By metric and clock: the mean over seeds of each one's value at its last step, even if that is NaN."""
    found = defaultdict(list)
    for traces in read_traces(run).values():
        for trace in traces:
            found[trace.metric, trace.clock].append(trace)
    return {
        key: Latest(max(one.last_step for one in own), sum(one.last_value for one in own) / len(own))
        for key, own in found.items()
    }


def seeds_with_nan(run: RunView) -> set[int]:
    """The seed indices for which a diagnosis would report NaN or infinity."""
    return {
        index
        for index, traces in read_traces(run).items()
        for due in [due_returns(run.info, traces)]
        if any(first_nonfinite(trace, due) is not None for trace in traces)
    }


def seed_scores(runs: Runs, study: Settings) -> dict[tuple[str, int | None], float]:
    """The score of each run and seed, also of excluded runs. Over the tasks of one run it is the mean.

    Raises:
        KeyError: If no run has the study's metric.
    """
    everyone = runs.of([replace(run, labels=run.labels | {"excluded": None}) for run in runs.members])
    everyone = everyone.smoothed(study.smooth) if study.smooth else everyone
    # Doubts about groups do not concern a list of single runs, and damage is reported when they are listed.
    with findings.collect():
        frame = everyone.scores(study.metric or "", how=study.how, by="run", **study.scoring)
    scores = defaultdict(list)
    for row in frame.itertuples():
        scores[row.run, None if pd.isna(row.seed) else int(row.seed)].append(float(row.score))
    return {key: sum(own) / len(own) for key, own in scores.items()}
