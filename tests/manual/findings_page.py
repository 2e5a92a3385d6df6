"""The manual's table of findings, made from the one in the source."""

from rollbook.core.finding_kinds import KINDS
from tests.support import PROJECT

PAGE = PROJECT / "docs" / "reference" / "findings.md"
_MARK = "<!-- make docs-outputs writes the rest from core/finding_kinds.py -->"


def page_text():
    rows = "".join(f"| `{code}` | {kind.weight} | {kind.meaning} |\n" for code, kind in KINDS.items())
    introduction = PAGE.read_text().partition(_MARK)[0]
    return f"{introduction}{_MARK}\n\n| Code | Weight | Meaning |\n|---|---|---|\n{rows}"
