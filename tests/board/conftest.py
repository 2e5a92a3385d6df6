import shutil

import pytest

from tests.support import needs


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    needs(chromium := shutil.which("chromium"), "Chromium is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens an address at laptop size. Any console error or request to another origin fails the test."""
    faults, contexts = [], []

    def open_page(url, expected_error=None, **options):
        contexts.append(browser.new_context(viewport={"width": 1366, "height": 768}, **options))
        page, origin = contexts[-1].new_page(), "/".join(url.split("/")[:3])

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
    for context in contexts:
        context.close()
    assert faults == []
