"""Checks a page in Playwright with axe-core, which `make test` installs."""

from pathlib import Path

from tests.support import needs

AXE = Path(__file__).parents[1] / ".tools/axe/node_modules/axe-core/axe.min.js"


def violations(page):
    """A line for each element that breaks a rule of WCAG 2.1 AA, or one of axe's best practices."""
    needs(AXE.exists(), "axe-core is not installed")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())  # A script tag would break the page's content security policy.
    found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
    return [
        f"{rule['id']} at {node['target']}: {node['failureSummary']}"
        for rule in found
        for node in rule["nodes"]
    ]
