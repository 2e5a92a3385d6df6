"""Lists what the manual shows, and so what a program may rely on.

At a release: `python -m tests.released.interface > tests/released/interface.json`.
"""

import dataclasses
import inspect
import json
import pkgutil
import tempfile

import typer

import rollbook
from rollbook.cli.app import build_app
from tests.manual.reference import listed_names
from tests.support import cli


def parameters(function):
    """In order. A `*` stands before those that go by keyword alone, and a `=` after the optional."""
    found = inspect.signature(function).parameters.values()
    stars = {"KEYWORD_ONLY": "*", "VAR_POSITIONAL": "...", "VAR_KEYWORD": "**"}
    return " ".join(
        stars.get(one.kind.name, "") + one.name + "=" * (one.default is not one.empty) for one in found
    )


def shape(name, is_called):
    """A function's parameters, or a record's fields."""
    value = pkgutil.resolve_name(name)
    if dataclasses.is_dataclass(value):
        return " ".join(f"*{field.name}=" for field in dataclasses.fields(value) if field.repr)
    if hasattr(value, "__struct_fields__"):
        return " ".join(f"*{field}=" for field in value.__struct_fields__)
    function = vars(value).get("__init__") if inspect.isclass(value) else value
    return parameters(function) if is_called and callable(function) else ""


def names():
    return {name: shape(name, is_called) for name, is_called in listed_names()}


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
