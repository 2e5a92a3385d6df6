"""`start`: makes a run, or continues one."""

from __future__ import annotations

import os
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from rollbook.record import events, fanout, finding, limits, provenance
from rollbook.record.config import plain_config
from rollbook.record.events import Sink
from rollbook.record.run import Run
from rollbook.record.values import as_array
from rollbook.store import lifecycle, manifest
from rollbook.store.folder import LocalFolder
from rollbook.store.source import StoredRun


def start(
    root: str | os.PathLike[str] = "runs",
    *,
    algo: str | None = None,
    env: str | None = None,
    seed: int | None = None,
    seeds: Iterable[int] | None = None,
    config: Any = None,
    name: str | None = None,
    resume: bool = False,
    sinks: Iterable[Sink] = (),
    system_metrics: bool = False,
) -> Run:
    """Make a run in a folder of its own under `root`.

    `seeds` declares a seed axis, for one process that trains several seeds at once. `resume=True`
    continues the run of that `name` or, with no name, the newest with equal labels and config; it
    starts one if there is none, and hides nothing until `restore` or `rewind` is called.
    `system_metrics` adds the use of CPU, memory and GPUs.
    """
    labels, config, sinks = _labels(algo, env, seed, seeds), plain_config(config), fanout.check_sinks(sinks)
    folder = None if name is None else finding.folder_for(name)
    store = _directory(root)
    if folder is None:
        folder = finding.resumable_folder(store, labels, config) if resume else finding.fresh_folder(labels)
    try:
        (store / folder).mkdir(exist_ok=resume)
    except FileExistsError:
        raise FileExistsError(
            f"{store / folder} exists; pass resume=True to continue that run, or choose another name"
        ) from None
    try:
        run = _open(store / folder, labels, config, sinks, name=name)
    except BaseException:
        if not resume:  # Otherwise another job may be about to use the folder.
            _remove_if_unused(store / folder)
        raise
    if system_metrics:
        from rollbook.record.system import watch_system

        watch_system(run)
    return run


def start_in(
    folder: str | os.PathLike[str],
    *,
    algo: str | None = None,
    env: str | None = None,
    seed: int | None = None,
    config: Any = None,
    sinks: Iterable[Sink] = (),
) -> Run:
    """Make this very folder a run, beside whatever it holds, or continue the run that it is."""
    labels, config, sinks = _labels(algo, env, seed, None), plain_config(config), fanout.check_sinks(sinks)
    return _open(_directory(folder), labels, config, sinks, shares_folder=True)


def _remove_if_unused(path: Path) -> None:
    """A start that failed, on a full disk say, must not use up the name."""
    with suppress(OSError):
        if os.listdir(path) == [manifest.MANIFEST]:
            (path / manifest.MANIFEST).unlink()
        path.rmdir()


def _directory(path: str | os.PathLike[str]) -> Path:
    if "://" in os.fspath(path) or Path(path).parts[:1] == ("s3:",):
        raise ValueError(f"cannot record to {path}: record to a folder, and copy it with `rollbook sync`")
    directory = Path(os.path.abspath(os.path.expanduser(path)))
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise NotADirectoryError(f"cannot record to {directory}: it is a file") from None
    return directory


def _seed(value: Any, what: str) -> int:
    number = value if type(value) is int else as_array(value, what).tolist()
    if type(number) is not int:
        raise TypeError(f"{what} must be a whole number, not {limits.shorten(value)}")
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{what} must fit in 64 bits with a sign; put a larger one in the config")
    return number


def _labels(algo: Any, env: Any, seed: Any, seeds: Any) -> dict[str, Any]:
    if seeds is not None:
        if seed is not None:
            raise ValueError("pass seed= for one seed or seeds= for a seed axis, not both")
        if not isinstance(seeds, Iterable) or isinstance(seeds, str):
            raise TypeError(
                f"seeds must list the seeds, as in seeds=range(8), and is {limits.shorten(seeds)}"
            )
        seeds = [_seed(one, "each of seeds") for one, _ in zip(seeds, range(limits.SEEDS + 1), strict=False)]
        if not 0 < len(seeds) <= limits.SEEDS:
            raise ValueError(f"seeds must list at least one seed, and the limit is {limits.SEEDS:,}")
        if len(set(seeds)) < len(seeds):
            raise ValueError(f"seeds lists a seed twice: {limits.shorten(seeds)}")
    return {
        "algo": None if algo is None else limits.check_name(algo, "algo"),
        "env": None if env is None else limits.check_name(env, "env"),
        "seed": None if seed is None else _seed(seed, "seed"),
        "seeds": seeds,
    }


def _open(
    path: Path, labels: dict[str, Any], config: dict[str, Any], sinks: list[Sink], **fields: Any
) -> Run:
    try:
        found = StoredRun(LocalFolder(path))
    except manifest.NotARun:
        if (path / manifest.MANIFEST).exists() and not _just_began(path):
            raise FileExistsError(f"{path / manifest.MANIFEST} belongs to another program") from None
        origin: dict[str, Any] = {
            "uid": secrets.token_hex(16),
            "provenance": provenance.gather(),
            "started": time.time(),
        }
        writer = lifecycle.begin(path, manifest.new(**origin, **labels, config=config, **fields))
        run = Run(path, labels, writer=writer)
    else:
        labels = _agreed_labels(found, labels)
        attempt = {"previous_status": found.info.status, "provenance": provenance.gather()}
        if config and config != found.summary["config"]:
            attempt["config"] = config
        writer, reached = lifecycle.resume(path, labels, **attempt)
        run = Run(
            path, labels, writer=writer, reached=reached, previous_status=str(attempt["previous_status"])
        )
        config = config or found.summary["config"]
    run._sinks = sinks
    resumed = run.previous_status is not None
    axis = manifest.seed_axis(labels)
    fanout.send(sinks, events.Started(run.id, path, run.algo, run.env, axis, config, resumed, run.env_step))
    return run


def _just_began(path: Path) -> bool:
    """Whether another job made the run between our two looks."""
    try:
        return bool(manifest.read(LocalFolder(path)))
    except manifest.NotARun:
        return False


def _agreed_labels(found: StoredRun, given: dict[str, Any]) -> dict[str, Any]:
    stored = {label: found.summary[label] for label in finding.LABELS}
    for label, value in given.items():
        # A label that was left out may be filled in, but stored rows depend on the seeds.
        may_fill = stored[label] is None and label != "seeds" and not (label == "seed" and stored["seeds"])
        if value is not None and value != stored[label] and not may_fill:
            raise ValueError(
                f"cannot resume {found.folder.path} with {label}={limits.shorten(value)}: it has "
                f"{label}={limits.shorten(stored[label])}; choose another name for a new run"
            )
    return {label: stored[label] if value is None else value for label, value in given.items()}
