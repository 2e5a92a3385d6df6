"""The board fills in a study, and so says what the commands say."""

import json
import shutil

import numpy as np
import pytest

import rollbook
from rollbook.analysis import palette
from tests.board.helpers import Board, eventually, record
from tests.support import cli

RETURNS = {"sac": "train/return", "ppo": "charts/episodic_return", "dqn": "rollout/ep_rew_mean"}
STUDY = """
paths = ["runs"]
metric = "train/return"
rename = { "charts/*" = "train/return" }
seeds = 10
envs = ["f", "e"]

[[sources]]
path = "published.csv"
as_scores = true

[[methods]]
label = "Ours"
where = { algo = "sac" }
color = "#123456"

[[methods]]
label = "Baseline"
where = { algo = "ppo" }

[[methods]]
label = "Paper"

[[methods]]
label = "To come"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("studies"), np.random.default_rng(0)
    for level, (algo, metric) in enumerate(RETURNS.items()):
        for env in "ef":
            for seed in range(3):
                labels = {"name": f"{algo}-{env}-{seed}", "algo": algo, "env": env, "seed": seed}
                with rollbook.start(
                    folder / "runs", **labels, config={"lr": 1e-3, "ent": [0, 0.0][seed % 2]}
                ) as run:
                    run.log_many(
                        {metric: random.normal(3 * level, 1, 10), "cost": np.arange(10.0)}, range(10)
                    )
    labels = {"name": "again", "algo": "sac", "env": "e", "seed": 0, "config": {"lr": 1e-3, "ent": 0}}
    with pytest.raises(ZeroDivisionError), rollbook.start(folder / "runs", **labels) as run:
        run.log({"train/return": -50}, 2)
        run.log({"train/return": 1 / 0}, 3)
    rows = [f"Paper,{env},{seed},{seed + 1}" for env in "ef" for seed in range(3)]
    (folder / "published.csv").write_text("\n".join(["algo,env,seed,score", *rows]))
    (folder / "study.toml").write_text(STUDY)
    return folder


@pytest.fixture(scope="module")
def board(folder):
    return Board(folder / "runs")


def assert_same_as_the_command(answer, *arguments):
    printed = json.loads(cli("compare", *arguments, "--json").out)
    fields = ("a", "b", "difference", "low", "high", "better", "sentence")
    assert [[one[name] for name in fields] for one in answer["comparisons"]] == [
        [one[name] for name in fields] for one in printed
    ]
    return printed


@pytest.mark.parametrize("baseline", [{}, {"baseline": "ppo"}])
def test_compare_is_the_commands_under_all_the_names_of_the_return(board, folder, baseline):
    answer = board.ask("compare", **baseline)
    printed = assert_same_as_the_command(
        answer, folder / "runs", *(f"--baseline={one}" for one in baseline.values())
    )
    assert sorted(map(str, answer["findings"])) == sorted(map(str, printed[0]["findings"]))
    assert "repeated-seed" in [one["code"] for one in answer["findings"]]
    assert {row["n"] for row in answer["scores"]} == {3} and len(answer["scores"]) == 6
    assert answer["max_seeds"] is None and "one look" in answer["comparisons"][0]["advice"]


def test_episodes_and_curves_take_the_return_under_all_its_names_and_report_runs_without_a_metric(board):
    groups = board.ask("episodes", env="e")["groups"]
    assert [(group["label"], group["seeds"]) for group in groups] == [("dqn", 3), ("ppo", 3), ("sac", 3)]
    assert [mean["label"] for mean in board.curves("")["means"]] == ["dqn", "ppo", "sac"]
    lacking = [
        one["runs"]
        for one in board.curves("charts/episodic_return", score="")["findings"]
        if one["code"] == "missing-metric"
    ]
    assert list(map(len, lacking)) == [7]


def test_filters_labels_and_colours_are_the_analysiss(board, folder):
    groups = board.ask("legend", by=["ent", "algo"], where={"lr": ["1e-3"], "algo": ["ppo"]})["groups"]
    assert [(group["label"], group["seeds"]) for group in groups] == [("ppo ent=0", 3)]
    assert board.ask("runs")["overview"]["constants"]["ent"] == ["0"]
    styles = rollbook.Study([folder / "runs"]).analyze().dataset.styles
    assert {one["label"]: one["colour"] for one in board.ask("legend")["groups"]} == {
        label: style.colour for label, style in styles.items()
    }


def test_a_method_keeps_its_colour_when_an_older_one_is_copied_in(tmp_path):
    record(tmp_path / "elsewhere", "old", [1], algo="a")
    record(tmp_path / "runs", "new", [1], algo="b")
    board = Board(tmp_path / "runs")
    (before,) = board.ask("legend")["groups"]
    (tmp_path / "elsewhere" / "old").rename(tmp_path / "runs" / "old")
    eventually(lambda: len(board.rows()) == 2)
    first, second = board.ask("legend")["groups"]
    assert second == before and first["colour"] == palette.COLOURS[1]


def test_colours_last_through_a_restart_after_a_method_was_run_again(tmp_path):
    def colours(board):
        return {group["label"]: group["colour"] for group in board.ask("legend")["groups"]}

    for algo in "abc":
        record(tmp_path / "runs", algo, [1], algo=algo)
    before = colours(Board(tmp_path / "runs"))
    shutil.rmtree(tmp_path / "runs" / "a")
    record(tmp_path / "runs", "a", [1])
    board = Board(tmp_path / "runs")
    assert colours(board) == before
    (file := tmp_path / "saved.toml").write_text(board.get("study.toml").text)
    styles = rollbook.Study.load(file).analyze().dataset.styles
    assert {label: style.colour for label, style in styles.items()} == before


def test_a_study_file_gives_methods_colours_published_scores_and_planned_seeds(folder):
    board = Board(folder / "study.toml")
    assert {row["values"]["algo"][0] for row in board.rows().values()} == {"Ours", "Baseline"}
    assert "'To come' matches no run" in board.messages()[0]
    legend = board.ask("legend")["groups"]
    assert [(one["label"], one["colour"]) for one in legend] == [
        ("Ours", "#123456"),
        ("Baseline", palette.COLOURS[0]),
    ]
    assert {mean["label"]: mean["colour"] for mean in board.curves("train/return")["means"]}[
        "Ours"
    ] == "#123456"
    answer = board.ask("compare")
    (folder / "whole.toml").write_text(STUDY.rpartition("[[methods]]")[0])
    assert len(assert_same_as_the_command(answer, folder / "whole.toml")) == 3
    assert (answer["max_seeds"], answer["envs"]) == (10, ["f", "e"])
    assert len(board.ask("compare", off="Ours", where={"env": ["e"]})["scores"]) == 2


@pytest.mark.parametrize("source", ["runs", "study.toml"])
def test_the_saved_view_gives_the_same_comparison_elsewhere(folder, tmp_path, source):
    board = Board(folder / source)
    view = {"where": {"lr": ["1e-3"], "env": ["e"]}, "hide": board.rows()["ppo-e-1"]["key"], "how": "auc"}
    view |= {"off": "dqn" if source == "runs" else "Ours"}
    figure = json.dumps([{"name": "front", "metrics": ["cost"], "x": "cost", "yscale": "log"}])
    (file := tmp_path / "saved.toml").write_text(board.get("study.toml", figures=figure, **view).text)
    assert len(assert_same_as_the_command(board.ask("compare", **view), file)) == 1
    study = rollbook.Study.load(file)
    assert (study.where["lr"], list(study.without)) == ([0.001], ["ppo-e-1"])
    assert [(one.name, one.x, one.yscale) for one in study.figures] == [("front", "cost", "log")]


def test_a_failed_run_has_its_error_and_its_fault(board):
    assert "ZeroDivisionError" in board.ask("run", run="again")["error_text"]
    assert [fault["kind"] for fault in board.rows()["again"]["faults"]] == ["crashed"]
