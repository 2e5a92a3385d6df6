"""Runs whose labels were inferred are averaged only on evidence that they are seeds of one experiment.

The evidence is, in short: different seeds under names that are otherwise the same; different seeds in
configs; names that only number the runs; equal configs; or the user's pattern. Other runs of one algo and
env get a `RunInfo.variant`, which gives them a line of their own.
"""

from __future__ import annotations

import os
import re
import zlib
from collections import Counter, defaultdict
from pathlib import PurePath

from rollbook.core import findings
from rollbook.core.configs import config_text, flatten_config
from rollbook.core.text import some_of
from rollbook.labels.leftover import leftover, without_number
from rollbook.labels.vocabulary import SB3_EVENTS, seed_in
from rollbook.query.discovery.shared_folders import shared_folders
from rollbook.query.discovery.variants import Candidate, give_variants, grouped, not_in_all, report_variants
from rollbook.query.groups import pooled_keys, without_own_marks
from rollbook.query.run_view import RunView
from rollbook.readers.from_paths import BESIDE, are_run_numbers
from rollbook.readers.words import LEFTOVER, PATH

_REPEAT = re.compile(r"(.*[^a-z])?(run|trial|try|rep|repeat|repetition|replicate|log)", re.IGNORECASE)
# Tools and people number their attempts in these ways, whatever they changed between them.
_ATTEMPT = re.compile(r"(.*[^a-z])?(exp|experiment|version|v|test|attempt|config|stage|phase)", re.IGNORECASE)
# How long a run lasts, where it runs, and what it records.
_BOOKKEEPING = re.compile(
    r"(total|max|num|n)_?(env_|train_|training_)?(time_?)?steps$|t_max|(max|total|num)_(episodes|iterations|frames)|"
    r"(^|[._-])(log|logs|logger|logging|save|eval|test|video|render|verbose|wandb|track|tensorboard|checkpoints?|"
    r"resume|load|comment|notes?|tags?|label|token|version|commit|git|job|threads|cpus?|gpus?|headless)([._-]|$)",
    re.IGNORECASE,
)
_FROM_PATH = (None, PATH, LEFTOVER, BESIDE)
# For each env and each word that ends in a number, the numbers.
_Counts = dict[str | None, dict[str, set[int]]]
_MOST_KEYS = 3  # in a label


def keep_apart(found: list[tuple[str, RunView]], recorded: list[tuple[str, RunView]]) -> None:
    """Each run is paired with the path under which it was found. Those `recorded` with labels keep them."""
    runs = _described(found)
    repeats: list[Candidate] = []
    counts = _counts(runs)
    for method in grouped(runs, lambda run: run.info.algo):
        for group in grouped(method, lambda run: (run.info.env, run.info.variant)):
            _judge_seeded([run for run in group if run.seed is not None])
            repeats += _judge_unseeded(group, counts)
        give_variants(method)
    if repeats:
        ids = [run.info.id for run in repeats]
        message = (
            f"{len(ids)} runs state no seed, and count as seeds because their names only number them or "
            f"their configs are equal: {some_of(ids, 3)}"
        )
        findings.add("assumed-seeds", message, ids)
    _apart_from_recorded(found, recorded)
    report_variants(runs)


def _apart_from_recorded(found: list[tuple[str, RunView]], recorded: list[tuple[str, RunView]]) -> None:
    """A paper's SAC is not the user's own. It is named after the first folder that only its path has."""
    own: dict[tuple[str | None, str | None], set[str]] = defaultdict(set)
    for root, member in recorded:
        own[(info := member.info).algo, info.env].add(root)
    runs = [(root, member, member.info) for root, member in found] if own else []
    clashes = {
        (root, info.algo): min(roots)
        for root, _, info in runs
        if (roots := own.get((info.algo, info.env))) and root not in roots
    }
    for root, member, info in runs:
        if (other := clashes.get((root, info.algo))) and not info.variant:
            parts = PurePath(root).parts
            member.labels["variant"] = next(
                (part for part in parts if part not in PurePath(other).parts), parts[-1]
            )


def _described(found: list[tuple[str, RunView]]) -> list[Candidate]:
    folders = {
        root: PurePath(root if os.path.isdir(root) else os.path.dirname(root)).parts for root, _ in found
    }
    shared = len(shared_folders(folders.values()))
    runs = []
    for root, member in found:
        info, own = member.info, member.source.info
        parts = folders[root][shared:] + (
            () if own.path == root and os.path.isdir(root) else tuple(own.id.split("/"))
        )
        # A tracker's folder holds a made-up id.
        named = parts[:-1] if getattr(member.source, "tracker", None) else parts
        name = leftover(info, named)
        runs.append(Candidate(member, info, parts, name, name))
    return runs


def _repeated_seeds(runs: list[Candidate]) -> list[list[Candidate]]:
    return [same for same in grouped(runs, lambda run: run.seed) if len(same) > 1]


def _judge_seeded(runs: list[Candidate]) -> None:
    classes = grouped(runs, lambda run: run.name)
    # Where the files state the seed and nearly every run has a name of its own, the names are only ids.
    mostly_unique = 2 * sum(len(same) == 1 for same in classes) >= len(classes)
    are_ids = mostly_unique and all(map(_describes_itself, runs))
    if are_ids or all(run.by_pattern("algo", "seed") for run in runs):
        for run in runs:
            run.name = ()
    for same in grouped(runs, lambda run: run.name):
        keys = {key for twins in _repeated_seeds(same) for key in pooled_keys([run.info for run in twins])}
        # Names that differ only in "seed3" say that these are one experiment. Else the configs have to.
        names_seeds = all(any(seed_in(part) is not None for part in run.parts) for run in same)
        if not names_seeds or len({run.full_name for run in same}) > 1:
            keys.update(_telling_keys(same))
        _note_settings(same, sorted(keys))
        for alike in grouped(same, lambda run: run.settings):
            if _repeated_seeds(alike):
                # A seed's attempts may be numbered. Any other name is another experiment.
                for run in alike:
                    rest, _, before = without_number(run.full_name)
                    run.name = (
                        rest if are_ids and (not before or _REPEAT.fullmatch(before)) else run.full_name
                    )


