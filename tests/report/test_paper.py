"""The example paper, and the tables, macros and words of a study's report."""

import os
import re
import runpy
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import rollbook
from rollbook import Study
from rollbook.analysis import fault_check, leaders
from rollbook.report import write_report
from rollbook.report.check_list import under_headings
from rollbook.report.macros import macro_names
from rollbook.report.sections import sections
from rollbook.report.tables.table import Best
from rollbook.report.text.methods import headline
from tests.accessibility import violations
from tests.support import PROJECT, needs, python


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    for name in ("study.toml", "paper.tex", "published.csv"):
        shutil.copy(PROJECT / "examples/paper" / name, folder)
    runpy.run_path(str(PROJECT / "examples/paper/make_runs.py"))["main"](folder)
    write_report(folder / "study.toml", folder / "report", reps=100)
    return folder


def test_the_paper_compiles_with_the_numbers_of_its_runs(paper):
    needs(shutil.which("pdflatex") and shutil.which("pdftotext"), "pdflatex or pdftotext is not installed")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=paper, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall("Overfull.*|Float too large.*", done.stdout)
    text = " ".join(subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=paper, text=True).split())
    costs = rollbook.load(paper / "runs").where(beta=0.5, env="cheetah-run").scalars("eval/cost")
    assert f"Cheetah Run is {costs.query('step > 900_000')['value'].mean():.1f}," in text
    assert "It is better than SAC" in text and "cut at step 1,000,000" in text and "weight 0.6" in text


def test_macros_hold_each_pair_both_ways(paper):
    found = dict(re.findall(r"\\newcommand\{\\rb(\w+)\}\{(.*)\}", (paper / "report/numbers.tex").read_text()))
    assert found["SACVsOursLow"] == rf"\ensuremath{{-{found['OursVsSACHigh']}}}"
    assert found["SACVsOursVerdict"] == "is worse than" and found["PriorWorkOnCheetahRun"] == "618"
    scores = pd.read_csv(paper / "report/scores.csv").query("algo == 'Ours'")["normalized"]
    assert found["OursIqm"] == f"{scipy.stats.trim_mean(scores, 0.25):.3f}"


