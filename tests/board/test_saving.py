"""What the board shows is what its study file reports, and that file opens as the same view."""

import itertools
import json
import random

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import rollbook
from rollbook.analysis.figure_curves import figure_curves
from rollbook.analysis.results import analysis_of
from tests.board.helpers import Board, record, serving
from tests.board.pages import axis, drawn, key_of, open_tab, zoom
from tests.support import cli

STEPS = np.arange(1, 11) * 100
RATES = {"ppo": [0.001, 0.01, 0.1, 1.0], "sac": [0.001], "dqn": [0.01]}
OURS = r"SAC ($\lambda$)"
STUDIES = {
    "plain": "",
    "methods": f"""
        algos = ['{OURS}', "ppo", "Paper"]
        baseline = "ppo"
        metrics = [{{ name = "entropy" }}]
        sources = [{{ path = "published.csv", as_scores = true }}]
        methods = [
            {{ label = '{OURS}', where = {{ algo = "sac" }}, color = "#123456" }},
            {{ label = "ppo", tune = ["lr"], color = "#aa0000" }},
            {{ label = "dqn" }},
            {{ label = "Paper" }},
        ]
        figures = [{{ name = "own", metrics = ["entropy"], methods = ['{OURS}'], width = "3in" }}]
    """,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Only sac logs its entropy, dqn has no gamma, and ppo turns NaN at its highest rate."""
    folder, noise = tmp_path_factory.mktemp("saving"), np.random.default_rng(0)
    for (level, algo), env, seed in itertools.product(enumerate(RATES), "ef", range(3)):
        for lr in RATES[algo]:
            config = {"lr": lr} | ({} if algo == "dqn" else {"gamma": 0.99})
            labels = {"name": f"{algo}-{lr}-{env}-{seed}", "algo": algo, "env": env, "seed": seed}
            with rollbook.start(folder / "runs", config=config, **labels) as run:
                returns = STEPS * (level + 1 + lr) + noise.normal(0, 50, len(STEPS))
                returns[(STEPS > 400) & (lr == 1)] = np.nan
                run.log_many({"eval/return": returns, "cost": noise.uniform(1, 2, len(STEPS))}, STEPS)
                if algo == "sac":
                    run.log_many({"entropy": noise.uniform(1, 2, len(STEPS))}, STEPS)
    rows = [f"Paper,{env},{seed},{1500 + 100 * seed}" for env in "ef" for seed in range(3)]
    (folder / "published.csv").write_text("\n".join(["algo,env,seed,score", *rows]))
    for name, text in STUDIES.items():
        (folder / f"{name}.toml").write_text(f'paths = ["runs"]\nreps = 200\n{text}')
    return folder


@pytest.fixture(scope="module")
def boards(folder):
    return {name: Board(folder / f"{name}.toml") for name in STUDIES}


def random_view(board, chance):
    def some(items, share):
        return [item for item in items if chance.random() < share]

    rows = list(board.rows().values())
    where = {
        key: some(sorted({row["values"][key][0] for row in rows}), 0.7)
        for key in some(["algo", "env", "seed", "lr"], 0.25)
    }
    view = {
        "where": {key: texts for key, texts in where.items() if texts},
        "hide": some([row["key"] for row in rows], chance.choice([0, 0.15])),
        "score": chance.choice(["", "", "cost", "entropy"]),
        "how": chance.choice(["", "auc", "best"]),
        "better": chance.choice(["", "", "lower"]),
        "normalize": chance.choice(["", "minmax", "none"]),
    }
    if by := chance.choice([None, None, ["algo"], ["algo", "lr"], ["gamma"], ["algo", "seed"]]):
        view["by"] = by
    labels = [group["label"] for group in board.ask("legend", **view)["groups"]]
    view |= {"off": some(labels[1:], 0.3), "baseline": chance.choice(["", *labels])}
    figure = {"name": "pinned", "metrics": [chance.choice(["eval/return", "cost", "entropy"])], "envs": ["e"]}
    return view, figure | {"smooth": chance.choice([0, 0.5]), "band": chance.choice(["ci", "quartiles"])}


def numbers(rows, *names):
    return sorted(str([None if row[name] != row[name] else row[name] for name in names]) for row in rows)


@pytest.mark.parametrize("seed", [*range(16), 100, 105])
def test_a_saved_view_reports_the_boards_numbers_and_opens_as_that_view(boards, tmp_path, seed):
    board = boards[list(STUDIES)[seed % 2]]
    view, figure = random_view(board, random.Random(seed))
    figures = [*board.ask("runs")["overview"]["figures"], figure]
    saved = board.get("study.toml", figures=json.dumps(figures), **view)
    if not board.ask("legend", **view)["groups"]:
        assert saved.status_code == 400
        return
    assert saved.status_code == 200, saved.text
    (file := tmp_path / "saved.toml").write_text(saved.text)
    analysis, shown = analysis_of(rollbook.Study.load(file)), board.ask("compare", **view)

    columns = "algo", "env", "score", "low", "high", "n"
    assert numbers(shown["scores"], *columns) == numbers(analysis.per_env.to_dict("records"), *columns)
    colours = {group["label"]: group["colour"] for group in shown["groups"]}
    assert colours == {label: analysis.dataset.styles[label].colour for label in colours}
    assert "unknown-run" not in [one.code for one in analysis.findings]
    options = {key: figure[key] for key in ("smooth", "band")}
    panel = board.get("curves", metric=figure["metrics"][0], env="e", **options, **view).json()
    drawn_too = [figure_curves(analysis, one) for one in analysis.study.figures if one.name == "pinned"]
    assert sorted(
        [None if np.isnan(y) else y for y in one.value][:1] for own in drawn_too for one in own.curves
    ) == sorted(mean["value"][:1] for mean in panel.get("means", []))

    again = Board(file)
    assert again.get("study.toml").text == saved.text
    assert again.ask("compare") == shown
    assert again.get("sweep").json() == board.get("sweep", **view).json()
    if seed < 2:  # A report takes seconds.
        done = cli("report", file, "--output", tmp_path / "report")
        assert done.status == 0, done.err
        table = pd.read_csv(tmp_path / "report" / "scores.csv", keep_default_na=False, na_values=[""])
        means = table.groupby(["algo", "env"])["score"].mean().dropna().to_dict()
        assert means == pytest.approx({(row["algo"], row["env"]): row["score"] for row in shown["scores"]})


def test_a_tuned_method_that_lacks_the_score_keeps_its_settings_apart(boards):
    means = boards["methods"].curves("cost", score="entropy")["means"]
    seeds = {mean["label"]: mean["seeds"] for mean in means if mean["label"].startswith("ppo")}
    assert seeds == {f"ppo lr={lr:g}": 3 for lr in RATES["ppo"]}


def test_runs_that_are_grouped_by_a_fact_are_compared_and_ranked(tmp_path):
    for seed in range(3):
        record(tmp_path, f"own-{seed}", [seed, seed], seed=seed)
        (folder := tmp_path / f"other-{seed}").mkdir()
        (folder / "progress.csv").write_text(f"step,loss\n0,{seed + 10}\n1,{seed + 10}\n")
        (folder / "config.json").write_text(json.dumps({"algo": "a", "env": "e", "seed": seed}))
    board, view = Board(tmp_path), {"by": ["algo", "source"]}
    shown = board.ask("compare", **view)
    assert sorted(row["score"] for row in shown["scores"]) == [1, 11]
    assert shown["groups"] == [
        {key: group[key] for key in ("label", "colour", "dash")}
        for group in board.ask("legend", **view)["groups"]
    ]
    assert sorted(row["value"] for row in board.ask("sweep", **view)["settings"]) == [1, 11]


def test_seeds_that_agree_have_no_interval_on_the_board_or_in_a_figure(tmp_path):
    for seed in range(3):
        record(tmp_path / "runs", f"a-{seed}", [0.1, seed], seed=seed)
    board = Board(tmp_path / "runs")
    saved = board.get("study.toml", figures=json.dumps([{"name": "pinned", "metrics": ["loss"]}]))
    (file := tmp_path / "saved.toml").write_text(saved.text)
    analysis = analysis_of(rollbook.Study.load(file))
    (curve,) = figure_curves(analysis, analysis.study.figures[0]).curves
    assert np.isnan([curve.low[0], curve.high[0]]).all()
    assert curve.high[-1] == pytest.approx(1 + 4.3027 / np.sqrt(3), abs=1e-3)
    assert board.curves()["means"][0]["low"][0] is None


def test_a_studys_labels_colours_and_baseline_show_and_a_view_comes_back(folder, visit, tmp_path):
    pins = [key_of("cost"), key_of("eval/return", "f")]
    view = {
        "pins": pins,
        "logs": pins[:1],
        "zoom": zoom("cost", 200, 700),
        "smooth": 0.5,
        "by": ["algo", "lr"],
    }
    fragment = "&".join(f"{name}={json.dumps(value)}" for name, value in view.items())
    with serving(folder / "methods.toml") as url:
        page = visit(url + "#tab=compare")
        expect(page.get_by_label("Baseline")).to_have_value("ppo")
        expect(page.locator(".legend .name").first).to_have_text("SAC (λ)")
        expect(page.get_by_label("Aggregates")).to_contain_text("SAC (λ)")
        page.goto(f"{url}#tab=sweep&band=minmax&{fragment}")
        expect(page.locator(".legend .swatch").nth(2)).to_have_css("border-top-color", "rgb(170, 0, 0)")
        expect(page.locator(".reach").first).to_have_css("background-color", "rgba(170, 0, 0, 0.5)")
        with page.expect_download() as waiting:
            page.get_by_role("link", name="Save as a study file").click()
        waiting.value.save_as(file := tmp_path / "saved.toml")
        page.close()
    with serving(file) as url:
        page = visit(url)
        pinned = page.locator("section.metrics").first.locator(".panel")
        expect(pinned.locator("h3")).to_have_text(["coste", "eval/returnf"])
        drawn(pinned.first)
        assert (axis(pinned.first)["range"], axis(pinned.first, "yaxis")["type"]) == ([200, 700], "log")
        expect(page.get_by_label("Band")).to_have_value("minmax")
        expect(page.locator("aside .chip")).to_have_text(["algo", "lr"])
        open_tab(page, "Runs")
        with page.expect_download() as waiting:
            page.get_by_role("link", name="Save as a study file").click()
        assert waiting.value.path().read_text() == file.read_text()
        page.close()
