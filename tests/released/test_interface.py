"""What the last release's manual showed is still there.

A break that users gain from is edited into interface.json, and its upgrade step goes in CHANGELOG.md.
"""

import json
from pathlib import Path

import pytest

from tests.released import interface

RELEASED = json.loads(Path(__file__).with_name("interface.json").read_text())


def takes_the_same_calls(old, new):
    def by_place(text):
        return [word.rstrip("=") for word in text.split() if word[0] not in "*."]

    def named(text):
        return {word.strip("*=") for word in text.split()}

    def required(text):
        return {word.strip("*") for word in text.split() if word[-1] != "=" and word[:2] not in ("**", "..")}

    same_places = by_place(new)[: len(by_place(old))] == by_place(old)
    takes_the_names = named(old) <= named(new) or "**" in new
    return same_places and takes_the_names and required(new) <= required(old)


def test_names_and_arguments():
    now = interface.names()
    for name, old in RELEASED["names"].items():
        assert name in now
        assert takes_the_same_calls(old, now[name]), (name, old, now[name])


@pytest.mark.parametrize("kind", ["flags", "results"])
def test_flags_columns_and_json_fields(kind):
    now = getattr(interface, kind)()
    for name, old in RELEASED[kind].items():
        assert set(old.split()) <= set(now[name].split()), name
