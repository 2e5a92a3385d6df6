import shlex
from dataclasses import asdict, replace
from datetime import datetime
from typing import Annotated, Any

import typer

from rollbook.cli import options
from rollbook.cli.output import print_json, print_table, printable
from rollbook.core.configs import config_text, flatten_config


def _moment(seconds: float | None) -> str | None:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(" ", "seconds") if seconds else None


def _section(title: str, fields: dict[str, Any]) -> None:
    shown = {printable(key): value for key, value in fields.items() if value is not None}
    if shown:
        if title:
            print(f"\n{printable(title)}")
        for key, value in shown.items():
            print(f"{'  ' * bool(title)}{key:<{max(map(len, shown))}}  {printable(config_text(value))}")


def _provenance(found: dict[str, Any]) -> dict[str, Any]:
    git = found.get("git") or {}
    packages = found.get("packages")
    return {
        "commit": git.get("commit") and git["commit"] + " (with uncommitted changes)" * git["dirty"],
        "changes": (found.get("diff") or {}).get("file"),
        "command": shlex.join(found.get("command", [])) or None,
        **{key: found.get(key) for key in ("directory", "host", "system", "python")},
        "packages": packages and f"{len(packages)}, listed by --json",
    }


@options.taking(options.READING, options.WHERE, on_dask=False)
def command(
    path: Annotated[str, typer.Argument(help="A run, or a folder of runs.")],
    run: Annotated[str | None, typer.Argument(help="The run's id in that folder, or part of it.")] = None,
    as_json: options.AsJson = False,
    **given: Any,
) -> None:
    """Show one run: its faults, config, provenance, checkpoints and latest values."""
    from rollbook.analysis.diagnosis import Objective, conclude, examine
    from rollbook.analysis.diagnosis.summaries import latest_values
    from rollbook.query.details import details

    objective = Objective.of(options.study_from([path]))
    with options.open_runs([path], **given) as runs:
        member = runs.one(run)
        found = details(member)
        info = found.info
        faults = conclude([(replace(info, excluded=None), examine(member, objective=objective))])
        latest = latest_values(member)
    rows = [(*count[:3], *latest.get(count[:2], (None, None))) for count in found.metrics]
    if as_json:
        metrics = [
            dict(zip(("metric", "clock", "count", "step", "latest"), row, strict=True)) for row in rows
        ]
        rest = {"provenance": found.provenance, "resumes": found.resumes, "checkpoints": found.checkpoints}
        print_json(
            {
                "run": info.id,
                **asdict(info),
                **rest,
                "traceback": found.traceback,
                "lineage": [one._asdict() for one in info.lineage],
                "corrections": [one._asdict() for one in info.corrections],
                "output": found.output,
                "metrics": metrics,
                "faults": [fault.as_dict() for fault in faults],
            }
        )
        return

    seeds = ", ".join(str(seed) for seed in info.seeds if seed is not None)
    labels = {"run": info.id, "path": info.path, "format": info.format, "algo": info.algo, "env": info.env}
    times = {"started": _moment(info.started), "last seen": _moment(info.last_seen)}
    remarks = {
        "tags": ", ".join(info.tags) or None,
        "notes": "; ".join(info.notes) or None,
        "excluded": info.excluded,
        "error": info.error,
        "forked from": ", from ".join(f"{one.run} at step {one.step:,}" for one in info.lineage) or None,
        "relabelled": "; ".join(f"{one.key} was {config_text(one.old)}" for one in info.corrections) or None,
    }
    kinds = dict.fromkeys(fault.kind for fault in faults if fault.metric)
    status = info.status + (f" ({', '.join(kinds)})" if kinds else "")
    _section(
        "",
        labels | {"seed": seeds or None, "status": status, "last step": info.last_step} | times | remarks,
    )
    if faults:
        print("\nFaults")
        for fault in faults:
            seed = f"seed {fault.seed}: " if len(info.seeds) > 1 and fault.seed is not None else ""
            print(f"  {seed}{printable(fault.message)}")
    if found.traceback:
        print("", *map(printable, found.traceback.splitlines()), sep="\n")
    if found.output:
        print("\nEnd of the job's output", *map(printable, found.output.split("\n")), sep="\n  ")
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
    value = "latest" if len(member.seeds(info)) == 1 else "latest (mean of seeds)"
    print_table(["metric", "clock", "points", "last step", value], rows)
