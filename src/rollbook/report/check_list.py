"""The findings of a report, under the headings of its page."""

from __future__ import annotations

from collections.abc import Iterable

from rollbook.core.findings import Finding

# The headings under which findings are listed, each with its codes and whether it needs logs.
_HEADINGS = {
    "Crashed or unfinished runs": (["unfinished"], True),
    "Faults in training": (["fault", "collapsed"], True),
    "Short runs": (["short-run", "unequal-budgets", "short-of-budget", "common-budget"], True),
    "Excluded runs": (["excluded"], True),
    "Missing environments": (["missing-env"], False),
    "Diverged seeds and NaN values": (["diverged", "nonfinite-score", "nonfinite-values"], False),
    "Single seeds": (["single-seed"], False),
    "Repeated seeds": (["repeated-seed", "commits"], False),
    "Config differences within a group": (["pooled-settings"], True),
    "Ranking under other score definitions": (["ranking"], True),
}
_OTHER = "Other warnings"


def under_headings(found: Iterable[Finding], *, has_logs: bool) -> dict[str, list[str]]:
    titles = {code: title for title, (codes, _) in _HEADINGS.items() for code in codes}
    checked = [title for title, (_, needs_logs) in _HEADINGS.items() if has_logs or not needs_logs]
    listed: dict[str, list[str]] = {title: [] for title in [*checked, _OTHER]}
    for finding in found:
        code = "fault" if finding.code.startswith("fault-") else finding.code
        listed.setdefault(titles.get(code, _OTHER), []).append(finding.message)
    return {title: list(dict.fromkeys(messages)) for title, messages in listed.items()}
