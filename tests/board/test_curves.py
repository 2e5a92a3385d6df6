"""What the server answers for a panel of curves."""

import csv
import io

import numpy as np
import pytest
from scipy import stats

import rollbook
from rollbook.transfer.annotations import exclude, tag
from tests.board.helpers import Board, record


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """A seed's loss is 100 × lr + seed + step, and 1,000 more for algo b."""
    root = tmp_path_factory.mktemp("sweep")
    for algo, extra in (("a", 0), ("b", 1000)):
        for lr in (0.1, 0.5):
            for seed in range(3):
                values = extra + 100 * lr + seed + np.arange(4)
                record(
                    root, f"{algo}-{lr}-{seed}", values, algo=algo, seed=seed, optimizer={"lr": lr}, gamma=0.9
                )
    record(root, "elsewhere", [1, 2], env="other", gamma=0.9)
    tag(root / "a-0.1-2", "best")
    return Board(root)


def firsts(answer):
    return {mean["label"]: mean["value"][0] for mean in answer["means"]}


def test_settings_are_apart_unless_a_grouping_pools_them(sweep):
    apart = firsts(sweep.curves())
    assert list(apart.values()) == [11, 51, 1011, 1051]
    assert list(apart) == [group["label"] for group in sweep.ask("legend")["groups"]][1:]
    answer = sweep.curves(by="algo")
    assert firsts(answer) == {"a": 31, "b": 1031}
    assert any("optimizer.lr" in one["message"] for one in answer["findings"])
    assert sweep.ask("legend", by="algo")["pooled"] == ["optimizer.lr"]
    kept = [row["key"] for run, row in sweep.rows().items() if "-0.1-" in run]
    assert sweep.ask("legend", by="algo", only=kept)["pooled"] == []


def test_the_band_is_students_interval(sweep):
    answer = sweep.curves(by=["algo", "optimizer.lr"])
    mean = answer["means"][0]
    low, high = stats.t.interval(0.95, 2, loc=11, scale=stats.sem([10, 11, 12]))
    assert (mean["label"], mean["x"], mean["n"]) == ("a optimizer.lr=0.1", [0, 1, 2, 3], [3] * 4)
    assert (mean["low"][0], mean["high"][0]) == pytest.approx((low, high))
    assert answer["findings"] == [] and answer["whole"]
    assert sweep.curves(by=["algo", "optimizer.lr"], band="minmax")["means"][0]["high"] == [12, 13, 14, 15]


def test_quartiles_are_the_same_band_in_a_study_and_on_the_board(tmp_path):
    for seed, value in enumerate(values := [1, 2, 4, 8, 16, 32]):
        record(tmp_path, str(seed), [value], seed=seed)
    curves = rollbook.Study([tmp_path], band="quartiles").analyze().curves
    board = Board(tmp_path, band="quartiles")
    (mean,) = board.curves()["means"]
    assert (
        mean["low"] + mean["high"]
        == [*curves["low"], *curves["high"]]
        == list(np.quantile(values, [0.25, 0.75]))
    )
    assert board.ask("runs")["overview"]["study"]["band"] == "quartiles"


def test_a_key_that_an_env_lacks_does_not_break_its_panel(sweep):
    assert firsts(sweep.curves(env="other", by=["algo", "optimizer.lr"])) == {"a": 1}


def test_filters_ticks_and_switched_off_groups_narrow_the_curves(sweep):
    keys = {run: row["key"] for run, row in sweep.rows().items()}

    def shown(**view):
        return firsts(sweep.curves(by="algo", **view))

    assert shown(where={"optimizer.lr": ["0.5"], "seed": ["0", "1"]}) == {"a": 50.5, "b": 1050.5}
    assert shown(where={"tag": ["best"], "gamma": ["0.9"]}) == {"a": 12}
    assert shown(only=[keys["a-0.1-0"], keys["a-0.5-0"]]) == {"a": 30}
    assert shown(hide=[key for run, key in keys.items() if run != "b-0.1-1"]) == {"b": 1011}
    assert shown(off="a") == {"b": 1031}
    assert shown(only="") == {}
    assert firsts(sweep.curves(by="")) == {"all": 531}