def test_another_process_writes_the_same_bytes_elsewhere(paper, tmp_path):
    shutil.copytree(paper, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("report"))
    code = "from rollbook.report import write_report; write_report('study.toml', 'report', reps=100)"
    python(code, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"})
    first, second = (
        {file.relative_to(root): file.read_bytes() for file in (root / "report").rglob("*.*")}
        for root in (paper, tmp_path)
    )
    assert first.keys() == second.keys() and [name for name in first if first[name] != second[name]] == []


def test_the_page_can_be_read_on_a_phone(paper):
    needs(chromium := shutil.which("chromium"), "Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 390, "height": 800}, offline=True)
        page.goto((paper / "report/index.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        # The images have 200 dots to the inch, and 8 pt text.
        sizes = page.evaluate("[...document.images].map(i => 8 / 72 * 200 * i.width / i.naturalWidth)")
        assert len(sizes) == 8 and min(sizes) > 8.3
        assert not violations(page)
        verdict = page.get_by_role("columnheader", name="Better").bounding_box()
        assert verdict["x"] + verdict["width"] <= 390
        assert set(page.locator(".whole").evaluate_all("all => all.map(e => e.getClientRects().length)")) <= {
            1
        }
        links = page.locator(".files a").evaluate_all("all => all.map(e => e.getAttribute('href'))")
        written = (paper / "report/.rollbook-ignore").read_text().split()
        assert {*links, "index.html"} == set(written)
        moved = page.locator(".scroll:has(table)").evaluate_all(
            "boxes => boxes.map(box => (box.scrollLeft = 999, box.scrollLeft))"
        )
        lefts = page.locator("tbody th").evaluate_all("cells => cells.map(e => e.getBoundingClientRect().x)")
        assert max(moved) > 0 and min(lefts) >= 0
        assert page.get_by_role("rowheader", name="Ours, β = 0").count()
        page.set_viewport_size({"width": 1280, "height": 800})
        assert not violations(page)


def test_macro_names_are_letters_and_distinct_whatever_the_labels():
    labels = [
        "ppo",
        "PPO",
        "Ppo",
        "p-po",
        "P_Po",
        "TD3",
        "TDThree",
        "PPO+",
        "é",
        "深度",
        "深",
        "",
        "$β$",
        "?",
    ]
    names = macro_names([(label, "iqm") for label in labels] + [("ppo iqm",)])
    assert len(set(names.values())) == len(labels) + 1
    assert all(re.fullmatch("[A-Za-z]+", name) for name in names.values())
    assert (names["PPO+", "iqm"], names["$β$", "iqm"]) == ("PPOPlusIqm", "BetaIqm")
    assert "TDThreeIqm" not in names.values()


COSTS = {"cheap": [1, 2, 3, 2, 2.5], "close": [1.5, 2, 3, 2.5, 2], "dear": [20, 21, 22, 23, 21]}


def table_of(scores, envs=("one",)):
    rows = [(algo, env, *pair) for algo, own in scores.items() for env in envs for pair in enumerate(own)]
    return pd.DataFrame(rows, columns=["algo", "env", "seed", "score"])


@pytest.mark.parametrize("envs", [["one"], ["one", "two"]])
@pytest.mark.parametrize(("better", "bold"), [("lower", {"cheap", "close"}), ("higher", {"dear"})])
def test_the_best_and_its_equals_are_bold(envs, better, bold):
    analysis = Study(better=better, reps=200).analyze(table_of(COSTS, envs))
    parts = sections(analysis)
    tables = {table.name: table for part in parts for table in part.tables}
    for table in (tables["aggregates"], tables["per_env"]):
        for column in range(1, len(table.header)):
            assert {row[0] for row in table.rows if isinstance(row[column], Best)} == bold
    if better == "lower":
        assert "is better" in tables["per_env"].caption and tables["comparisons"].header[4] == "Better"
        assert headline(analysis).startswith("cheap has the") and "better than dear" in headline(analysis)
        (profiles,) = [part.chart for part in parts if part.chart and part.chart.name == "profiles"]
        assert ("above" if envs[1:] else "below") in profiles.draw().axes[0].get_ylabel()


def test_bold_on_one_env_follows_welchs_test():
    generator, seen = np.random.default_rng(0), set()
    for _ in range(12):
        scores = {"a": generator.normal(2, 1, 4), "b": generator.normal(0, 2, 7)}
        is_tie = scipy.stats.ttest_ind(*scores.values(), equal_var=False).pvalue >= 0.05
        assert len(leaders.per_env(Study().analyze(table_of(scores)))) == (0 if is_tie else 1)
        seen.add(is_tie)
    assert len(seen) == 2


@pytest.mark.parametrize(
    ("options", "codes"), [({}, ["fault-collapse"]), ({"better": "lower"}, []), ({"until": 50}, [])]
)
def test_a_collapse_is_among_the_checks_where_it_is_a_fault(tmp_path, options, codes):
    steps = np.arange(1, 101)
    with rollbook.start(tmp_path, algo="a", env="e", seed=0) as run:
        run.log_many({"eval/return": np.where(steps < 70, np.minimum(steps, 30), 0.0)}, steps)
    found = list(fault_check.check_faults(rollbook.load(tmp_path), Study(**options)))
    assert [one.code for one in found] == codes
    listed = dict(under_headings(found, has_logs=True))
    assert listed["Faults in training"] == [one.message for one in found]


def test_a_report_looks_for_faults_in_every_run(tmp_path):
    for seed in range(501):
        (folder := tmp_path / f"a/e/seed{seed}").mkdir(parents=True)
        (folder / "progress.csv").write_text(f"step,loss\n1,1\n2,{'nan' if seed == 500 else 1}\n")
    found = list(fault_check.check_faults(rollbook.load(tmp_path), Study()))
    assert [one.code for one in found] == ["fault-nan"]


def test_a_run_of_several_tasks_is_examined_once(tmp_path):
    with rollbook.start(tmp_path, algo="a", seed=0) as run:
        run.log_many({"eval/x/success": [0, 1], "eval/y/success": [0, 1], "loss": [1, np.nan]}, [1, 2])
    found = list(fault_check.check_faults(rollbook.load(tmp_path).split("eval/{env}/success"), Study()))
    assert [one.code for one in found] == ["fault-nan"]
