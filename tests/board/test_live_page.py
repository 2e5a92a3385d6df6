"""The page in Chromium, against a training that is still running."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import rollbook
from tests.board.helpers import eventually, launched
from tests.board.pages import axis, drag_across, drawn, named, panel_of


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("live")
    command = [sys.executable, Path(__file__).with_name("training.py"), root]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as training:
        assert training.stdout.readline() == "under way\n"
        yield root
        assert training.poll() is None


@pytest.fixture(scope="module")
def url(root):
    with launched(root, "--prefix", "/under/here", "--token", "open-sesame") as (url, _):
        yield url


def test_grouping_filtering_and_zoom_last_through_updates_and_a_reload(visit, url, root):
    page = visit(url + "#q=train/return")
    panel = panel_of(page, "train/return")
    (before,) = drawn(panel, until=named("reinforce"))
    drawn(panel, until=lambda traces: traces[0]["x"][-1] > before["x"][-1])
    assert "token" not in page.url

    page.get_by_label("Group by", exact=True).select_option("lr")
    drawn(panel, until=named("reinforce lr=0.02", "reinforce lr=0.1"))
    page.get_by_label("Filter by", exact=True).select_option("lr")
    page.get_by_role("group", name="lr").get_by_role("button", name="0.1").click()
    drawn(panel, until=named("reinforce lr=0.1"))
    page.get_by_label("Both").check()
    drawn(panel, "seed", lambda traces: len(traces) == 2)

    whole = axis(panel)["range"]
    drag_across(panel, 0.3, 0.4)
    drawn(panel, "seed", lambda traces: all(trace["x"][0] > 0.2 * whole[1] for trace in traces))
    low, high = zoomed = axis(panel)["range"]
    # The axis grows until the drag, so only the proportion of the two ends is known.
    assert (high - low) / (low - whole[0]) == pytest.approx(0.1 / 0.3, abs=0.08)
    episodes = rollbook.load(root).where(lr=0.1, seed=0).episodes("train").query("@low <= step <= @high")
    seed = next(trace for trace in drawn(panel, "seed") if trace["name"].endswith("seed 0"))
    shown = [(x, y) for x, y in zip(seed["x"], seed["y"], strict=True) if low <= x <= high]
    assert len(shown) > 5 and shown == list(zip(episodes["step"], episodes["return"], strict=True))

    for _ in range(2):
        with page.expect_response(lambda response: "api/curves" in response.url and "from=" in response.url):
            pass
    assert axis(panel)["range"] == zoomed
    page.reload()
    drawn(panel, until=named("reinforce lr=0.1"))
    assert axis(panel)["range"] == zoomed and len(drawn(panel, "seed")) == 2
    panel.get_by_role("button", name="Reset zoom").click()
    eventually(lambda: axis(panel)["range"][1] >= whole[1])


def test_an_evaluation_video_plays_and_the_slider_goes_back(visit, url):
    page = visit(url + '#tab=media&where={"lr":["0.1"],"seed":["0"]}')
    video = page.locator("video")
    page.wait_for_function("() => document.querySelector('video')?.currentTime > 0")
    assert video.evaluate("video => [video.videoWidth, video.videoHeight, video.error]") == [64, 48, None]
    latest = video.get_attribute("src")
    page.get_by_label("Step of eval/video").press("Home")
    expect(video).not_to_have_attribute("src", latest)
    first = video.get_attribute("src")
    page.reload()
    expect(video).to_have_attribute("src", first)


def test_the_other_tabs_by_keyboard(visit, url):
    page = visit(url + '#by=["lr"]&q=return', color_scheme="dark")
    expect(page.locator(".pulse")).to_have_text("4 running")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    panel = panel_of(page, "train/return")
    drawn(panel)
    for key in "tlx":
        page.keyboard.press(key)
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
    expect(panel.locator("footer")).to_contain_text("wall time")
    eventually(lambda: axis(panel, "yaxis")["type"] == "log")
    panel.locator(".plot").press("+")
    expect(panel.get_by_role("button", name="Reset zoom")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text("system cpu")
    expect(page.locator(".panel h3 span:first-child")).to_have_text(["system/cpu_percent"])
    page.keyboard.press("Escape")

    page.keyboard.press("3")
    expect(page.locator(".panel:has(.heatmaplayer image) h3")).to_have_text(["lr=0.02", "lr=0.1"])
    page.keyboard.press("4")
    expect(page.get_by_label("Aggregates").locator("tbody th")).to_have_text(["lr=0.02", "lr=0.1"])
    expect(page.get_by_label("Improvement over lr=0.02").locator("tbody th")).to_have_text(["lr=0.1"])
    page.keyboard.press("2")
    page.locator("tbody a").first.press("Enter")
    expect(page.locator("main")).to_contain_text("training.py")
    page.go_back()
    expect(page.locator("table.runs tbody tr")).to_have_count(4)


def test_the_figure_and_its_data_download(visit, url, tmp_path):
    page = visit(url + "#smooth=0.9&q=train/return")
    panel = panel_of(page, "train/return")
    drawn(panel, "raw")

    def download(choice):
        panel.get_by_label("Download").click()
        with page.expect_download() as waiting:
            panel.get_by_role("button", name=choice).click()
        waiting.value.save_as(path := tmp_path / waiting.value.suggested_filename)
        return path

    assert Image.open(download("PNG")).size == (1800, 1040)
    assert ">reinforce<" in download("SVG").read_text()
    means = pd.read_csv(download("Means"))
    assert list(means) == ["metric", "env", "group", "step", "value", "low", "high", "raw", "n", "nonfinite"]
    assert pd.read_csv(download("Every point"))["run"].nunique() == 4
