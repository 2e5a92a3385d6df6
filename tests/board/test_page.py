"""The page in Chromium, against runs that the tests write."""

import numpy as np
import pytest
from playwright.sync_api import expect

import rollbook
from tests.board.helpers import HOSTILE, launched, record
from tests.board.pages import axis, drawn, named, open_tab, panel_of
from tests.support import python


def test_from_the_empty_state_through_new_runs_to_a_restart(visit, tmp_path):
    with launched(tmp_path) as (url, _):
        page = visit(url, expected_error="net::ERR_")
        expect(page.locator("main")).to_contain_text(f'rollbook.start("{tmp_path}"')
        with rollbook.start(tmp_path, algo="a", env="e", seed=0) as run:
            expect(page.locator("main")).to_contain_text("Nothing has been logged yet")
            run.log({"loss": 1}, 1)
            panel = panel_of(page, "loss")
            assert drawn(panel)[0]["y"] == [1]
            run.log({"loss": 2}, 2)
            drawn(panel, until=lambda traces: traces[0]["y"] == [1, 2])
        record(tmp_path, "second", [5], algo="b")
        drawn(panel, until=named("a", "b"))
        page.locator(".legend").get_by_title("a", exact=True).click()
        drawn(panel, until=named("b"))
    expect(page.locator(".pulse")).to_have_text("Disconnected")
    record(tmp_path, "third", [5], algo="c")
    with launched(tmp_path, "--port", url.split(":")[2].strip("/")):
        drawn(panel, until=named("b", "c"))
        expect(page.locator(".pulse")).to_have_text("Live")
        page.close()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    root = tmp_path_factory.mktemp("page")
    values = np.linspace(1, 2, 5000)
    record(root, "plain", values, seed=0, lr=3e-5)
    record(root, "spiked", np.where(np.arange(5000) == 1234, 99, values), seed=1, lr=0.01)
    record(root, "diverged", np.where(np.arange(5000) > 4000, np.nan, values), seed=2, lr=0.002)
    python(
        """
        import os, sys, rollbook
        run = rollbook.start(sys.argv[1], name="killed", algo="a", env="e", seed=3, config={"lr": 1})
        run.log({"loss": 7}, 10)
        run.restore()
        run.log({"loss": 1}, 10)
        os._exit(0)
        """,
        root,
    )
    with launched(root) as (url, _):
        yield url


def test_the_table_sorts_searches_and_selects(visit, url):
    page = visit(url + "#tab=runs")
    names = page.locator("tbody a")
    expect(page.locator("tr.attention a")).to_have_text(["killed", "diverged"])
    expect(page.locator("tr.attention .badge")).to_have_text(["crashed", "finished", "NaN"])
    page.get_by_role("button", name="lr", exact=True).last.click()
    expect(names).to_have_text(["plain", "diverged", "spiked", "killed"])
    page.get_by_label("Show all these runs").uncheck()
    page.get_by_role("searchbox").fill("LR=0.01")
    expect(names).to_have_text(["spiked"])
    page.get_by_label("Show spiked").check()
    open_tab(page, "Curves")
    page.reload()
    drawn(panel_of(page, "loss"), "seed", named("spiked, seed 1"))


def test_quick_changes_are_in_the_url_at_once_and_a_flood_ends_there(visit, url):
    page = visit(url + "#tab=runs")
    type_in = """(box, texts) => texts.map((text) => {
        box.value = text;
        box.dispatchEvent(new Event("input", {bubbles: true}));
        return location.hash;
    })"""
    box = page.get_by_role("searchbox")
    assert box.evaluate(type_in, ["a", "b"]) == ["#tab=runs&find=a", "#tab=runs&find=b"]
    assert len(set(box.evaluate(type_in, [str(number) for number in range(120)]))) < 100
    expect(page).to_have_url(url + "#tab=runs&find=119")


def test_spikes_nan_and_superseded_stretches_are_drawn(visit, url):
    page = visit(url + '#x=sideways&zoom=[1]&where=null&smooth=7&by=["algo"]')
    panel = panel_of(page, "loss")
    assert [(trace["x"], trace["y"]) for trace in drawn(panel, "spike")] == [([1234], [99])]
    assert axis(panel, "yaxis")["range"][1] > 99
    assert min(drawn(panel, "nan")[0]["x"]) == pytest.approx(4000, abs=60)
    page.get_by_label("Superseded stretches").check()
    assert drawn(panel, "superseded")[0]["y"] == [7]
    panel.locator(".plot").hover()
    expect(page.get_by_role("tooltip")).to_contain_text("3 seeds")


def test_hostile_names_stay_text_everywhere(visit, tmp_path):
    config = {HOSTILE: HOSTILE, "constructor": "x"}
    for seed in range(2):
        name = f"<img src=x onerror=window.hacked=1>{seed}"
        own = config | {"toString": seed, "__proto__": seed}
        with rollbook.start(
            tmp_path / "runs", name=name, algo=HOSTILE, env=HOSTILE, seed=seed, config=own
        ) as run:
            run.log({HOSTILE: seed + 1}, 1, clock=HOSTILE)
            run.checkpoint(1, **{HOSTILE: HOSTILE})
            run.attach(HOSTILE, HOSTILE, 1)
            run.attach(HOSTILE, [1, 2], 1)
            run.attach(HOSTILE, np.eye(3), 1)

    def check():
        expect(page.locator("main")).to_contain_text(HOSTILE)
        assert page.locator("img[src=x], body script, a[href*=':9'], b:text-is('&')").count() == 0
        assert page.evaluate("window.hacked") is None

    with launched(tmp_path / "runs") as (url, _):
        page = visit(url)
        panel = page.locator(".panel")
        drawn(panel)
        for key in (HOSTILE, "__proto__"):
            page.get_by_label("Group by", exact=True).select_option(key)
            page.get_by_label("Filter by", exact=True).select_option(key)
        page.get_by_role("group", name="__proto__").get_by_role("button", name="1", exact=True).click()
        page.reload()
        assert drawn(panel)[0]["y"] == [2]
        panel.locator(".plot").hover()
        expect(page.get_by_role("tooltip")).to_contain_text(HOSTILE)
        check()
        panel.get_by_label("Download").click()
        with page.expect_download() as waiting:
            panel.get_by_role("button", name="SVG").click()
        labels = page.evaluate(
            """svg => [...new DOMParser().parseFromString(svg, "image/svg+xml")
                .querySelectorAll(".gtitle, .ytitle")]
                .map((label) => [label.textContent, label.children.length])""",
            waiting.value.path().read_text(),
        )
        assert labels == [[HOSTILE, 0]] * 2
        for tab, ready in (
            ("Episodes", ".heatmaplayer image"),
            ("Compare", ".estimate"),
            ("Media", "pre"),
            ("Runs", "tbody a"),
        ):
            open_tab(page, tab)
            expect(page.locator(f"main {ready}").first).to_be_attached()
            check()
        page.locator("tbody a").click()
        expect(page.locator("main")).to_contain_text(f"{HOSTILE}={HOSTILE}")
        check()
        page.close()


def test_each_envs_distributions_are_equally_wide(visit, tmp_path):
    for env in "ef":
        record(tmp_path, env, [1, 2, 3], env=env)
    with launched(tmp_path) as (url, _):
        page = visit(url + "#tab=episodes")
        expect(panels := page.locator(".panel")).to_have_count(2)
        assert panels.first.bounding_box()["width"] == panels.last.bounding_box()["width"]
        page.close()