def test_a_group_keeps_its_colour_under_a_filter(sweep):
    where = {"algo": ["b"], "optimizer.lr": ["0.5"]}
    (alone,) = sweep.ask("legend", where=where)["groups"]
    *others, last = sweep.ask("legend")["groups"]
    assert alone == last and last["seeds"] == 3 and last["colour"] not in [one["colour"] for one in others]
    assert [one["colour"] for one in sweep.ask("compare", where=where)["groups"]] == [last["colour"]]


def test_a_seed_axis_is_filtered_seed_by_seed(tmp_path):
    with rollbook.start(tmp_path, algo="a", env="e", seeds=[5, 6, 7]) as run:
        run.log({"loss": np.array([1, 2, 6])}, 0)
    board = Board(tmp_path)
    assert firsts(board.curves()) == {"a": 3}
    assert firsts(board.curves(where={"seed": ["5", "7"]})) == {"a": 3.5}
    lines = board.curves(show="seeds")["lines"]
    assert [(line["seed"], line["value"]) for line in lines] == [("5", [1]), ("6", [2]), ("7", [6])]


def test_an_excluded_run_is_listed_but_not_drawn(tmp_path):
    record(tmp_path, "good", [1])
    exclude(record(tmp_path, "bad", [9], seed=1).path, "wrong reward")
    board = Board(tmp_path)
    assert board.rows()["bad"]["excluded"] == "wrong reward"
    answer = board.curves(show="both")
    assert firsts(answer) == {"a": 1} and len(answer["lines"]) == 1
    assert "wrong reward" in answer["findings"][0]["message"]


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    root = tmp_path_factory.mktemp("long")
    values = np.random.default_rng(0).normal(size=(2, 50_000))
    values[0, 31_337], values[1, 40_000] = 1e6, np.nan
    for seed in range(2):
        record(root, f"seed{seed}", values[seed], seed=seed)
    return Board(root), values


def test_a_spike_survives_in_every_view(long):
    board, _ = long
    for smooth in (0, 0.99):
        answer = board.curves(smooth=smooth)
        assert [(one["run"], one["x"], one["value"]) for one in answer["spikes"]] == [
            ("seed0", [31_337], [1e6])
        ]
        assert (answer["points"], answer["whole"]) == (100_000, False)
        line = board.curves(show="seeds", smooth=smooth)["lines"][0]
        assert len(line["x"]) < 2000 and line["value"][line["x"].index(31_337)] == 1e6


def test_nan_is_marked_in_every_view(long):
    board, _ = long
    (mean,) = board.curves()["means"]
    (place,) = np.flatnonzero(mean["nonfinite"])
    assert mean["x"][place] == pytest.approx(40_000, abs=500) and mean["value"][place] is not None
    line = board.curves(show="seeds")["lines"][1]
    assert [x for x, value in zip(line["x"], line["value"], strict=True) if value is None] == [40_000]
    marks = board.curves()["nonfinite"]
    assert [(one["seed"], one["x"], one["texts"]) for one in marks] == [("1", [40_000], ["nan"])]


def test_zooming_reaches_the_raw_points(long):
    board, values = long
    answer = board.curves(show="both", **{"from": 1000, "to": 1050})
    assert answer["whole"]
    assert answer["means"][0]["x"] == list(range(1000, 1051))
    assert answer["means"][0]["value"] == pytest.approx(values[:, 1000:1051].mean(axis=0))
    assert answer["lines"][1]["value"] == values[1, 999:1052].tolist()
    assert board.curves(smooth=0.5, **{"from": 1e9, "to": 2e9})["points"] == 0


def test_smoothing_keeps_the_raw_line_and_does_not_depend_on_the_zoom(tmp_path):
    record(tmp_path, "run", [100, 0])
    board = Board(tmp_path)
    answer = board.curves(smooth=0.9)
    assert (
        answer["means"][0]["value"] == answer["lines"][0]["smooth"]["value"] == pytest.approx([100, 90 / 1.9])
    )
    assert answer["means"][0]["raw"] == answer["lines"][0]["value"] == [100, 0]
    assert board.curves(smooth=0.9, **{"from": 0.5, "to": 2})["means"][0]["value"][-1] == pytest.approx(
        90 / 1.9
    )


