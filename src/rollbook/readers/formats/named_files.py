"""Loggers that write ordinary tables, and are known by the names of their files."""

from __future__ import annotations

from collections.abc import Iterator

from rollbook.readers.facts import Facts
from rollbook.readers.plugin import Clues, Format


class Dreamer(Format):
    name = "dreamer"

    def describe(self, clues: Clues) -> Iterator[Facts]:
        if {"metrics.jsonl", "scores.jsonl"} <= {path.name for path in clues.run.data_files}:
            yield Facts("dreamer", origin="the names of its files", guessed=True)


class Acme(Format):
    name = "acme"

    def describe(self, clues: Clues) -> Iterator[Facts]:
        for path in clues.run.data_files[:1]:
            if path.name == "logs.csv" and path.parent.parent.name == "logs":
                yield Facts(path.parent.name, origin="the label of its Acme logger", guessed=True)
