"""A first study file for some runs, which changes none of their results and shows the other keys."""

from __future__ import annotations

import os
from pathlib import Path

from rollbook.analysis.results import Analysis
from rollbook.analysis.study.settings import Settings
from rollbook.analysis.study.study_file import line
from rollbook.core.text import some_of
from rollbook.query import groups


def first_study(analysis: Analysis, file: Path) -> str:
    study, scores = analysis.study, analysis.all_scores
    paths = [
        path if "://" in path else Path(os.path.relpath(os.path.expanduser(path), file.parent)).as_posix()
        for path in study.paths
    ]
    infos = analysis.runs.infos() if analysis.runs else []
    # A return that has several names is found again only while no metric is named.
    is_named = analysis.runs is not None and (
        study.metric or not any(view.rename for view in analysis.runs.members)
    )
    budget = int(scores.groupby(["algo", "env"])["last_step"].max().min()) if infos else 1_000_000
    given = {
        name: getattr(study, name)
        for name in ("pattern", "step", "rename", "where", "as_scores", "clock", "smooth")
    }
    given |= {
        name: getattr(study, name)
        for name in ("share", "level")
        if getattr(study, name) != getattr(Settings, name)
    }
    by = [key for key in study.by if key not in ("algo", "env")]
    lines = [
        "# A study: every figure, table and number of a paper follows from this file.",
        f"# `rollbook report {file.name}` writes them. A flag overrides a key.".encode(
            "unicode_escape"
        ).decode(),
        "",
        _key("paths", paths, "relative to this file"),
        *(line(name, value) for name, value in given.items() if value),
        *[line("by", list(study.by))] * bool(by),
        _key("metric", analysis.name, "a field, as in eval/{env}/success, makes each task an env", is_named),
        _key("how", study.how, "a run's score: final, last, best or auc"),
        _key("until", study.until or budget, "score every run at this budget", study.until),
        _key("better", study.better or "higher", 'or "lower"', study.better),
        _key("normalize", "minmax", 'or "atari-human", "none", or a file of env, low and high', False),
        _key("envs", analysis.in_env_order(scores["env"]), "these, in this order"),
        _key("seeds", int(analysis.per_env["n"].max()), "how many are planned, for `rollbook status`", False),
        "",
        "# [[sources]]  # a path with options of its own: published logs, or a table of scores",
        '# path = "published/tdmpc2"',
        '# pattern = "{algo}/{env}"',
        '# rename = { reward = "eval/return" }',
        "# step_scale = 1  # 0.25 turns Atari frames into steps",
        "",
        "# These methods, in this order. A label may hold maths, as in '$\\beta$-VAE'.",
    ]
    shown = {groups.SeedRun(info, None, 0).value("algo") for info in infos}
    shown |= set(() if analysis.published is None else analysis.published["algo"])
    for algo in sorted(shown):
        lines += ["[[methods]]", line("label", algo), line("where", {"algo": algo})]
        own = [info for info in infos if groups.SeedRun(info, None, 0).value("algo") == algo]
        if keys := [key for key in groups.pooled_keys(own) if key not in by]:
            lines.append(
                f"# Its runs differ in {some_of(list(map(repr, keys)))}: choose with `where`, or with `tune`."
            )
        lines += (
            [line("color", analysis.styles[algo].colour)]
            if algo in analysis.styles and len(shown) <= 6
            else []
        )
        lines += ["# highlight = true", ""]
    figure = [
        "[[figures]]",
        _key("name", "main", "report/figures/main.pdf, .png and .csv"),
        line("width", "5.5in"),
    ]
    return "\n".join([*lines, *figure * bool(infos)]) + "\n"


def _key(name: str, value: object, comment: str, is_set: object = True) -> str:
    return f"{'' if is_set else '# '}{line(name, value)}  # {comment}"
