"""Reads a metric such as `loss/q / mc_return + 1` into a tree. Nothing of it is ever run as code."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from rollbook.core.text import suggest

Definitions = tuple[tuple[str, str], ...]  # The names that a study gives to expressions.

FUNCTIONS = ("abs", "cummax", "cummin", "cumsum", "diff", "exp", "log", "max", "min", "sqrt")
MOST_CHARACTERS, MOST_DEPTH, MOST_TERMS = 1000, 32, 200
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "**": 3}
_TOKEN = re.compile(r"""(["'`])(?:(?!\1).|\1\1)*\1|[(),]|[^\s(),]+""")
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


class Term(NamedTuple):
    kind: str  # "name", "number", "negative", "defined", an operator or a function.
    text: str  # As it was written. A run that logs a metric of this very name uses that.
    column: int
    operands: tuple[Term, ...] = ()

    def walk(self, logged: Collection[str] = ()) -> Iterator[Term]:
        """Yields all its terms, but none within one that is logged."""
        yield self
        for operand in () if self.text in logged else self.operands:
            yield from operand.walk(logged)

    def names(self, logged: Collection[str] = ()) -> list[str]:
        """The metrics and config keys that it needs."""
        terms = (one for one in self.walk(logged) if one.kind != "number")
        return list(dict.fromkeys(one.text for one in terms if one.kind == "name" or one.text in logged))


@lru_cache(256)
def expression_of(metric: str, definitions: Definitions = ()) -> Term | None:
    """Returns `None` for a plain name, which may well be no valid expression."""
    with suppress(ValueError):
        term = parse(metric, definitions)
        if term.kind != "number" and (term.kind != "name" or term.text != metric):
            return term
    return None


def names_in(metric: str, definitions: Definitions = ()) -> list[str]:
    term = expression_of(metric, definitions)
    return term.names() if term else [metric]


def parse(text: str, definitions: Definitions = ()) -> Term:
    return _Parser(text, dict(definitions), [], ()).whole(0)


def mistake(metric: str, definitions: Definitions, metrics: Collection[str], keys: Collection[str]) -> str:
    """Says why no run gives `metric`, where the runs have these metrics and config keys."""
    known = [*metrics, *dict(definitions)]
    start = f"no metric {metric[:200]!r}"
    is_typo = any(
        " " in name or "(" in name for name in difflib.get_close_matches(metric, known, cutoff=0.85)
    )
    try:
        term = None if is_typo else parse(metric, definitions)
    except ValueError as error:
        return f"{start}, and as an expression: {error}"
    if term is None or term[:2] == ("name", metric):
        return f"{start}; {_advice(metric, known, metrics)}"
    for one in term.walk(metrics):
        if one.kind == "name" and one.text not in metrics and one.text.removeprefix("config.") not in keys:
            advice = _advice(one.text, [*known, *keys], metrics)
            return (
                f"{start}: {one.text!r}, at column {one.column}, is no metric or numeric config key; {advice}"
            )
    return f"{start}: it needs a logged metric, and a run that has all of its parts on one clock at some step"


def _advice(name: str, known: list[str], metrics: Collection[str]) -> str:
    if "/pass@" in name:
        needs = (
            "K rollouts of each prompt from one seed, with success= unless rewards are just right or wrong"
        )
        return f"pass@K needs {needs}; {suggest(name, known)}"
    touches = any(
        re.search(rf"{re.escape(one)}\s?[-+*/]|[-+*]{re.escape(one)}", name) for one in metrics if one in name
    )
    return ("an operator takes a space on each side; " if touches else "") + suggest(name[:200], known)


class _Parser:
    """`terms` is shared with the parsers of named expressions, so that the limit holds for the whole."""

    def __init__(self, text: str, definitions: dict[str, str], terms: list[Term], within: tuple[str, ...]):
        if len(text) > MOST_CHARACTERS:
            raise ValueError(f"an expression has at most {MOST_CHARACTERS:,} characters")
        self._text, self._definitions, self._terms, self._within = text, definitions, terms, within
        self._start = self._end = 0  # Of the token that comes next.
        self._advance()

    def whole(self, depth: int) -> Term:
        term = self._binary(1, depth)
        if self._token:
            raise self._expected("an operator, with a space on each side")
        return term

    def _advance(self) -> str:
        """Moves on to the next token, and returns the one that it passed."""
        passed, self._passed_end = self._text[self._start : self._end], self._end
        found = _TOKEN.search(self._text, self._end)
        self._start, self._end = found.span() if found else (len(self._text),) * 2
        self._token = self._text[self._start : self._end]
        return passed

    def _expected(self, what: str) -> ValueError:
        place = f"where it has {self._text[self._start :][:20]!r}" if self._token else "its end"
        return ValueError(f"expected {what} at column {self._start + 1}, {place}")

    def _term(self, kind: str, start: int, *operands: Term, text: str | None = None) -> Term:
        text = self._text[start : self._passed_end] if text is None else text
        self._terms.append(Term(kind, text, start + 1, operands))
        if len(self._terms) > MOST_TERMS:
            raise ValueError(f"an expression has at most {MOST_TERMS} terms")
        return self._terms[-1]

    def _binary(self, lowest: int, depth: int) -> Term:
        if depth > MOST_DEPTH:
            raise ValueError(f"an expression is nested at most {MOST_DEPTH} deep")
        start, left = self._start, self._operand(depth)
        while (precedence := _PRECEDENCE.get(self._token, 0)) >= lowest:
            operator = self._advance()
            # Only a power groups from the right.
            right = self._binary(min(precedence + 1, _PRECEDENCE["**"]), depth + 1)
            left = self._term(operator, start, left, right)
        return left

    def _operand(self, depth: int) -> Term:
        start, token = self._start, self._token
        if token.startswith("-"):
            self._end = start + 1
            self._advance()
            return self._term("negative", start, self._binary(_PRECEDENCE["**"], depth + 1))
        if token in ("", ")", ",", *_PRECEDENCE):
            raise self._expected("a metric or a number")
        if token == "(":
            return self._enclosed(depth, False)[0]
        if token[0] in "\"'`":
            if len(token) < 2 or token[-1] != token[0]:
                raise self._expected("a name with a closing quote")
            return self._name(self._advance()[1:-1].replace(token[0] * 2, token[0]), start, depth)
        if self._text[self._end :].startswith("("):
            if token not in FUNCTIONS:
                raise ValueError(
                    f"{token!r}, at column {start + 1}, is no function; {suggest(token, FUNCTIONS)}"
                )
            return self._term(self._advance(), start, *self._enclosed(depth, token in ("min", "max")))
        while self._token not in ("", "(", ")", ",", *_PRECEDENCE):  # A name may have several words.
            self._advance()
        text = self._text[start : self._passed_end]
        return self._term("number", start) if _NUMBER.fullmatch(text) else self._name(text, start, depth)

    def _enclosed(self, depth: int, takes_several: bool) -> list[Term]:
        terms: list[Term] = []
        while not terms or (takes_several and self._token == ","):
            self._advance()
            terms.append(self._binary(1, depth + 1))
        if self._token != ")":
            raise self._expected("')'")
        self._advance()
        return terms

    def _name(self, name: str, start: int, depth: int) -> Term:
        if name not in self._definitions:
            return self._term("name", start, text=name)
        if name in self._within:
            raise ValueError(f"{name!r} is defined by itself")
        inner = _Parser(self._definitions[name], self._definitions, self._terms, (*self._within, name))
        return self._term("defined", start, inner.whole(depth + 1), text=name)
