import csv
import html
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from markdown_it import MarkdownIt

import rollbook
from rollbook.analysis.efficiency import on_common_steps
from rollbook.analysis.rounding import Interval
from rollbook.report import write_report
from tests.report.stores import AWKWARD, STEPS, score_table
from tests.support import cli, needs

FIGURES = ("aggregates", "curves", "improvement", "profiles", "sample_efficiency")


@pytest.fixture(scope="module")
def folder(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    done = cli("report", store, "-o", folder, "--reps", 300)
    assert done[:2] == (0, f"Wrote {folder / 'index.html'}\n")
    choice, warning = done.err.splitlines()
    assert choice == "Using the evaluation return, eval/return." and "collapsed" in warning
    return folder


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    envs = ["-env_1", "*100%", "迷路", *(f"ALE/ChopperCommand-v{index}" for index in range(23))]
    write_report(score_table([*AWKWARD, *"ABCDE"], envs), folder, reps=20, title="<b>$5</b>")
    return folder


def test_every_figure_and_table_comes_in_every_form(folder):
    names = {file.relative_to(folder).as_posix() for file in folder.rglob("*.*")}
    expected = {f"figures/{name}.{kind}" for name in FIGURES for kind in ("pdf", "png", "csv")}
    expected |= {
        f"tables/{name}.{kind}"
        for name in ("aggregates", "comparisons", "per_env", "seed_scores", "definitions")
        for kind in ("tex", "md")
    }
    expected |= {"numbers.tex"}
    assert names == expected | {"index.html", "methods.md", "methods.tex", "scores.csv", ".rollbook-ignore"}


def test_the_numbers_are_those_worked_out_by_hand(folder):
    means = pd.read_csv(folder / "figures/aggregates.csv").query("statistic == 'mean'")
    assert dict(zip(means.algo, means.value, strict=True)) == pytest.approx({"ppo": 0.9, "a2c": 0.15})
    assert pd.read_csv(folder / "figures/improvement.csv").iloc[0, :3].tolist() == ["ppo", "a2c", 1]
    low, high = scipy.stats.ttest_1samp([80, 90, 100, 90], 0).confidence_interval()
    assert f"| Cart | **90.0** [{low:.1f}, {high:.1f}] | 10.0 [" in (folder / "tables/per_env.md").read_text()
    along = pd.read_csv(folder / "figures/sample_efficiency.csv").query("algo == 'ppo'")
    share = STEPS[:, None] / 1000
    pooled = np.c_[share * [0.8, 0.9, 1, 0.9], (share * [6, 8, 10, 8] + 10) / 20]
    assert list(along.step) == list(STEPS)
    assert list(along.value) == pytest.approx(scipy.stats.trim_mean(pooled, 0.25, axis=1))


def test_each_definition_is_on_the_report_s_one_scale(folder):
    # Every ramp's area is 0.55 of its final value. ppo's are then 0.44 to 0.55 on Cart, and 0.665 to 0.775
    # on Lake, whose middle four are 0.495, 0.55, 0.665 and 0.72.
    assert "| ppo | 0.900 | 0.900 | 0.900 | 0.608 |" in (folder / "tables/definitions.md").read_text()


def test_the_methods_say_what_was_done(folder):
    methods = (folder / "methods.md").read_text()
    for fact in ("eval/return", "last 10% of steps", "min–max", "4 seeds", "95% calibrated", "300 resamples"):
        assert fact in methods
    page = (folder / "index.html").read_text()
    assert "Using the evaluation return" in page and "ppo is better than a2c" in page


def test_the_page_works_alone_and_shows_names_as_text(awkward, tmp_path):
    needs(chromium := shutil.which("chromium"), "Chromium is not installed")
    from playwright.sync_api import sync_playwright

    alone = shutil.copy(awkward / "index.html", tmp_path)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        page, requests = browser.new_page(viewport={"width": 1200, "height": 800}, offline=True), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(f"file://{alone}")
        assert page.title() == "<b>$5</b>"
        assert page.locator("script, b").count() == 0
        assert set(AWKWARD) <= {text.strip() for text in page.locator("tbody th").all_inner_texts()}
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
        assert page.evaluate(
            "[...document.querySelectorAll('html, .scroll')].every(e => e.scrollWidth <= e.clientWidth)"
        )
        assert page.evaluate(
            "[...document.querySelectorAll('header a')].every(a => document.querySelector(a.hash))"
        )
    assert [url for url in requests if not url.startswith("data:")] == [f"file://{alone}"]


def pdf_text(path):
    needs(shutil.which("pdftotext"), "pdftotext is not installed")
    return subprocess.run(
        ["pdftotext", "-layout", path, "-"], capture_output=True, text=True, check=True
    ).stdout


def test_the_latex_compiles_fits_the_page_and_shows_names_as_text(awkward, folder, tmp_path):
    needs(shutil.which("pdflatex"), "pdflatex is not installed")
    files = [*awkward.rglob("*.tex"), *folder.rglob("*.tex")]
    body = "".join(f"{file.read_text()}\\clearpage\n" for file in files)
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall("Overfull.*|Float too large.*", done.stdout)
    text = pdf_text(tmp_path / "paper.pdf")
    for name in ("50%", "$x$ &", "#1", "<script>", "=1+1", r"[v2] \input{x}", "*100%", "(U+8FF7)"):
        assert name in text


def test_names_stay_text_in_figures_markdown_and_csv(awkward):
    rendered = MarkdownIt("commonmark").enable("table").render((awkward / "tables/aggregates.md").read_text())
    assert "<script>" not in rendered
    assert set(AWKWARD) <= set(map(html.unescape, re.findall(r"<td[^>]*>(.*)</td>", rendered)))
    for file in awkward.rglob("*.csv"):
        with file.open(encoding="utf-8") as lines:
            cells = {cell for row in csv.reader(lines) for cell in row}
        assert "'=1+1" in cells and not {"=1+1", "-env_1"} & cells
    for figure in ("aggregates", "profiles"):
        text = pdf_text(awkward / f"figures/{figure}.pdf")
        assert "a_b 50% $x$ & #1" in text and "_hidden" in text


def test_published_atari_scores_are_human_normalised(samples, tmp_path):
    done = cli(
        "report", samples / "public/scores/atari100k", "-o", tmp_path, "--reps", 20, "-w", "algo=SPR,SimPLe"
    )
    assert done.status == 0 and not done.err
    iqm = pd.read_csv(tmp_path / "figures/aggregates.csv").query("statistic == 'iqm'")
    assert list(iqm.value.round(4)) == [0.3366, 0.1296]
    assert "5 to 100 seeds" in (tmp_path / "methods.md").read_text()


def test_a_new_report_replaces_only_the_old_ones_files(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "figures/mine.pdf").write_text("mine")
    with pytest.raises(KeyError, match="td3"):
        write_report({"a": [1, 2, 3]}, tmp_path, baseline="td3")
    assert (tmp_path / "index.html").read_bytes() == (folder / "index.html").read_bytes()
    report = write_report({"a": [1, 2, 3]}, tmp_path, reps=20)
    assert "1 algorithm on 1 environment" in report.methods
    assert sorted(file.stem for file in tmp_path.glob("figures/*.pdf")) == ["aggregates", "mine", "profiles"]


def test_someone_elses_page_is_not_replaced(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(FileExistsError, match=r"index\.html is not from a report"):
        write_report({"a": [1, 2, 3]}, tmp_path, reps=20)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_report_inside_the_store_is_not_read_as_runs(store, folder, tmp_path):
    shutil.copytree(store, tmp_path, dirs_exist_ok=True)
    shutil.copytree(folder, tmp_path / "report")
    assert len(rollbook.load(tmp_path)) == 4


def binned(*seeds):
    """Each is (env, steps), and its value is its step."""
    rows = [
        ("a", env, f"run{seed}", None, step, step)
        for seed, (env, steps) in enumerate(seeds)
        for step in steps
    ]
    return pd.DataFrame(rows, columns=["algo", "env", "run", "seed", "step", "value"])


def test_no_seed_is_extended_onto_the_common_steps():
    points = on_common_steps(
        binned(("x", [10, 50, 100]), ("x", [10, 50, 100]), ("x", [10, 30]), ("y", [20, 90]))
    )
    assert points.groupby("step").size().to_dict() == {20: 4, 30: 4, 50: 3, 90: 3}
    assert list(points.score) == pytest.approx(list(points.step))


def test_envs_with_different_budgets_meet_on_the_share_of_training():
    points = on_common_steps(binned(("x", [50, 100]), ("y", [500, 1000])))
    assert points[["progress", "score"]].to_numpy().tolist() == [[0.5, 50], [1, 100], [0.5, 500], [1, 1000]]


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.33661, 0.3261, 0.3479), "0.337 [0.326, 0.348]"),
        ((12345.6, 12000.2, 13000), "12346 [12000, 13000]"),
        ((499.96, 499.91, 500.02), "499.96 [499.91, 500.02]"),
        ((-0.0001, -1, 1), "0.00 [-1.00, 1.00]"),
        ((3e-9, 1e-9, 5e-9), "3e-09 [1e-09, 5e-09]"),
        ((0, 0, 0), "0 [0, 0]"),
        ((2.5,), "2.50"),
    ],
)
def test_rounding(numbers, text):
    assert str(Interval(*numbers)) == text
