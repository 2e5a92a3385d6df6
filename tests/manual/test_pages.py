"""Each page's examples run in an empty folder, and give the outputs and pictures that it shows."""

import pytest
from PIL import Image, ImageDraw

from tests.manual import pages
from tests.support import PROJECT

STALE = "if the change is meant, `make docs-outputs` brings the manual up to date"
WITH_EXAMPLES = [
    page for page in pages.PAGES if any(one.is_example for one in pages.blocks(page.read_text()))
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: str(page.relative_to(PROJECT)))
def test_examples_give_what_the_page_shows(page, tmp_path):
    assert pages.refreshed(page, tmp_path) == page.read_text(), STALE
    for made, shown in pages.pictures(page, tmp_path):
        assert pages.look_alike(made, shown), f"{shown.name}: {STALE}"


def test_a_stale_output_is_replaced(tmp_path):
    page = tmp_path / "page.md"
    page.write_text('```python\nprint(6 * 7)\n```\n\n```text title="Output"\n41\n```\n')
    assert pages.refreshed(page, tmp_path) == page.read_text().replace("41", "42")


def test_a_moved_curve_makes_another_picture(tmp_path):
    for name, height in {"a.png": 100, "b.png": 120}.items():
        image = Image.new("RGB", (400, 200), "white")
        ImageDraw.Draw(image).line([(0, 200), (400, height)], "#0072b2", width=4)
        image.save(tmp_path / name)
    assert not pages.look_alike(tmp_path / "a.png", tmp_path / "b.png")
