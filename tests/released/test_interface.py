"""Whatever a release offered is still there. tests/board pins the routes."""

import json
from pathlib import Path

import pytest

from tests.released import interface

RELEASES = [json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("*.json"))]


def takes_the_same_calls(old, new):
    def by_place(text):
        return [word.rstrip("=") for word in text.split() if word[0] not in "*."]

    def named(text):
        return {word.strip("*=") for word in text.split()}

    def required(text):
        return {word.strip("*") for word in text.split() if word[-1] != "=" and word[:2] not in ("**", "..")}

    same_places = by_place(new)[: len(by_place(old))] == by_place(old)
    return same_places and named(old) <= named(new) and required(new) <= required(old)


def test_names_and_arguments():
    now = interface.names()
    for name, old in (pair for release in RELEASES for pair in release["names"].items()):
        assert name in now
        kept = (
            set(old.split()) <= set(now[name].split())
            if name.endswith(" fields")
            else takes_the_same_calls(old, now[name])
        )
        assert kept, (name, old, now[name])


@pytest.mark.parametrize("kind", ["flags", "results"])
def test_flags_columns_and_json_fields(kind):
    now = getattr(interface, kind)()
    for name, old in (pair for release in RELEASES for pair in release[kind].items()):
        assert set(old.split()) <= set(now[name].split()), name
