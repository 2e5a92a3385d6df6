"""From the files below a path to its runs, and what the user should be told about them."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path

from rollbook.model import RunInfo, Source
from rollbook.readers.describe import matched_labels
from rollbook.readers.grouping import Grouping
from rollbook.readers.patterns import Pattern, suggest
from rollbook.readers.run import ForeignRun
from rollbook.readers.search import Search
from rollbook.readers.siblings import completed

_SHOWN = 10


def find_runs(
    root: Path, files: list[Path], *, pattern: str | None = None, step: str | None = None
) -> tuple[list[Source], list[str]]:
    """The runs of other tools among `files`, and messages to warn with. `root` is a folder, or the one file.

    Raises ValueError for a malformed pattern, and where there are tables but nothing can be loaded.
    """
    one_file = files == [root]
    base = Path(os.path.abspath(root.parent if one_file else root))
    search = Search(base, one_file, None if pattern is None else Pattern(pattern), step)
    grouping = Grouping(search, (Path(os.path.abspath(path)) for path in files))
    found = list(grouping.runs.values())
    if not found and grouping.refusals:
        raise ValueError(grouping.refusals[0])
    messages = [f"Skipped: {refusal}" for refusal in (grouping.refusals if found else grouping.doubts)]
    if messages[_SHOWN:]:
        messages[_SHOWN:] = [f"Skipped {len(messages) - _SHOWN:,} more files in {root}"]
    if grouping.step_misses and all(grouping.step_misses):
        if not any(run.events or run.monitors or run.evaluations for run in found):
            raise ValueError(grouping.step_misses[0])
        messages.append(f"The usual step columns are used: {grouping.step_misses[0]}")

    foreign = [ForeignRun(run, search) for run in found]
    runs: list[Source] = list(foreign)
    infos = [run.info for run in foreign]
    if pattern is None:
        infos = completed(infos)
        for run, info in zip(foreign, infos, strict=True):
            run.relabel(info)
        return runs, messages + _labelling_advice(infos)
    if missed := [info.id for run, info in zip(found, infos, strict=True) if not matched_labels(run, search)]:
        messages.append(
            f"The pattern {pattern!r} does not match {len(missed)} of the {len(runs)} runs in {root}, "
            f"such as {missed[0]!r}; their labels are inferred"
        )
    return runs, messages


def _labelling_advice(infos: list[RunInfo]) -> list[str]:
    alike = Counter((info.env, info.seeds) for info in infos if info.algo is None)
    ids = [info.id for info in infos if info.algo is None and alike[info.env, info.seeds] > 1]
    if not ids:
        return []
    # The labelled runs beside them show which parts of the paths vary.
    depths = {name.count("/") for name in ids}
    pattern = suggest([info.id for info in infos if info.id.count("/") in depths])
    return [
        f"No labels that tell {len(ids)} runs apart could be inferred, as for {ids[0]!r}. Give them with "
        f"--pattern '{pattern}' (pattern= in Python), with {{algo}}, {{env}} and {{seed}} "
        "where the paths have them"
    ]
