"""Lists what a program may rely on.

At a release: `python -m tests.released.interface > tests/released/VERSION.json`.
"""

import dataclasses
import inspect
import json
import tempfile
from importlib import import_module

import typer

import rollbook
from rollbook.cli.app import build_app
from tests.support import cli

PACKAGES = ["", ".cli", ".query", ".record", ".report", ".sinks", ".stats"]
MODULES = [
    ".record.events",
    *(f".compat.{name}" for name in ("colosseum", "dqn", "memorax", "tianshou")),
    *(f".integrations.{name}" for name in ("acme", "gymnasium", "jax", "sb3", "tianshou")),
]


def parameters(function):
    """In order. A `*` stands before those that go by keyword alone, and a `=` after the optional."""
    found = inspect.signature(function).parameters.values()
    stars = {"KEYWORD_ONLY": "*", "VAR_POSITIONAL": "...", "VAR_KEYWORD": "**"}
    return " ".join(
        stars.get(one.kind.name, "") + one.name + "=" * (one.default is not one.empty) for one in found
    )


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("rollbook")


def names():
    found = {}
    for path in PACKAGES + MODULES:
        module = import_module(f"rollbook{path}")
        own = [
            name
            for name, value in vars(module).items()
            if getattr(value, "__module__", "") == module.__name__
        ]
        for name in getattr(module, "__all__", None) or [name for name in own if name[0] != "_"]:
            value, key = getattr(module, name), f"{module.__name__}.{name}"
            found[key] = parameters(value) if inspect.isfunction(value) else ""
            for member, part in inspect.getmembers_static(value) if inspect.isclass(value) else ():
                part = getattr(part, "__func__", part)
                is_built_by_users = member == "__init__" and not dataclasses.is_dataclass(value)
                if (member[0] != "_" or is_built_by_users) and is_ours(getattr(part, "fget", part)):
                    found[f"{key}.{member}"] = parameters(part) if inspect.isfunction(part) else ""
            if dataclasses.is_dataclass(value):
                found[f"{key} fields"] = " ".join(field.name for field in dataclasses.fields(value))
    return found


def flags():
    return {
        name: " ".join(sorted(flag for one in command.params for flag in one.opts if flag[0] == "-"))
        for name, command in typer.main.get_command(build_app()).commands.items()
    }


def results():
    """The columns of frames, and the fields of JSON output."""
    with tempfile.TemporaryDirectory() as root:
        for algo in "ab":
            with rollbook.start(root, name=algo, algo=algo, env="e", seeds=range(3)) as run:
                run.log_many({"eval/return": [[1, 2], [2, 4], [3, 9]]}, [1, 2])
        runs, found = rollbook.load(root), {}
        for name in ("runs", "excluded", "metrics", "scalars", "episodes"):
            found[f"Runs.{name}"] = " ".join(getattr(runs, name)())
        for name in ("curves", "binned", "scores"):
            frame = getattr(runs, name)("eval/return")
            found[f"Runs.{name}"] = " ".join([*frame, *(f"attrs.{key}" for key in frame.attrs)])
        for name, *more in (["ls"], ["show", "a"], ["table"], ["compare", "--reps", 20], ["check"]):
            printed = json.loads(cli(name, root, *more, "--json").out)
            is_list = isinstance(printed, list)
            found[f"{name} --json"] = " ".join(["list", *printed[0]] if is_list else ["object", *printed])
    return found


if __name__ == "__main__":
    print(json.dumps({"names": names(), "flags": flags(), "results": results()}, indent=1))
