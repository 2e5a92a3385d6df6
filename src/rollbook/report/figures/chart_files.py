"""Saves a chart's files, and gives its images for the page."""

from __future__ import annotations

import base64
import io
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from rollbook.core.text import safe_cells
from rollbook.report.figures.canvas import UNDATED, laid_out
from rollbook.report.parts import Chart

_PIXELS_PER_INCH = 125
# On a narrow screen an image shrinks until its text is this many pixels tall, and then scrolls.
_SMALLEST_TEXT = 8.4


class Image(NamedTuple):
    png: str  # base64
    width: int
    least_width: int
    narrow: str  # The one for phones, if there is one.


def save_chart(chart: Chart, folder: Path) -> list[Image]:
    """The PDF holds all the pages. The PNG of a later page is `NAME.2.png` and so on."""
    folder.mkdir(exist_ok=True)
    save_csv(chart.data, folder / f"{chart.name}.csv")
    narrow = _png(chart.narrow()) if chart.narrow else b""
    images = []
    with PdfPages(folder / f"{chart.name}.pdf", metadata=UNDATED["pdf"]) as pdf:
        for number, draw in enumerate([chart.draw, *chart.more_pages], 1):
            png = _png(figure := draw())
            (folder / f"{chart.name}{f'.{number}' * (number > 1)}.png").write_bytes(png)
            with laid_out(figure):
                pdf.savefig(figure)
            inches, font = (
                figure.get_figwidth(),
                figure.axes[0].xaxis.get_major_ticks(1)[0].label1.get_fontsize(),
            )
            widths = round(inches * _PIXELS_PER_INCH), round(inches * 72 * _SMALLEST_TEXT / float(font))
            images.append(Image(base64.b64encode(png).decode(), *widths, base64.b64encode(narrow).decode()))
    return images


def _png(figure: Figure) -> bytes:
    image = io.BytesIO()
    with laid_out(figure):
        figure.savefig(image, format="png", pil_kwargs={"compress_level": 3})
    return image.getvalue()


def save_csv(frame: pd.DataFrame, path: Path) -> None:
    safe_cells(frame).to_csv(path, index=False, errors="backslashreplace")
