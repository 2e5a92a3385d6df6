"""The examples in a page of the manual, and the outputs and pictures that it shows for them.

A `python` or `sh` block runs, and a block with `title="NAME"` is saved as that file. A block titled "Output"
is what the one before it prints. A comment above a block changes this: `not run: REASON`, or `is killed`.
Above an image, `picture: PATH` names the file that the examples have made of it.
"""

import json
import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageChops

from tests.support import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]
_BLOCK = re.compile(r'^(?:<!-- ([^\n]*) -->\n)?```(\w*)(?: title="(.*?)")?\n(.*?)^```\n', re.M | re.S)
PICTURE = re.compile(r"^<!-- picture: (.*) -->\n!\[.*\]\((.*)\)$", re.M)


class Block(NamedTuple):
    note: str
    language: str
    title: str
    body: str
    span: tuple[int, int]
    body_span: tuple[int, int]

    @property
    def is_output(self):
        return self.title == "Output"

    @property
    def is_example(self):
        runs = self.language in ("python", "sh") or (self.title and not self.is_output)
        return bool(runs) and not self.note.startswith("not run: ")


def blocks(text):
    return [Block(*found.groups(""), found.span(), found.span(4)) for found in _BLOCK.finditer(text)]


def environment():
    """That of a user who has activated this Python's environment, in a terminal of 80 columns."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PATH": path, "COLUMNS": "80", "ROLLBOOK_GIT_DIFF": "0", "PYTHONUNBUFFERED": "1"}


def refreshed(page, folder):
    """Runs the page's examples in the folder, and gives its text with what they printed."""
    text = page.read_text()
    found = blocks(text)
    examples = [block for block in found if block.is_example]
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("runner.py")],
        input=json.dumps([block._asdict() for block in examples]),
        cwd=folder,
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout
    printed = dict(zip(examples, done.stdout.split("\0")[:-1], strict=True))
    for before, block in reversed(list(pairwise(found))):
        if block.is_output:
            lines = printed[before].replace(f"{folder.resolve()}/", "").strip("\n").splitlines()
            start, end = block.body_span
            text = text[:start] + "".join(f"{line.rstrip()}\n" for line in lines) + text[end:]
    return text


def pictures(page, folder):
    """Pairs of a picture that the examples made and the one that the page shows."""
    return [(folder / made, page.parent / shown) for made, shown in PICTURE.findall(page.read_text())]


def look_alike(made, shown):
    """Blocks of 8 pixels are compared, as versions of FreeType draw the edges of letters differently."""
    with Image.open(made) as first, Image.open(shown) as second:
        if first.size != second.size:
            return False
        difference = ImageChops.difference(first.convert("RGB").reduce(8), second.convert("RGB").reduce(8))
    return max(most for _, most in difference.getextrema()) < 80
