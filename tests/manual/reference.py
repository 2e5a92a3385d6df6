"""The names that the API reference lists."""

import re

import yaml

from tests.support import PROJECT

_ENTRY = re.compile(r"^::: (\S+)\n((?: +\S.*\n)*)", re.M)


def listed_names():
    """Each name, and whether users call it: the reference hides the constructors that they do not."""
    for page in sorted((PROJECT / "docs" / "reference" / "api").glob("*.md")):
        for name, more in _ENTRY.findall(page.read_text()):
            options = (yaml.safe_load(more) or {}).get("options", {})
            yield name, options.get("merge_init_into_class", True)
            yield from ((f"{name}.{member}", True) for member in options.get("members", []))
