"""The page in Chromium, against a training that is still running."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import rollbook
from rollbook.live import watcher
from rollbook.transfer.syncing import sync
from tests.board.helpers import eventually, launched, record, serving
from tests.board.pages import axis, download, drag_across, drawn, named, open_tab, panel_of
from tests.cluster.conftest import own_server  # noqa: F401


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
    page = visit(url + '#q=train/return&by=["algo"]')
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
        panel.locator(".plot").press(key)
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


def test_the_figure_and_its_data_download(visit, url):
    page = visit(url + "#smooth=0.9&q=train/return")
    panel = panel_of(page, "train/return")
    drawn(panel, "raw")

    assert Image.open(download(panel, "PNG")).size == (1800, 1040)
    assert ">reinforce lr=0.1<" in download(panel, "SVG").read_text()
    means = pd.read_csv(download(panel, "Means"))
    assert " ".join(means) == "metric env group step value low high raw n measured nonfinite"
    assert pd.read_csv(download(panel, "Every point"))["run"].nunique() == 4


def test_a_bucket_is_followed_and_its_attachments_show(visit, tmp_path, own_server, monkeypatch):  # noqa: F811
    bucket = own_server.new_bucket() + "/runs"
    for pause in ("_REMOTE_ACTIVE_SECONDS", "_REMOTE_QUIET_SECONDS"):
        monkeypatch.setattr(watcher, pause, 0.2)
    with rollbook.start(tmp_path / "runs", algo="a", env="e", seed=0) as run, serving(bucket) as url:
        run.log({"loss": 1}, 1)
        run.attach("picture", np.zeros((5, 7)), 1)
        run.attach("film", np.zeros((30, 16, 32, 3), np.uint8), 1)
        sync(tmp_path / "runs", bucket)
        page = visit(url)
        drawn(panel := panel_of(page, "loss"), until=lambda traces: traces[0]["y"] == [1])
        run.log({"loss": 2}, 2)
        record(tmp_path / "runs", "second", [5], algo="b")
        sync(tmp_path / "runs", bucket)
        drawn(panel, until=lambda traces: [trace["y"] for trace in traces] == [[1, 2], [5]])
        open_tab(page, "Media")
        page.wait_for_function("() => document.querySelector('main img')?.naturalWidth === 7")
        page.wait_for_function("() => document.querySelector('video')?.currentTime > 0")
        run.attach("picture", np.zeros((5, 9)), 2)
        sync(tmp_path / "runs", bucket)
        page.wait_for_function("() => document.querySelector('main img')?.naturalWidth === 9")
        page.close()


def test_every_panel_agrees_with_the_legend_as_groups_come_and_go(visit, tmp_path):
    def check(labels):
        expect(page.locator(".legend .name")).to_have_text(labels)
        swatches = page.locator(".legend .swatch").evaluate_all(
            "all => all.map((one) => one.style.borderTopColor)"
        )
        legend = dict(zip(labels, (re.findall(r"\d+", colour) for colour in swatches), strict=True))
        for panel in page.locator(".panel").all():
            drawn(
                panel,
                until=lambda traces: all(
                    re.findall(r"\d+", trace["line"]["color"])[:3] == legend.get(trace["name"])
                    for trace in traces
                ),
            )
        return legend

    runs = [rollbook.start(tmp_path, algo="m", env=env, seed=0) for env in "ef"]
    for run in runs:
        run.log({"loss": 1}, 1)
    with serving(tmp_path) as url, runs[1]:
        page = visit(url + '#by=["algo","status"]')
        expect(page.locator(".panel")).to_have_count(2)
        first = check(["m status=running"])
        runs[0].close()
        record(tmp_path, "late", [1], algo="a")
        later = check(["a status=finished", "m status=finished", "m status=running"])
        assert first.items() <= later.items() and len(set(map(tuple, later.values()))) == 3
        page.close()


def test_a_run_that_has_only_a_panels_second_metric_keeps_growing(visit, tmp_path):
    with rollbook.start(tmp_path, algo="old", env="e", seed=0) as run:
        run.log({"eval/return": 1, "train/return": 1}, 1)
    with serving(tmp_path) as url, rollbook.start(tmp_path, algo="new", env="e", seed=0) as run:
        page = visit(url + """#q=eval&also={"'eval/return','env_step'":["train/return"]}""")
        for step in (1, 2, 3):
            run.log({"train/return": 5}, step)
            drawn(
                page.locator(".panel"), until=lambda traces, n=step: [5] * n in [one["y"] for one in traces]
            )
        page.close()
