"""Which metrics a query can see, from DuckDB's own parse of it. In any doubt, that is all of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

Node = dict[str, Any]


def needed_metrics(tree: Node, parameters: Any) -> set[str] | None:
    """Those to which the WHERE clauses confine every use of `scalars`, or None for all.

    Args:
        tree: What `json_serialize_sql` gives for the query.
        parameters: The values of its parameters, in a list or by name.
    """
    nodes = list(_nodes(tree))
    # A function such as `query_table` reaches a table by a name that is only text, and a collation makes
    # different names equal.
    if tree.get("error") or any(node.get("type") in ("TABLE_FUNCTION", "COLLATE") for node in nodes):
        return None
    by_name = parameters if isinstance(parameters, Mapping) else dict(enumerate(parameters or (), 1))
    values = {str(name): value for name, value in by_name.items()}
    confined: dict[int, set[str] | None] = {id(node): None for node in nodes if _is_scalars(node)}
    for node in nodes:
        if node.get("type") == "SELECT_NODE" and node.get("where_clause") and not node.get("sample"):
            for table in _filtered_tables(node["from_table"]):
                name = (table["alias"] or "scalars").lower()
                confined[id(table)] = _allowed(node["where_clause"], name, values)
    return _union(list(confined.values())) if confined else None


def _nodes(value: Any) -> Iterator[Node]:
    pending = [value]
    while pending:
        if isinstance(value := pending.pop(), dict):
            yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value


def _is_scalars(node: Node) -> bool:
    return node.get("type") == "BASE_TABLE" and node["table_name"].lower() == "scalars"


def _filtered_tables(source: Node) -> Iterator[Node]:
    """The uses of `scalars` whose rows reach the WHERE clause unchanged, whatever other rows there are."""
    if source.get("sample") or source.get("column_name_alias"):
        return
    if _is_scalars(source):
        yield source
    elif source.get("join_type") == "INNER" and source.get("ref_type") in ("REGULAR", "CROSS", "NATURAL"):
        yield from _filtered_tables(source["left"])
        yield from _filtered_tables(source["right"])


def _union(sets: list[set[str] | None]) -> set[str] | None:
    return None if None in sets else {name for own in sets for name in own or ()}


def _allowed(condition: Node, table: str, values: dict[str, Any]) -> set[str] | None:
    kind, children = condition["type"], condition.get("children", [])
    if kind in ("CONJUNCTION_AND", "CONJUNCTION_OR"):
        each = [_allowed(child, table, values) for child in children]
        # One term of an AND is enough, as DuckDB still applies them all.
        return _union(each) if kind == "CONJUNCTION_OR" else next(filter(None, each), None)
    if kind == "COMPARE_EQUAL":
        children = sorted(
            [condition["left"], condition["right"]], key=lambda side: side["type"] != "COLUMN_REF"
        )
    elif kind != "COMPARE_IN":
        return None
    if [name.lower() for name in children[0].get("column_names", ())] not in (["metric"], [table, "metric"]):
        return None
    texts = [_text(child, values) for child in children[1:]]
    return set(texts) if all(isinstance(text, str) for text in texts) else None


def _text(node: Node, values: dict[str, Any]) -> Any:
    if node["type"] == "VALUE_PARAMETER":
        return values.get(node["identifier"])
    if node["type"] != "VALUE_CONSTANT":
        return None
    if "literal" in node:  # From DuckDB 2 on.
        return node["literal"].get("text") if node["literal"].get("kind") == "STRING" else None
    constant = node.get("value", {})
    return constant.get("value") if constant.get("type", {}).get("id") == "VARCHAR" else None
