"""A page of the rows that one run attached as tables."""

from __future__ import annotations

import math
from typing import Any

from rollbook.board import payloads
from rollbook.board.api.attachments import Owner, owners, steps_of
from rollbook.board.api.catalog import Catalog
from rollbook.board.api.params import Params
from rollbook.core.model import Attachment, Histogram
from rollbook.query.tables import TablePage, table_page

ROWS_PER_PAGE = 25
SHOWN_CHARACTERS = 20_000
_LARGEST_EXACT = 2**53


def table(catalog: Catalog, params: Params) -> payloads.Table:
    """The rows of one step. With `follow`, those of all steps that have a given row's cell in that column."""
    found = {f"{one.entry.key}:{one.position}": one for one in owners(catalog, params, "table")}
    name = params.optional("owner") if params.optional("owner") in found else next(iter(found), None)
    tables, equal = [], _followed(catalog, params)
    if name is not None:
        every_step = sorted(found[name].attached, key=lambda one: one.step)
        tables = every_step if equal else found[name].at(params.number("step", math.inf))
    options: dict[str, Any] = {
        "search": params.optional("search") or "",
        "equal": equal,
        "limit": ROWS_PER_PAGE,
    }
    options |= {"sort": params.optional("sort"), "descending": params.flag("descending")}

    def read(number: int) -> TablePage:
        return table_page(tables, offset=number * ROWS_PER_PAGE, **options)

    page = read(number := int(params.number("page", 0, 0, 1e9)))
    if number >= (pages := max(-(-page.matching // ROWS_PER_PAGE), 1)):
        page = read(number := pages - 1)
    return {
        "steps": steps_of([found[name]] if name else []),
        "page": number,
        "pages": pages,
        "owners": [(key, _words(one)) for key, one in found.items()],
        "owner": name,
        "following": next(iter(equal), None),
        "columns": page.columns,
        "numeric": page.numeric,
        "matching": page.matching,
        "total": page.total,
        "rows": [
            {
                "place": (found[name or ""].entry.key, _file(row.table), row.number),
                "step": row.table.step,
                "superseded": row.table.superseded,
                "cells": list(map(_shown, row.cells)),
            }
            for row in page.rows
        ],
    }


def _file(table: Attachment) -> str:
    assert not isinstance(table.content, Histogram)
    return table.content.name


def _followed(catalog: Catalog, params: Params) -> dict[str, Any]:
    """A prompt can be too long for a URL, so the request says where it stands."""
    if (column := params.optional("follow")) is None:
        return {}
    attached, file = catalog.entry(params.text("follow_run")).run.attached, params.text("follow_file")
    tables = [one for one in attached if one.kind == "table" and _file(one) == file]
    page = table_page(tables, offset=int(params.number("follow_row", 0, 0, 1e15)), limit=1)
    if not page.rows or column not in page.columns:
        raise KeyError("the row that was followed is no longer there")
    return {column: page.rows[0].cells[page.columns.index(column)]}


def _words(owner: Owner) -> str:
    return owner.entry.info.id + ("" if owner.position is None else f", seed {owner.card()['seeds'][0]}")


def _shown(cell: Any) -> str | float | None:
    """What JavaScript has no number for is sent as text."""
    if isinstance(cell, str) and len(cell) > SHOWN_CHARACTERS:
        return f"{cell[:SHOWN_CHARACTERS]}… ({len(cell) - SHOWN_CHARACTERS:,} more characters)"
    is_inexact = isinstance(cell, bool) or (isinstance(cell, int) and abs(cell) > _LARGEST_EXACT)
    return str(cell) if is_inexact or (isinstance(cell, float) and not math.isfinite(cell)) else cell
