"""What is known about a run without reading its data: its name, labels and config."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from rollbook.model import RunInfo
from rollbook.readers.configs import read_config
from rollbook.readers.events.config import event_config
from rollbook.readers.events.file import created
from rollbook.readers.grouping import RunFiles
from rollbook.readers.labels import SB3_EVENTS, Labels, from_config, from_layout, from_words, seed_in
from rollbook.readers.rows.cells import is_number, label
from rollbook.readers.sb3.monitors import monitor_header
from rollbook.readers.search import Search


def matched_labels(run: RunFiles, search: Search) -> Labels | None:
    first = run.data_files[0]
    return search.match_folder(run.place / run.name) or search.match_file(first)


def describe(run: RunFiles, search: Search, problems: list[str]) -> RunInfo:
    config = _config(run, problems)
    header: dict[str, Any] = {}
    with suppress(OSError):  # Reading the data reports it.
        header = next(map(monitor_header, run.monitors or run.eval_monitors), {})
    parts, above = search.split(run.place)
    names = [*parts, run.name] if run.name else parts
    words = (from_words([run.name], ()) if run.name else Labels()) | from_words(parts, above)
    stated = from_config(config)
    recorded = from_config({"env": header.get("env_id")} if header.get("env_id") != "None" else {})
    given = (matched_labels(run, search) or Labels()) | run.labels | from_layout(run.place.parts)
    # A bare number may count attempts or trials, so the config comes before it.
    named = words.seed if any(seed_in(part) is not None for part in (*above[-3:], *names)) else None
    labels = given | Labels(seed=named) | stated | recorded | words | _last_resort(run, config)
    if given.seed is None and run.is_folder and stated.seed not in (None, labels.seed):
        problems.append(
            f"{run.place}: its name says seed {labels.seed} and its config {stated.seed}; the name is used"
        )

    starts = [created(path) for path in run.events] + [header.get("t_start")]
    return RunInfo(
        id="/".join(names),
        path=str(run.place if run.is_folder and not search.one_file else run.data_files[0]),
        format=_format(run),
        algo=label(labels.algo) or None,
        env=label(labels.env) or None,
        seeds=(labels.seed,),
        config=config | labels.config,
        started=min(
            (float(start) for start in starts if start is not None and is_number(start)), default=None
        ),
    )


def _config(run: RunFiles, problems: list[str]) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for path in run.events:
        with suppress(OSError):
            config |= event_config(path)
    for path in run.configs:
        try:
            config |= read_config(path)
        except (OSError, ValueError) as error:
            problems.append(f"{error}; its settings are left out")
    return config


def _last_resort(run: RunFiles, config: dict[str, Any]) -> Labels:
    files: list[Path] = run.data_files
    if {"metrics.jsonl", "scores.jsonl"} <= {path.name for path in files}:
        return Labels("dreamer")
    if files[0].name == "logs.csv" and files[0].parent.parent.name == "logs":
        return Labels(files[0].parent.name)  # The label of an Acme logger.
    inner = (path.parent.name for path in run.events if path.parent != run.place)
    by_sb3 = next((name.rpartition("_")[0] for name in inner if SB3_EVENTS.fullmatch(name)), None)
    return from_config({"algo": config.get("exp_name") or by_sb3})


def _format(run: RunFiles) -> str:
    if run.monitors or run.eval_monitors or run.evaluations:
        return "sb3"
    return "tensorboard" if run.events else run.tables[0].format
