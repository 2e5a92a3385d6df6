import shutil

import pytest

from tests.support import needs


@pytest.fixture(scope="module")
def window():
    from playwright.sync_api import expect, sync_playwright

    needs(chromium := shutil.which("chromium"), "Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        window = browser.new_context(viewport={"width": 1366, "height": 768})
        window.set_default_timeout(60_000)
        window.new_page()  # A window takes seconds to open, and closes with its last tab.
        yield window


@pytest.fixture
def visit(window):
    """Opens an address at laptop size. Any console error or request to another origin fails the test."""
    faults, pages = [], []

    def open_page(url, expected_error=None, color_scheme="light"):
        page, origin = window.new_page(), "/".join(url.split("/")[:3])
        pages.append(page)
        page.emulate_media(color_scheme=color_scheme)

        def on_console(message):
            if message.type in ("error", "warning") and not (
                expected_error and expected_error in message.text
            ):
                faults.append(message.text)

        def on_request(request):
            if not request.url.removeprefix("blob:").startswith((f"{origin}/", "data:")):
                faults.append(request.url)

        page.on("console", on_console)
        page.on("request", on_request)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        page.close()
    window.clear_cookies()
    assert faults == []
