"""Writes a report's folder: the page, and each figure and table in the forms that a paper needs."""

from __future__ import annotations

import base64
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jinja2
import pandas as pd

from rollbook import stats
from rollbook.query import Runs, load
from rollbook.query.discovery import Paths
from rollbook.report import escaping
from rollbook.report.analysis import Analysis, Settings
from rollbook.report.canvas import save
from rollbook.report.checks import run_checks
from rollbook.report.curves import with_env
from rollbook.report.inputs import Normalization, Results, collected_warnings, load_results
from rollbook.report.latex_tables import latex_table
from rollbook.report.methods import headline, methods_paragraph
from rollbook.report.sections import Chart, Section, sections
from rollbook.stats.resampling import Method
from rollbook.store.remote import require_local
from rollbook.text import spreadsheet_safe

# Keeps `load` from taking the report's CSV files for runs. It lists the files that the report wrote.
MARKER = ".rollbook-ignore"
_PIXELS_PER_INCH = 125


@dataclass(frozen=True)
class Report:
    page: Path
    methods: str
    findings: list[str]  # of the checks; empty if they all pass
    metric_choice: str  # a sentence, if no metric was named


class _Image(NamedTuple):
    png: str  # base64
    width: int


def write_report(
    runs_or_scores: Results | Paths,
    directory: str | os.PathLike[str],
    *,
    metric: str | None = None,
    how: str = "final",
    share: float = 0.1,
    by: str | Iterable[str] = ("algo", "env"),
    normalize: Normalization = None,
    baseline: str | None = None,
    bins: int = 100,
    reps: int = 10_000,
    level: float = 0.95,
    interval: str = "calibrated",
    seed: int = 0,
    task_bootstrap: bool = False,
    title: str = "Results",
    notes: Iterable[str] = (),
) -> Report:
    """Write `directory/index.html`, `figures/` and `tables/`, from `Runs`, scores, or the paths of either.

    `metric`, `how`, `share` and `by` are those of `Runs.scores`. `normalize` is a reference of
    `stats.normalize` or a table's path; by default it is human scores for Atari, and otherwise min–max
    over several envs. Warnings go into the page's checks and the result's `findings`, as do `notes`.
    An earlier report in the folder is replaced once the new one is whole.
    """
    require_local(directory)
    folder = Path(directory).expanduser()
    earlier = _earlier_files(folder)
    method = Method(reps, level, interval, seed, task_bootstrap)
    settings = Settings(metric, how, share, with_env(by), normalize, baseline, bins, method)
    with collected_warnings() as remarks:
        analysis = Analysis(_opened(runs_or_scores), settings)
        parts = sections(analysis)
        checks = run_checks(analysis, [*notes, *remarks])
        methods = methods_paragraph(analysis)

    with tempfile.TemporaryDirectory(prefix="rollbook-report-") as scratch:
        draft = Path(scratch)
        images = {part.chart.name: _save_chart(part.chart, draft / "figures") for part in parts if part.chart}
        _save_texts(parts, methods, draft)
        _save_csv(_all_scores(analysis), draft / "scores.csv")
        page = _template().render(
            title=title,
            headline=headline(analysis),
            analysis=analysis,
            sections=parts,
            images=images,
            checks=checks,
            methods=methods,
        )
        (draft / "index.html").write_text(page, encoding="utf-8")
        _publish(draft, folder, earlier)
    findings = [finding for check in checks for finding in check.findings]
    return Report(folder / "index.html", methods, findings, analysis.scored.choice)


def _opened(source: Results | Paths) -> Results:
    if isinstance(source, Runs | pd.DataFrame | Mapping):
        return source
    paths = source if isinstance(source, str | os.PathLike) else list(source)
    return load_results(paths, lambda: load(paths))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rollbook.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: escaping.visible(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html")


def _save_chart(chart: Chart, folder: Path) -> _Image:
    figure = chart.draw()
    save(figure, folder / f"{chart.name}.png")
    figure.set_layout_engine("none")  # It is laid out now, and doing so again takes as long as drawing.
    save(figure, folder / f"{chart.name}.pdf")
    _save_csv(chart.data, folder / f"{chart.name}.csv")
    png = base64.b64encode((folder / f"{chart.name}.png").read_bytes()).decode()
    return _Image(png, round(figure.get_figwidth() * _PIXELS_PER_INCH))


def _save_texts(parts: list[Section], methods: str, folder: Path) -> None:
    texts = {"methods.md": escaping.markdown(methods) + "\n", "methods.tex": escaping.latex(methods) + "\n"}
    for table in (table for part in parts for table in part.tables):
        texts |= {
            f"tables/{table.name}.md": table.to_markdown(),
            f"tables/{table.name}.tex": latex_table(table),
        }
    (folder / "tables").mkdir()
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")


def _save_csv(frame: pd.DataFrame, path: Path) -> None:
    def safe(cell: object) -> object:
        return spreadsheet_safe(cell) if isinstance(cell, str) else cell

    labels = {name: frame[name].map(safe) for name in frame.select_dtypes(exclude="number")}
    frame.assign(**labels).rename(columns=safe).to_csv(path, index=False, errors="backslashreplace")


def _all_scores(analysis: Analysis) -> pd.DataFrame:
    scores = analysis.scored.frame
    scores = scores[[name for name in ("algo", "env", "seed", "score", "run", "last_step") if name in scores]]
    if not analysis.scale.adjective or analysis.scale.kind == "given":
        return scores
    shared = scores["env"].isin(analysis.shared)
    return scores.assign(normalized=stats.normalize(scores[shared], analysis.scale.reference)["score"])


def _earlier_files(folder: Path) -> set[str]:
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file, and a report needs a folder.")
    marker = folder / MARKER
    return set(marker.read_text(encoding="utf-8").splitlines()) if marker.exists() else set()


def _publish(draft: Path, folder: Path, earlier: set[str]) -> None:
    names = {file.relative_to(draft).as_posix() for file in draft.rglob("*") if file.is_file()}
    if foreign := [name for name in sorted(names - earlier) if (folder / name).exists()]:
        raise FileExistsError(
            f"{folder / foreign[0]} is not from a report and would be replaced. Choose another folder."
        )
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).write_text("\n".join(sorted(names | earlier)) + "\n", encoding="utf-8")
    for name in names:
        shutil.copyfile(draft / name, folder / name)
    # A figure left from another analysis could end up in the paper.
    for file in [*folder.glob("figures/*"), *folder.glob("tables/*")]:
        if file.relative_to(folder).as_posix() in earlier - names:
            file.unlink()
