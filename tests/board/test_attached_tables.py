"""Reading a table of completions, in Chromium."""

import pytest
from playwright.sync_api import expect

import rollbook
from tests.board.helpers import serving

ESSAY, FIRST_ID = "word " * 6000 + "The end.", 1_234_567_890_123


def completions(step):
    return [
        {"id": FIRST_ID + n, "answer": "שלום, 1!" if n else ESSAY, "reward": "n/a" if n == 3 else n * step}
        for n in range(60)
    ]


@pytest.fixture(scope="module")
def growing(tmp_path_factory):
    root = tmp_path_factory.mktemp("tables")
    with rollbook.start(root, name="late", algo="b", seed=0) as run:
        run.attach("completions", [{"prompt": "only here"}], 50)
    with rollbook.start(root, name="early", algo="a", seed=0) as run:
        for step in (1, 2):
            run.attach("completions", completions(step), step)
        yield run


@pytest.fixture(scope="module")
def url(growing):
    with serving(growing.path.parent) as url:
        yield url


def test_a_column_with_one_text_sorts_as_numbers_and_is_read_from_the_top(show):
    page = show(tab="media", at={"table:completions": 1})
    sheet, rewards = page.locator(".rows"), page.locator(".rows tbody td:last-child")
    expect(rewards).to_have_count(25)
    for control, first in (("reward", "0"), ("reward", "59"), ("Next", "34")):
        sheet.evaluate("sheet => sheet.scrollTop = 200")
        (button := page.get_by_role("button", name=control, exact=True)).press("Enter")
        expect(rewards.first).to_have_text(first)
        expect(sheet).to_have_js_property("scrollTop", 0)
        expect(button).to_be_focused()
    button.click()
    expect(rewards.last).to_have_text("n/a")


def test_cells_are_whole_and_an_id_is_followed(show):
    page = show(tab="media")
    expect(page.locator(".rows .text").first).to_have_text(str(FIRST_ID))
    expect(page.get_by_text("שלום").first).to_have_css("direction", "rtl")
    page.get_by_label("Enlarge this answer").first.click()
    expect(page.locator("dialog pre")).to_have_text(ESSAY)
    page.keyboard.press("Escape")
    page.get_by_label("Follow this id").nth(5).click()
    expect(page.locator(".rows tbody td:last-child")).to_contain_text(["5", "10"])


def test_another_run_does_without_a_sort_and_a_step_that_it_lacks(show):
    page = show(tab="media", at={"table:completions": 1}, table={"table:completions": {"sort": "reward"}})
    page.get_by_label("Run of completions").select_option(label="late")
    expect(page.locator(".rows tbody td")).to_have_text(["50", "only here"])


def test_a_new_step_leaves_a_reader_in_place(show, growing):
    page = show(tab="media")
    expect(page.locator(".scrubber output")).to_have_text("step 2 (latest)")
    (sheet := page.locator(".rows")).evaluate("sheet => sheet.scrollTop = 200")
    expect(page.locator(".scrubber output")).to_have_text("step 2")
    growing.attach("completions", completions(3), 3)
    expect(page.get_by_label("Step of completions")).to_have_attribute("max", "2")
    expect(page.locator(".rows tbody td").first).to_have_text("2")
    expect(sheet).to_have_js_property("scrollTop", 200)
