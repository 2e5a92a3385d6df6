"""Tables for a notebook's `_repr_html_`, in which users' text stays text."""

from collections.abc import Iterable, Sequence
from html import escape

MOST_ROWS = 40


def table(caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    rows = list(rows)
    if len(rows) > MOST_ROWS:
        caption += f" (the first {MOST_ROWS} of {len(rows):,} rows)"
    body = "".join(_row("td", row) for row in rows[:MOST_ROWS])
    # The classes keep MathJax from typesetting what stands between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(caption)}</b></p>'
        f"<table><thead>{_row('th', header)}</thead><tbody>{body}</tbody></table></div>"
    )


def _row(tag: str, cells: Sequence[object]) -> str:
    inner = "".join(f'<{tag} style="text-align: left">{escape(str(cell))}</{tag}>' for cell in cells)
    return f"<tr>{inner}</tr>"
