"""Several metrics, pins, score columns, faults and tables, in Chromium."""

import numpy as np
import pytest
from playwright.sync_api import expect

import rollbook
from tests.board.helpers import HOSTILE, serving
from tests.board.pages import download, drawn, named, open_tab, panel_of


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    root, steps = tmp_path_factory.mktemp("exploring"), np.arange(1, 5)
    for seed, slope in enumerate([2, 30, 4]):
        with rollbook.start(root, name=f"run{seed}", algo="a", env="e", seed=seed) as run:
            run.log_many(
                {"reward": slope * steps, "kl": steps / 10, "loss": [1, 1, np.nan if seed == 1 else 1, 1]},
                steps,
            )
            for step in (1, 2, 3) * (seed == 0):
                rows = [
                    {"prompt": f"What is {n} + 1?", "answer": HOSTILE, "reward": n * step} for n in range(60)
                ]
                run.attach("completions", rows, step)
    with pytest.raises(MemoryError), rollbook.start(root, name="failed", algo="a", env="other"):
        raise MemoryError("no room for the batch")
    with serving(root) as url:
        yield url


def test_a_panel_takes_more_metrics_another_x_and_a_pin_and_becomes_a_figure(show, tmp_path):
    page = show(q="reward")
    drawn(panel := page.locator(".panel[data-metric=reward]"))
    panel.get_by_label("Metrics and x axis").click()
    panel.get_by_label("Add a metric").select_option("loss")
    first, second = drawn(panel, until=named("a: reward", "a: loss"))
    assert first["line"]["dash"] != second["line"]["dash"] and second["y"] == [1] * 4
    panel.get_by_label("Metric as x").select_option("kl")
    first, _ = drawn(panel, until=lambda traces: traces[0]["x"][0] < 1)
    assert (first["x"], first["y"]) == (pytest.approx([0.1, 0.2, 0.3, 0.4]), [12, 24, 36, 48])
    page.keyboard.press("Escape")
    assert "kl" in download(panel, "Means").read_text().split()[0]

    panel.get_by_label("Pin to the top").click()
    page.get_by_role("searchbox").fill("kl")
    expect(page.locator(".panel h3 span:first-child")).to_have_text(["kl", "reward"])
    drawn(panel_of(page, "reward"), until=named("a: reward", "a: loss"))
    with page.expect_download() as waiting:
        page.get_by_role("link", name="Save as a study file").click()
    waiting.value.save_as(tmp_path / "study.toml")
    (figure,) = rollbook.Study.load(tmp_path / "study.toml").figures
    assert (figure.metrics, figure.x, figure.envs) == (("reward", "loss"), "kl", ("e",))
    assert figure.clock == "env_step"


def test_a_typed_expression_gets_a_panel_and_can_be_compared(show):
    page = show(q="reward * 2 + kl")
    page.get_by_role("button", name="Draw it as an expression").click()
    (mean,) = drawn(page.locator(".panel[data-env=e]"))
    assert mean["y"] == pytest.approx([24.1, 48.2, 72.3, 96.4])
    open_tab(page, "Compare")
    page.get_by_label("Metric", exact=True).select_option("reward * 2 + kl")
    expect(page.locator("td.score b")).to_have_text("96")


def test_a_direction_is_shown_and_stays_with_its_metric(show):
    page = show(tab="compare", score="loss")
    expect(better := page.get_by_label("Better is")).to_have_value("lower")
    page.get_by_label("Metric", exact=True).select_option("kl")
    expect(page.locator("main")).to_contain_text("Higher kl is better")
    better.select_option("lower")
    expect(page.locator("main")).to_contain_text("Lower kl is better")
    page.get_by_label("Metric", exact=True).select_option("reward")
    expect(page.locator("main")).to_contain_text("Higher reward is better")


def test_a_metric_is_a_column_that_sorts(show):
    page = show(tab="runs", how="auc")  # That is Compare's own.
    page.get_by_label("Add a metric as a column").select_option("reward")
    page.locator("thead").get_by_role("button", name="reward").click()
    expect(page.locator("tbody a")).to_have_text(["run0", "run2", "run1", "failed"])
    page.locator("thead").get_by_role("button", name="reward").click()
    expect(page.locator("tbody a")).to_have_text(["run1", "run2", "run0", "failed"])
    expect(page.locator("tbody tr").first).to_contain_text("120")


def test_faults_are_listed_and_lead_to_the_run_and_its_curve(show):
    expect(show(tab="runs", find="no room").locator("tbody a")).to_have_text(["failed"])
    page = show(tab="runs")
    expect(page.locator(".fault .badge")).to_have_text(["failed", "NaN"])
    page.locator(".fault").get_by_role("link", name="failed").click()
    expect(page.locator("pre.error")).to_contain_text("MemoryError: no room for the batch")
    open_tab(page, "Runs")
    page.locator(".fault").get_by_role("link", name="Show").click()
    assert drawn(panel_of(page, "loss"), "nan")[0]["x"] == [3]


def test_a_table_is_paged_sorted_searched_and_followed(show):
    page = show(tab="media")
    rewards = page.locator(".rows tbody td:last-child")
    expect(rewards).to_have_text([str(3 * n) for n in range(25)])
    expect(page.locator(".rows .text").nth(1)).to_have_text(HOSTILE)
    page.get_by_role("button", name="Previous").click()
    expect(rewards).to_have_text([str(3 * n) for n in range(50, 60)])
    page.get_by_label("Step of completions").press("Home")
    for _ in range(2):
        page.locator(".rows").get_by_role("button", name="reward", exact=True).click()
        expect(page.locator(".rows th").last).not_to_have_attribute("aria-sort", "none")
    page.get_by_label("Search completions").fill("IS 5")
    expect(rewards).to_have_text([str(n) for n in (*range(59, 49, -1), 5)])
    page.locator(".rows td", has_text="is 57 +").get_by_role("button", name="Follow").click()
    expect(rewards).to_have_text(["57", "114", "171"])
    page.go_back()
    expect(rewards).to_have_count(11)
    assert page.evaluate("window.hacked") is None


def test_the_band_is_named_by_the_studys_level(tmp_path, visit):
    with rollbook.start(tmp_path / "runs", algo="a", env="e", seed=0) as run:
        run.log({"reward": 1}, 1)
    (file := tmp_path / "study.toml").write_text('paths = ["runs"]\nlevel = 0.9')
    with serving(file) as url:
        page = visit(url)
        expect(page.get_by_label("Band").locator("option").first).to_have_text("90% interval")
        page.goto("about:blank")