def _telling_keys(runs: list[Candidate]) -> list[str]:
    """The settings that differ and may change what is learnt."""
    return [key for key in pooled_keys([run.info for run in runs]) if not _BOOKKEEPING.search(key)]


def _describes_itself(run: Candidate) -> bool:
    origins = run.info.origins
    return origins.get("seed") not in _FROM_PATH and (
        origins.get("algo") not in _FROM_PATH or _has_settings(run)
    )


def _has_settings(run: Candidate) -> bool:
    return len(flatten_config(run.info.config)) > 3


def _note_settings(runs: list[Candidate], keys: list[str]) -> None:
    """Of settings that change together, the label names the first. Many settings get a checksum instead."""
    values = {id(run): flatten_config(run.info.config) for run in runs} if keys else {}
    for key in keys:
        # Names such as qmix_0, qmix_1 and vdn_0 are two settings, if each holds its run's seed.
        written = [values[id(run)].get(key) for run in runs]
        if all(isinstance(name, str) for name in written):
            bare = [without_own_marks(str(name), run.info) for name, run in zip(written, runs, strict=True)]
            if len(set(bare)) > 1 and set(bare).isdisjoint(written):
                for run, name in zip(runs, bare, strict=True):
                    values[id(run)] = values[id(run)] | {key: name.strip("_- ")}

    def text(run: Candidate, keys: list[str]) -> str:
        own = values.get(id(run), {})
        return " ".join(f"{key}={config_text(own[key])}" for key in keys if key in own)

    needed: list[str] = []
    for key in sorted(keys, key=len):
        if len({text(run, [*needed, key]) for run in runs}) > len({text(run, needed) for run in runs}):
            needed.append(key)
    for run in runs:
        run.settings = text(run, needed)
        if len(needed) > _MOST_KEYS:
            run.settings = f"config {zlib.crc32(run.settings.encode(errors='replace')):08x}"


def _judge_unseeded(group: list[Candidate], counts: _Counts) -> list[Candidate]:
    """Returns the runs that count as seeds although nobody said so."""
    runs = [run for run in group if run.seed is None]
    if len(group) < 2 or not runs:
        return []
    if all(run.by_pattern("algo") for run in runs):
        for run in runs:
            run.name = ()
        _note_settings(runs, pooled_keys([run.info for run in runs]))
        return []
    repeats, alone = [], []
    for same in grouped(runs, lambda run: without_number(run.name)[0]):
        if len(same) > 1 and _are_numbered(same, counts):
            for run in same:
                run.name = _uncounted(run.name)
            # A table that numbers its runs in a column has said what they are.
            repeats += same if len({run.info.path for run in same}) > 1 else []
            continue
        _note_settings(same, _telling_keys(same))
        for alike in grouped(same, lambda run: run.settings):
            if len(alike) > 1 and all(map(_has_settings, alike)) and _only_counts(alike):
                for run in alike:
                    run.name = _uncounted(run.name)
                repeats += alike
            else:
                alone += alike
    # A name of its own keeps a run apart already, and is the same on other envs.
    uses = Counter((run.name, run.settings) for run in group)
    telling = not_in_all([run.parts for run in group])
    for run in alone:
        if uses[run.name, run.settings] > 1:
            run.own_line = "/".join(filter(telling.__contains__, run.parts)) or run.info.id
    return repeats


def _uncounted(name: tuple[str, ...]) -> tuple[str, ...]:
    """Without a count such as run3."""
    rest = (
        found[1] or "" if (found := _REPEAT.fullmatch(part)) else part for part in without_number(name)[0]
    )
    return tuple(filter(None, (part.rstrip("_-") for part in rest)))


def _only_counts(runs: list[Candidate]) -> bool:
    """Whether their names differ in no more than a count."""
    numbers = {without_number(run.name)[1] or 0 for run in runs}
    return len(numbers) == 1 or max(numbers) < 10 + 2 * len(runs)


def _are_numbered(runs: list[Candidate], counts: _Counts) -> bool:
    counted = [without_number(run.name) for run in runs]
    numbers = {number for _, number, _ in counted if number is not None}
    before = counted[0][2]
    if len(numbers) < len(runs) or _ATTEMPT.fullmatch(before) or any(map(_is_sb3_attempt, runs)):
        return False
    if _telling_keys(runs):
        return False
    if _REPEAT.fullmatch(before):
        return True
    if not are_run_numbers(numbers):
        return False
    # layers_1, layers_2 may be a setting. With ours_1 and ours_2 beside them, they are not.
    beside = (seen for word, seen in counts[runs[0].info.env].items() if word != before)
    return not before or min(numbers) == 0 or any(numbers <= seen for seen in beside)


def _counts(runs: list[Candidate]) -> _Counts:
    counts: _Counts = defaultdict(lambda: defaultdict(set))
    for run in runs:
        _, number, before = without_number(run.name)
        if run.seed is None and number is not None:
            counts[run.info.env][before].add(number)
    return counts


def _is_sb3_attempt(run: Candidate) -> bool:
    """Stable-Baselines3 numbers every training in a folder, on whichever env and with whichever settings."""
    in_folder = run.info.format in ("tensorboard", "sb3", "rollbook") and run.parts
    return bool(in_folder and SB3_EVENTS.fullmatch(run.parts[-1]))