def test_superseded_stretches_come_only_on_request(tmp_path):
    with rollbook.start(tmp_path, algo="a", env="e") as run:
        run.log_many({"loss": [1, 2]}, [10, 20])
        run.checkpoint(20)
        for attempt in (100, 200, 0):
            run.restore()
            run.log_many({"loss": [attempt + 3, attempt + 4]}, [30, 40])
    board = Board(tmp_path)
    assert board.curves()["superseded"] == []
    for x in ("step", "time"):
        answer = board.curves(superseded=1, show="seeds", x=x)
        assert answer["lines"][0]["value"] == [1, 2, 3, 4]
        assert [line["value"] for line in answer["superseded"]] == [[103, 104], [203, 204]]
    points = csv.DictReader(io.StringIO(board.get("points.csv", metric="loss", env="e", superseded=1).text))
    assert [float(row["value"]) for row in points if row["superseded"].lower() == "true"] == [
        103,
        104,
        203,
        204,
    ]
    assert answer["lines"][0]["x"][1] < answer["superseded"][0]["x"][0] < answer["lines"][0]["x"][2]


def test_x_is_step_time_or_episode_and_a_metric_may_have_two_clocks(tmp_path):
    with rollbook.start(tmp_path, algo="a", env="e") as run:
        run.log_episodes([5, 7], [10, 30], [10, 40])
        run.log({"loss": 1}, 40)
        run.log({"loss": 2}, 3, clock="update")
    board = Board(tmp_path)
    places = {
        x: board.curves("train/return", x=x, show="seeds")["lines"][0]["x"]
        for x in ("step", "time", "episode")
    }
    assert (places["step"], places["episode"]) == ([10, 40], [1, 2])
    assert 0 <= places["time"][0] < 60
    assert [firsts(board.curves(clock=clock))["a"] for clock in ("env_step", "update")] == [1, 2]


def test_the_downloads_hold_the_curves_and_every_point(long):
    board, values = long
    means = list(csv.DictReader(io.StringIO(board.get("means.csv", metric="loss", env="e").text)))
    assert [float(row["value"]) for row in means] == board.curves()["means"][0]["value"]
    points = list(csv.DictReader(io.StringIO(board.get("points.csv", metric="loss", env="e").text)))
    np.testing.assert_equal([float(row["value"]) for row in points], values.ravel())
    assert list(points[-1].values())[:-1] == ["loss", "e", "a", "seed1", "1", "49999"]


def test_a_name_is_no_formula_in_a_download(tmp_path):
    record(tmp_path, "run", [1], algo="=1+1")
    text = Board(tmp_path).get("means.csv", metric="loss", env="e", smooth=0.5).text
    assert next(csv.DictReader(io.StringIO(text)))["group"] == "'=1+1"


def test_a_zoomed_download_has_no_row_between_two_evaluations(tmp_path):
    record(tmp_path, "run", [1, 2, 3], [100, 200, 300])
    text = Board(tmp_path).get("means.csv", metric="loss", env="e", **{"from": 150, "to": 250}).text
    assert [(row["step"], row["measured"]) for row in csv.DictReader(io.StringIO(text))] == [("200", "1")]


def test_more_spikes_than_are_marked_are_counted(tmp_path):
    values = np.random.default_rng(0).normal(size=10_000)
    values[150::300] = 100 + 30 * np.arange(33)
    record(tmp_path, "run", values)
    answer = Board(tmp_path).curves()
    assert len(answer["spikes"][0]["x"]) == 20 and "of 33 spikes" in answer["findings"][-1]["message"]


def test_one_seed_of_one_runs_seed_axis_is_switched_off(tmp_path):
    for algo in "ab":
        with rollbook.start(tmp_path, algo=algo, env="e", seeds=[0, 1]) as run:
            run.log({"loss": np.array([1, 2])}, 0)
    board, view = Board(tmp_path), {"by": ["algo", "seed"], "off": "a seed=1"}
    left = ["a seed=0", "b seed=0", "b seed=1"]
    assert list(firsts(board.curves(**view))) == left
    assert sorted({row["algo"] for row in board.ask("compare", **view)["aggregates"]}) == left
