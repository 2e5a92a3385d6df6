import shlex
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any

import typer

from rollbook.cli import options
from rollbook.cli.output import print_json, print_table, printable
from rollbook.configs import config_text, flatten_config
from rollbook.query.details import details


def _moment(seconds: float | None) -> str | None:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(" ", "seconds") if seconds else None


def _section(title: str, fields: dict[str, Any]) -> None:
    shown = {printable(key): value for key, value in fields.items() if value is not None}
    if shown:
        print(f"\n{printable(title)}" if title else "", end="\n" if title else "")
        for key, value in shown.items():
            print(f"{'  ' * bool(title)}{key:<{max(map(len, shown))}}  {printable(config_text(value))}")


def _provenance(found: dict[str, Any]) -> dict[str, Any]:
    git = found.get("git") or {}
    packages = found.get("packages")
    return {
        "commit": git.get("commit") and git["commit"] + " (with uncommitted changes)" * git["dirty"],
        "command": shlex.join(found.get("command", [])) or None,
        **{key: found.get(key) for key in ("directory", "host", "system", "python")},
        "packages": packages and f"{len(packages)}, listed by --json",
    }


def command(
    path: Annotated[str, typer.Argument(help="A run, or a folder of runs.")],
    run: Annotated[str | None, typer.Argument(help="The run's id in that folder, or part of it.")] = None,
    where: options.Where = None,
    pattern: options.Pattern = None,
    step: options.Step = None,
    as_json: options.AsJson = False,
) -> None:
    """Show one run: its config, provenance, checkpoints and metrics."""
    with options.open_runs([path], pattern=pattern, step=step, where=where) as runs:
        member = runs.one(run)
        found = details(member)
    info = found.info
    if as_json:
        metrics = [{"metric": m.metric, "clock": m.clock, "count": m.points} for m in found.metrics]
        rest = {"provenance": found.provenance, "resumes": found.resumes, "checkpoints": found.checkpoints}
        print_json({"run": info.id, **asdict(info), **rest, "metrics": metrics})
        return

    seeds = ", ".join(str(seed) for seed in info.seeds if seed is not None)
    labels = {"run": info.id, "path": info.path, "format": info.format, "algo": info.algo, "env": info.env}
    times = {"started": _moment(info.started), "last seen": _moment(info.last_seen)}
    remarks = {
        "tags": ", ".join(info.tags) or None,
        "notes": "; ".join(info.notes) or None,
        "excluded": info.excluded,
    }
    _section(
        "",
        labels
        | {"seed": seeds or None, "status": info.status, "last step": info.last_step}
        | times
        | remarks,
    )
    config = flatten_config(info.config)
    _section("Config", {key: config_text(value) for key, value in config.items()})
    _section("Provenance", _provenance(found.provenance))
    for resume in found.resumes:
        changed = {
            f"config.{k}": v
            for k, v in flatten_config(resume.get("config", {})).items()
            if config.get(k) != v
        }
        origin = _provenance(resume.get("provenance", {}))
        title = f"Resumed {_moment(resume['time'])}, having been {resume['previous_status']}"
        _section(title, {"host": origin["host"], "commit": origin["commit"]} | changed)
    if found.checkpoints:
        last = found.checkpoints[-1]
        _section(
            "Checkpoints", {"count": len(found.checkpoints), "last step": last["step"]} | last["counters"]
        )
    print()
    print_table(["metric", "clock", "points"], [(m.metric, m.clock, m.points) for m in found.metrics])
