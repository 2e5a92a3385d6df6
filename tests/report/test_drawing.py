"""A report's figures on several cores, its progress, and the labels of a random search."""

import io
import sys
import time

import matplotlib
import numpy as np

import rollbook
from rollbook import Study
from rollbook.analysis.results import analysis_of
from rollbook.cli.output import progress_bar
from rollbook.query import cores
from rollbook.report import write_report
from rollbook.report.figures.chart_files import save_charts
from rollbook.report.sections import sections
from rollbook.report.sweep_sections import sweep_sections
from tests.report.layout import assert_nothing_overlaps_or_is_cut_off


def test_a_helper_draws_the_same_files_under_the_users_settings(store, tmp_path, monkeypatch):
    def in_a_helper(task, jobs, _):
        helpers = cores._Helpers()
        helpers.count = 1
        return helpers.submit(task(jobs)).result()

    analysis = Study(store, reps=50, figures=[{"name": "own"}]).analyze()
    charts = [part.chart for part in sections(analysis) if part.chart][::2]
    with matplotlib.rc_context({"axes.facecolor": "yellow"}):
        list(save_charts(charts, tmp_path / "here"))
        monkeypatch.setattr("rollbook.report.figures.chart_files.on_all_cores", in_a_helper)
        try:
            save_charts(charts, tmp_path / "there")
        finally:
            cores.stop()
    here, there = (
        {one.name: one.read_bytes() for one in (tmp_path / name).iterdir()} for name in ("here", "there")
    )
    assert len(here) == 9 and here == there


def test_a_report_tells_how_far_it_has_drawn(store, tmp_path, monkeypatch):
    monkeypatch.setattr("rollbook.report.figures.chart_files._save", lambda *_: [])
    told = []
    write_report(rollbook.load(store, progress=lambda *one: told.append(one)), tmp_path, reps=20)
    assert [one[1:] for one in told if one[0] == "Drawing figures"] == [(done, 5) for done in range(1, 6)]


def test_progress_shows_only_after_a_second(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with progress_bar("Finding runs") as report:
        report("Reading", 1, 2)
    assert "Reading" not in terminal.getvalue()
    with progress_bar("Finding runs"):
        time.sleep(1.3)
    assert "Finding runs" in terminal.getvalue()


def test_the_labels_of_a_random_search_keep_apart(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(24):
        config = {f"entropy_coefficient_schedule_{key}": 10 ** rng.uniform(-6, -1) for key in "abcdefghijkl"}
        with rollbook.start(tmp_path, algo="a", env="e", seed=0, config=config) as run:
            run.log_many({"eval/return": rng.random(2)}, [1, 2])
    charts = [part.chart for part in sweep_sections(analysis_of(Study(tmp_path, reps=20))) if part.chart]
    assert len(charts) == 4
    for chart in charts:
        figure = chart.draw()
        for text in figure.axes[0].texts:  # These belong on the panel.
            text.set_visible(False)
        assert_nothing_overlaps_or_is_cut_off(figure)
