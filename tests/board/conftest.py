import json
import shutil
from urllib.parse import urlencode

import pytest

from tests.board.helpers import PATIENCE
from tests.support import needs

LAPTOP = {"width": 1366, "height": 768}


@pytest.fixture(scope="module")
def window():
    from playwright.sync_api import expect, sync_playwright

    needs(chromium := shutil.which("chromium"), "Chromium is not installed")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        window = browser.new_context(viewport=LAPTOP)
        window.set_default_timeout(PATIENCE * 1000)
        window.new_page()  # A window takes seconds to open, and closes with its last tab.
        yield window


def _open(window, url, faults, expected_error=None, color_scheme="light"):
    page, origin = window.new_page(), "/".join(url.split("/")[:3])
    page.emulate_media(color_scheme=color_scheme)

    def on_console(message):
        if message.type in ("error", "warning") and not (expected_error and expected_error in message.text):
            faults.append(message.text)

    def on_request(request):
        if not request.url.removeprefix("blob:").startswith((f"{origin}/", "data:")):
            faults.append(request.url)

    page.on("console", on_console)
    page.on("request", on_request)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.goto(url)
    return page


@pytest.fixture
def visit(window):
    """Opens an address at laptop size. Any console error or request to another origin fails the test."""
    faults, pages = [], []

    def open_page(url, **options):
        pages.append(_open(window, url, faults, **options))
        return pages[-1]

    yield open_page
    for page in pages:
        page.close()
    window.clear_cookies()
    assert faults == []


@pytest.fixture(scope="module")
def one_page(window, url):
    faults = []
    page = _open(window, url, faults)
    yield page, faults
    page.close()


@pytest.fixture
def show(one_page, url):
    """Shows a view of the module's `url`. Its tests share one page, as loading plotly takes a second."""
    page, faults = one_page

    def show_view(**view):
        texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in view.items()}
        # By way of another tab, so that nothing is left of the view before.
        for fragment in ("tab=run", urlencode(texts)):
            page.goto(f"{url}#{fragment}")
        return page

    yield show_view
    page.set_viewport_size(LAPTOP)
    found, faults[:] = list(faults), []
    assert found == []
