"""Metrics of very different size in one panel, and the progress of a launch."""

import pytest
from playwright.sync_api import expect

import rollbook
from tests.board.helpers import Board, record, serving


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    root = tmp_path_factory.mktemp("axes")
    with rollbook.start(root, algo="a", env="e", seed=0) as run:
        run.log_many({"big": [100, 900], "kl": [0.02, 0.01], "near": [300, 200]}, [1, 2])
    with serving(root) as url:
        yield url


def test_a_much_smaller_metric_gets_its_own_axis(show):
    page = show(q="big", also={"'big','env_step'": ["kl", "near"]})
    expect(page.locator(".y3title")).to_have_text("kl")
    low, high = page.locator(".plot").first.evaluate("plot => plot.layout.yaxis3.range")
    assert 0 < low < 0.01 < 0.02 < high < 0.03
    page = show(q="big", also={"'big','env_step'": ["near"]})
    expect(page.locator(".line-key")).to_contain_text("near")
    expect(page.locator(".y3title")).to_have_count(0)


def test_the_board_says_how_far_it_has_read(tmp_path):
    record(tmp_path, "run", [1])
    board = Board(tmp_path)
    assert board.ask("progress")["text"] == "Finding runs"
    board.ask("runs")
    assert board.ask("progress")["text"] == "Opening runs: 1 of 1"
