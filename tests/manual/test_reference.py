"""The API reference lists the public names, and each states its arguments, result and errors."""

import ast
import dataclasses
import inspect
import pkgutil
import re
import textwrap

import pytest

from tests.manual import study_keys
from tests.manual.reference import listed_names

NAMES = dict(listed_names())


def section(doc, title):
    """The names that a section of a Google-style docstring explains, or `None` if it is absent."""
    found = re.search(rf"^{title}:\n((?: .*\n?)+)", doc, re.M)
    return found and re.findall(r"^    \**(\w+)(?: \(.*?\))?: \S", found[1], re.M)


def raised(function):
    nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function))))
    calls = [node.exc for node in nodes if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call)]
    return {name for call in calls if (name := ast.unparse(call.func)).endswith("Error")}


def gaps(value, is_called=True):
    """What the docstring fails to state."""
    doc = inspect.cleandoc(value.__doc__ or "")
    if not doc or (dataclasses.is_dataclass(value) and doc.startswith(f"{value.__name__}(")):
        return ["a docstring"]
    function = vars(value).get("__init__") if inspect.isclass(value) else value
    if dataclasses.is_dataclass(value) or not (is_called and callable(function)):
        return []
    signature = inspect.signature(function)
    arguments = [name for name in signature.parameters if name != "self"]
    stated = section(doc, "Args") or section(doc, "Attributes") or []
    if value.__module__.startswith("rollbook.stats."):  # The package states the arguments that all share.
        stated += section(pkgutil.resolve_name("rollbook.stats").__doc__, "Args")
    found = [f"the argument {name}" for name in arguments if name not in stated]
    found += [f"no argument {name}" for name in section(doc, "Args") or [] if name not in arguments]
    if signature.return_annotation not in (None, "None") and section(doc, "Returns") is None:
        found.append("the result")
    return found + sorted(raised(function) - set(section(doc, "Raises") or []))


def test_every_public_name_is_documented():
    found = {name: gaps(pkgutil.resolve_name(name), is_called) for name, is_called in NAMES.items()}
    assert {name: missing for name, missing in found.items() if missing} == {}


@pytest.mark.parametrize("package", ["", ".readers", ".report", ".sinks", ".stats"])
def test_every_export_is_listed(package):
    module = pkgutil.resolve_name(f"rollbook{package}")
    exported = [name for name in module.__all__ if not inspect.ismodule(getattr(module, name))]
    assert [name for name in exported if f"{module.__name__}.{name}" not in NAMES] == []


def test_every_key_of_a_study_file_is_explained():
    text = study_keys.PAGE.read_text()
    assert "| `fresh_seeds` |" in text
    assert study_keys.refreshed(text) == text, "run python -m tests.manual docs/reference/study-file.md"


def test_gaps_are_found():
    def halve(number: int, strict: bool) -> int:
        """Halves.

        Args:
            number: Any.
            exact: A former argument.
        """
        if strict and number % 2:
            raise ValueError(number)
        return number // 2

    assert gaps(halve) == ["the argument strict", "no argument exact", "the result", "ValueError"]
