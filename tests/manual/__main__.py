"""Writes the present outputs and pictures into the manual, and makes the tutorial's notebook again.

python -m tests.manual [PAGE ...]
"""

import shutil
import sys
import tempfile
from pathlib import Path

from tests.manual import findings_page, notebook, pages, study_keys

study_keys.PAGE.write_text(study_keys.refreshed(study_keys.PAGE.read_text()))
for page in map(Path, sys.argv[1:] or pages.PAGES):
    text = page.read_text()
    if any(block.is_output for block in pages.blocks(text)) or pages.PICTURE.search(text):
        with tempfile.TemporaryDirectory() as folder:
            fresh = pages.refreshed(page, Path(folder))
            if fresh != text:
                page.write_text(fresh)
                print("new output in", page)
            for made, shown in pages.pictures(page, Path(folder)):
                if not (shown.exists() and pages.look_alike(made, shown)):
                    print("new picture", shutil.copy(made, shown))
notebook.NOTEBOOK.write_text(notebook.notebook_text())
findings_page.PAGE.write_text(findings_page.page_text())
