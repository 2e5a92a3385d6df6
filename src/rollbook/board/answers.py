"""What the page asks for, beside the table of runs and the curves."""

from __future__ import annotations

import shlex
from dataclasses import asdict
from typing import Any

from rollbook.board.catalog import Catalog, Entry, seed_text
from rollbook.board.curves import X_CHOICES
from rollbook.board.question import Question
from rollbook.board.selection import Selection
from rollbook.configs import config_text, flatten_config
from rollbook.query import groups
from rollbook.query.attachments import Attachment, Histogram
from rollbook.query.details import details
from rollbook.query.distributions import distributions
from rollbook.query.scores import HOWS, score_table
from rollbook.query.spread import warn

# Past these, no picture can be read.
MOST_DISTRIBUTIONS = 24
MOST_COMPARED = 30
CARDS_PER_PAGE = 12
SHOWN_TEXT_BYTES = 100_000


def legend(catalog: Catalog, question: Question) -> dict[str, Any]:
    return {"groups": Selection(catalog, question).legend()}


def episodes(catalog: Catalog, question: Question) -> dict[str, Any]:
    selection, metric = Selection(catalog, question), question.text("metric")
    runs, by, clock = selection.having(metric, question.text("env"))
    found = distributions(runs, metric, by=by, x=question.choice("x", X_CHOICES), clock=clock)
    if len(found) > MOST_DISTRIBUTIONS:
        warn(f"Only {MOST_DISTRIBUTIONS} of the {len(found)} groups are shown; filter to see the others.")
    shown = [
        selection.look(groups.label(by, one.group))
        | {name: getattr(one, name) for name in ("seeds", "x_edges", "value_edges", "counts")}
        | {"shares": list(one.shares.T), "quantiles": list(one.quantiles.T)}
        for one in found[:MOST_DISTRIBUTIONS]
    ]
    return {"clock": clock, "groups": shown}


def compare(catalog: Catalog, question: Question) -> dict[str, Any]:
    from rollbook.query.comparing import standing

    selection, metric = Selection(catalog, question), question.text("metric")
    how, reference = (
        question.choice("how", HOWS),
        question.choice("scale", ("", "minmax", "atari-human", "none")),
    )
    runs, by, clock = selection.having(metric, None)
    if not runs:
        raise ValueError(f"none of the selected runs has {metric!r}")
    scores = runs.scores(metric, how=how, by=(*by, "env"), clock=clock)
    # `scores` words its labels in an order of its own, and the legend's must be matched.
    labels = {
        (seed.entry.run.info.id, seed.entry.traits.seeds[seed.position]): seed.label
        for seed in selection.seeds
    }
    seeds = scores["seed"].astype(object).where(scores["seed"].notna(), None)
    scores["algo"] = [labels[run, seed_text(seed)] for run, seed in zip(scores["run"], seeds, strict=True)]
    if (count := scores["algo"].nunique()) > MOST_COMPARED:
        raise ValueError(
            f"{count} groups are selected, and the limit is {MOST_COMPARED}; filter, or group by less"
        )
    found = standing(scores, reference=reference or None, baseline=question.optional("baseline"))
    return {
        "definition": scores.attrs["definition"],
        "envs": found.envs,
        "scale": found.reference,
        "baseline": found.baseline,
        "groups": [selection.look(label) for label in dict.fromkeys(found.aggregates["algo"])],
        "aggregates": found.aggregates.to_dict("records"),
        "improvements": [asdict(one) for one in found.improvements],
        "scores": score_table(scores),
    }


def _config(config: dict[str, Any]) -> list[tuple[str, str]]:
    return [(key, config_text(value)) for key, value in flatten_config(config).items()]


def _provenance(found: dict[str, Any]) -> dict[str, Any]:
    return found | {"command": shlex.join(map(str, found.get("command") or []))}


def run_page(catalog: Catalog, question: Question) -> dict[str, Any]:
    run = catalog.entry(question.text("run")).run
    found = details(run.found)
    first = set(_config(found.info.config))
    return {
        **{name: getattr(found.info, name) for name in ("path", "format", "started", "notes")},
        "config": _config(found.info.config),
        "provenance": _provenance(found.provenance),
        "resumes": [
            resume
            | {"provenance": _provenance(resume.get("provenance", {}))}
            | {"config": [pair for pair in _config(resume.get("config", {})) if pair not in first]}
            for resume in found.resumes
        ],
        "checkpoints": [mark | {"counters": _config(mark["counters"])} for mark in found.checkpoints],
        "metrics": [count._asdict() for count in found.metrics],
    }


def media(catalog: Catalog, question: Question) -> dict[str, Any]:
    """A page of cards, one for each run or seed, with its last attachment at or before the step."""
    selection, wanted = Selection(catalog, question), (question.text("name"), question.text("kind"))
    with_superseded = question.flag("superseded")
    cards: dict[tuple[str, int | None], tuple[Entry, str, list[Attachment]]] = {}
    for entry, position, label in selection.seeds:
        for one in entry.run.attachments if wanted in entry.traits.attachments else ():
            mine = one.seed_index in (None, position) and (with_superseded or not one.superseded)
            if mine and (one.name, one.kind) == wanted:
                cards.setdefault((entry.key, one.seed_index), (entry, label, []))[2].append(one)
    steps = sorted({one.step for _, _, own in cards.values() for one in own})
    step = question.number("step", float("inf"))
    pages = max(-(-len(cards) // CARDS_PER_PAGE), 1)
    page = min(int(question.number("page", 0, 0, 1e9)), pages - 1)
    shown = [
        selection.look(label) | _card(entry, own, step)
        for entry, label, own in list(cards.values())[page * CARDS_PER_PAGE :][:CARDS_PER_PAGE]
    ]
    return {"steps": steps, "page": page, "pages": pages, "cards": shown}


def _card(entry: Entry, own: list[Attachment], step: float) -> dict[str, Any]:
    position = own[0].seed_index
    seeds = entry.traits.seeds if position is None else entry.traits.seeds[position : position + 1]
    card: dict[str, Any] = {
        "key": entry.key,
        "run": entry.run.info.id,
        "env": entry.traits.labels["env"],
        "seeds": seeds,
    }
    earlier = [one for one in own if one.step <= step]
    if not earlier:
        return card | {"step": None}
    # Of several at one step, the one in view that came last.
    last = max(reversed(earlier), key=lambda one: (one.step, not one.superseded))
    card |= {"step": last.step, "clock": last.clock, "superseded": last.superseded}
    if isinstance(last.content, Histogram):
        return card | {"histogram": asdict(last.content)}
    try:
        size = last.content.size()
        if last.kind == "text":
            card["text"] = last.content.read(0, SHOWN_TEXT_BYTES).decode(errors="replace")
            card["cut"] = size > SHOWN_TEXT_BYTES
    except OSError as error:
        return card | {"problem": str(error)}
    return card | {"file": last.content.name}
