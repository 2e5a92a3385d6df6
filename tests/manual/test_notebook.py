"""The tutorial as a notebook, and the tables that results show as there."""

import re
from html import unescape

import nbformat
import pytest
from nbclient import NotebookClient

import rollbook
from tests.manual import notebook, pages


def cells(html):
    rows = re.findall(r"<tr>(.*?)</tr>", html)
    return [[unescape(cell) for cell in re.findall(r"<t[dh] .*?>(.*?)</t[dh]>", row)] for row in rows]


def test_the_notebook_is_made_from_the_page():
    assert notebook.NOTEBOOK.read_text() == notebook.notebook_text(), "run `make docs-outputs`"


def test_the_notebook_runs(tmp_path):
    book = nbformat.read(notebook.NOTEBOOK, as_version=4)
    NotebookClient(book, timeout=300).execute(cwd=str(tmp_path), env=pages.environment())

    outputs = [output for cell in book.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert re.search(r"^SARSA is better.*", notebook.PAGE.read_text(), re.M)[0] in printed
    shown = [output["data"] for output in outputs if "data" in output]
    assert sum("image/png" in data for data in shown) == 1
    runs, study, analysis = (cells(data["text/html"]) for data in shown if "text/html" in data)
    assert ["SARSA", "CliffWalking-v1", "0, 1, 2, 3, 4", "5 finished", "10,000"] in runs
    assert ["metric", "train/return"] in study
    assert ["SARSA", "Q-learning"] in [row[:2] for row in analysis]


def test_results_are_tables_in_which_names_stay_text(tmp_path):
    name = "<img src=x onerror=alert(1)> $a$ & b"
    for algo, score in {name: 10, "plain": 0}.items():
        with rollbook.start(tmp_path, algo=algo, env="<i>", seeds=range(3)) as run:
            run.log_many({"eval/return": [[score], [score + 1], [score + 2]]}, [100])
    with rollbook.start(tmp_path / "unlabelled") as run:
        run.log({"loss": 1}, 7)
    study = rollbook.Study(paths=tmp_path, methods=[{"label": name}, {"label": "plain"}], reps=200)
    runs, analysis = rollbook.load(tmp_path), study.analyze()
    shown = [
        one._repr_html_()
        for one in (runs, study, analysis, analysis.comparisons[0], analysis.comparison.compare())
    ]

    assert not any("<img" in html or "<i>" in html for html in shown)
    assert cells(shown[0])[1:] == [
        [name, "<i>", "0, 1, 2", "1 finished", "100"],
        ["plain", "<i>", "0, 1, 2", "1 finished", "100"],
        ["unknown", "unknown", "", "1 finished", "7"],
    ]
    assert ["methods", f"label = {name}"] in cells(shown[1])
    # The t interval of 10, 11 and 12 is 11 ± 4.303 / √3.
    assert re.fullmatch(r"11\.00? \[8\.52?, 13\.(5|48)\]", cells(shown[2])[1][2])
    assert cells(shown[3])[1][:3] == [name, "plain", "10"]
    assert cells(shown[3])[1][-1] == name
    assert len(cells(shown[4])) == 2
    assert cells(runs.where(algo="nothing")._repr_html_()) == [["algo", "env", "seeds", "runs", "last step"]]


def test_a_finding_is_a_warning_also_in_code_that_belongs_to_no_module():
    with pytest.warns(rollbook.RollbookWarning, match="Left out"):
        exec("from rollbook.core.findings import *; warn([finding('copy', 'Left out.')])", {})
