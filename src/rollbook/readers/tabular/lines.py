"""The lines of a text file, without those that a crash has damaged."""

from __future__ import annotations

from collections.abc import Generator
from functools import partial
from pathlib import Path

from rollbook.readers.tabular.cells import MAX_LINE, Faults
from rollbook.readers.tabular.files import open_text

NOT_UTF8 = "is not UTF-8 text; save it as UTF-8 (in a spreadsheet, as CSV UTF-8)"


def numbered_lines(path: Path, faults: Faults) -> Generator[tuple[int, str], None, None]:
    with open_text(path) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
            if "\0" in line:
                if number == 1 and line.startswith("\ufffd"):
                    raise ValueError(f"{path} {NOT_UTF8}")
                faults.add([number], "holds zero bytes, as a crash leaves them, and is left out")
            elif len(line) == MAX_LINE:
                faults.add([number], f"is longer than the limit of {MAX_LINE >> 20} MB; reading stops there")
                return
            else:
                if "\ufffd" in line:
                    faults.add([number], NOT_UTF8)
                yield number, line
