"""Makes the tutorial's notebook from its page."""

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tests.manual.pages import PICTURE, blocks
from tests.support import PROJECT

PAGE = PROJECT / "docs" / "tutorial.md"
NOTEBOOK = PAGE.with_suffix(".ipynb")


def notebook_text():
    text, cells, start = PAGE.read_text(), [], 0
    for block in blocks(text):
        if block.is_example or block.is_output:
            cells += _prose(text[start : block.span[0]])
            cells += [new_code_cell(_code(block))] if block.is_example else []
            start = block.span[1]
    cells += _prose(text[start:])
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.writes(new_notebook(cells=cells, metadata={"kernelspec": kernel})) + "\n"


def _prose(text):
    if picture := PICTURE.search(text):
        shown = new_code_cell(f'from IPython.display import Image\n\nImage("{picture[1]}", width=480)')
        return [*_prose(text[: picture.start()]), shown, *_prose(text[picture.end() :])]
    return [new_markdown_cell(text.strip())] if text.strip() else []


def _code(block):
    if block.title:
        return f"%%writefile {block.title}\n{block.body}"
    magic = "%%bash --no-raise-error\n" if block.note == "is killed" else "%%bash\n"
    return magic * (block.language == "sh") + block.body.rstrip()
