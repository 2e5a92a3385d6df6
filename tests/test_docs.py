"""Runs the examples of each page, in order, in an empty folder, and follows its links."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.support import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^(<!-- not run: .*? -->\n+)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def program(page):
    lines = []
    for skipped, language, body in _BLOCK.findall(page.read_text()):
        if not skipped and language == "python":
            lines.append(body)
        elif not skipped and language == "sh":
            for line in body.replace("\\\n", " ").splitlines():
                if line.startswith("rollbook "):
                    words = shlex.split(line, comments=True)[1:]
                    lines.append(f"assert __import__('rollbook.cli').cli.main({words!r}) == 0, {line!r}")
    return "\n".join(lines)


@pytest.mark.parametrize("page", [page for page in PAGES if program(page)], ids=lambda page: page.name)
def test_examples(page, tmp_path):
    script = tmp_path / "example.py"
    script.write_text(program(page))
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", _BLOCK.sub("", page.read_text())):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
