"""What the page asks for, beside the table of runs and the curves."""

from __future__ import annotations

import shlex
from dataclasses import replace
from typing import Any

from rollbook.analysis.distributions import distributions
from rollbook.analysis.question import Study
from rollbook.analysis.rounding import Interval
from rollbook.board import payloads
from rollbook.board.api.catalog import Catalog
from rollbook.board.api.compare import chosen_score
from rollbook.board.api.curves import X_CHOICES
from rollbook.board.api.params import Params
from rollbook.board.api.selection import Selection
from rollbook.core import findings
from rollbook.core.configs import config_text, flatten_config
from rollbook.core.model import ENV_STEP
from rollbook.core.text import some_of
from rollbook.query import Runs
from rollbook.query.details import details

# Past this, no picture can be read.
MOST_DISTRIBUTIONS = 24


def legend(catalog: Catalog, params: Params) -> payloads.Legend:
    return {"groups": Selection(catalog, params).legend()}


def episodes(catalog: Catalog, params: Params) -> payloads.Episodes:
    selection, x, found = Selection(catalog, params), params.choice("x", X_CHOICES), []
    if chosen := selection.on_env(selection.metric, params.text("env")):
        analysis, runs = chosen
        study = analysis.study
        found = distributions(runs, analysis.name, by=study.by, x=x, clock=study.clock, until=study.until)
    if len(found) > MOST_DISTRIBUTIONS:
        findings.add(
            "not-shown",
            f"Only {MOST_DISTRIBUTIONS} of the {len(found)} groups are shown; filter to see more.",
        )
    shown = [
        payloads.HeatMap(
            **selection.look(selection.label_of(one.sample)),
            seeds=one.seeds,
            x_edges=one.x_edges,
            value_edges=one.value_edges,
            counts=one.counts,
            beyond=one.beyond,
            shares=list(one.shares.T),
            quantiles=list(one.quantiles.T),
        )
        for one in found[:MOST_DISTRIBUTIONS]
    ]
    return {"clock": found[0].clock if found else ENV_STEP, "groups": shown}


def column(catalog: Catalog, params: Params) -> payloads.Column:
    """Each run's score in one metric, whatever is selected. A run of several seeds has their mean."""
    entries, _ = catalog.current()
    own = catalog.study.changed(metric=params.text("metric"), how=chosen_score(params)["how"])
    study = Study(metric=own.metric, by=["run"], how=own.how, smooth=own.smooth, **own.scoring)
    study = replace(study, clock=None)  # The study's clock is that of its own metric.
    with findings.collect():  # They are about groups, and here each run stands alone.
        analysis = study.analyze(Runs([entry.run.member for entry in entries.values()]))
        scores = analysis.all_scores.groupby("run")["score"].agg(lambda own: own.to_numpy().mean())
    cells = {entries[id].key: (score, Interval(score).texts()[0]) for id, score in scores.items()}
    return {"definition": analysis.scored.definition, "cells": cells}


def faults(catalog: Catalog, params: Params) -> payloads.Faults:
    entries, _ = catalog.current()
    waiting = catalog.diagnoses.update({id: entry.run for id, entry in entries.items()})
    if remote := [id for id, entry in entries.items() if entry.run.is_remote]:
        findings.add(
            "not-diagnosed", f"Runs in a bucket are left to `rollbook diagnose`: {some_of(remote)}", remote
        )
    listed = [
        payloads.Fault(
            key=entries[one.run].key,
            run=one.run,
            seed=None if one.seed is None else str(one.seed),
            kind=one.kind,
            metric=one.metric,
            step=one.step,
            summary=one.summary,
            message=one.message,
        )
        for one in catalog.diagnoses.faults
        if one.run in entries
    ]
    return {"faults": listed, "unexamined": waiting}


def _config(config: dict[str, Any]) -> list[tuple[str, str]]:
    return [(key, config_text(value)) for key, value in flatten_config(config).items()]


def _provenance(found: dict[str, Any]) -> dict[str, Any]:
    return found | {"command": shlex.join(map(str, found.get("command") or []))}


def run_page(catalog: Catalog, params: Params) -> payloads.RunPage:
    run = catalog.entry(params.text("run")).run
    with run.lock:
        found = details(run.found)
    info, counts = found.info, found.metrics
    first = set(_config(info.config))
    return {
        "path": info.path,
        "format": info.format,
        "started": info.started,
        "notes": info.notes,
        "error_text": info.error,
        "config": _config(info.config),
        "provenance": _provenance(found.provenance),
        "resumes": [
            resume
            | {"provenance": _provenance(resume.get("provenance", {}))}
            | {"config": [pair for pair in _config(resume.get("config", {})) if pair not in first]}
            for resume in found.resumes
        ],
        "checkpoints": [mark | {"counters": _config(mark["counters"])} for mark in found.checkpoints],
        "metrics": [count._asdict() for count in counts],
    }
