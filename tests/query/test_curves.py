import math

import numpy as np
import pytest
from scipy import stats

import rollbook
from rollbook import RollbookWarning


def test_two_methods_of_five_seeds_match_a_hand_calculation(tmp_path, record):
    for algo, slope in (("a", 1), ("b", 10)):
        for seed in range(5):
            record([slope * step + seed for step in (1, 2, 3)], [10, 20, 1000], algo=algo, seed=seed)
    runs = rollbook.load(tmp_path)
    curves = runs.curves("x")
    assert curves[["algo", "env", "step", "value", "n"]].values.tolist() == [
        [algo, "e", step, slope * index + 2, 5]
        for algo, slope in (("a", 1), ("b", 10))
        for index, step in enumerate((10, 20, 1000), 1)
    ]
    # 0 to 4 have the variance 2.5, and the tables give t = 2.7764 for 4 degrees of freedom.
    reaches = {"ci": 2.7764 * math.sqrt(0.5), "std": math.sqrt(2.5), "sem": math.sqrt(0.5), "minmax": 2}
    for band, reach in reaches.items():
        curves = runs.curves("x", band=band)
        assert (curves["high"] - curves["value"]).tolist() == pytest.approx([reach] * 6, abs=1e-4)
        assert (curves["value"] - curves["low"]).tolist() == pytest.approx([reach] * 6, abs=1e-4)


def test_dense_curves_match_scipy(tmp_path):
    values = np.random.default_rng(0).normal(size=(4, 1000))
    with rollbook.start(tmp_path, seeds=range(4)) as run:
        run.log_many({"x": values}, range(1000))
    means = values.reshape(4, 10, 100).mean(axis=2)
    low, high = stats.t.interval(0.9, 3, means.mean(axis=0), stats.sem(means))
    curves = rollbook.load(tmp_path).curves("x", bins=10, level=0.9)
    np.testing.assert_allclose(curves[["step", "low", "high"]].T, [np.arange(49.5, 1000, 100), low, high])


def test_a_seed_with_many_episodes_weighs_no_more(tmp_path, record):
    record([0] * 100, range(1, 101), seed=0)
    record([10, 10], [50, 100], seed=1)
    assert rollbook.load(tmp_path).curves("x", bins=1)[["value", "n"]].values.tolist() == [[5, 2]]


def test_seeds_align_on_steps_and_none_is_extended(tmp_path, record):
    ends = []
    for seed, (gap, end) in enumerate([(7, 400), (31, 700), (53, 1000)]):
        steps = range(1, end, gap)
        record([10 * seed] * len(steps), steps, seed=seed)
        ends.append(steps[-1])
    with pytest.warns(RollbookWarning, match="short runs.*seed0.*seed1"):
        curves = rollbook.load(tmp_path).curves("x")
    alive = [sum(step <= end for end in ends) for step in curves["step"]]
    assert curves["n"].tolist() == alive
    assert curves["value"].tolist() == [{3: 10, 2: 15, 1: 20}[n] for n in alive]
    assert (curves["measured"] < curves["n"]).any()
    assert curves.query("n == 1")["low"].isna().all()


def test_non_finite_values_are_left_out_with_a_warning(tmp_path, record):
    record([1, math.nan, math.inf], seed=0)
    record([3, 4, 5], seed=1)
    with pytest.warns(RollbookWarning, match="2 NaN or infinite"):
        curves = rollbook.load(tmp_path).curves("x")
    assert curves[["value", "n", "nonfinite"]].values.tolist() == [[2, 2, 0], [4, 1, 1], [5, 1, 1]]


def test_grouping_by_config_keys(tmp_path, record):
    for lr in (0.1, 0.01):
        for seed in range(2):
            record([lr + seed], seed=seed, config={"optimizer": {"lr": lr}, "log_dir": f"out/{seed}"})
    runs = rollbook.load(tmp_path)
    curves = runs.curves("x", by="optimizer.lr")
    assert curves[["optimizer.lr", "value"]].values.tolist() == [[0.01, 0.51], [0.1, pytest.approx(0.6)]]
    with pytest.warns(RollbookWarning, match=r"differ in optimizer\.lr"):
        runs.curves("x", by="algo")
    with pytest.raises(KeyError, match=r"did you mean 'optimizer\.lr'"):
        runs.curves("x", by="lr")


def test_pooled_settings_are_reported_but_seeds_and_paths_are_not(tmp_path, record):
    for seed in range(2):
        record([1], seed=seed, config={"seed": seed, "out": f"runs/{seed}", "gamma": 0.9 + seed / 20})
    with pytest.warns(RollbookWarning, match="differ in gamma;"):
        rollbook.load(tmp_path).curves("x", by="algo")


def test_episodes_win_over_a_scalar_of_their_name(tmp_path):
    with rollbook.start(tmp_path) as run:
        run.log({"eval/return": 99}, 5)
        run.log_episodes([1, 3], None, 5, split="eval", success=[1, 0])
    runs = rollbook.load(tmp_path)
    with pytest.warns(RollbookWarning, match="the episodes are used"):
        assert runs.curves("eval/return")["value"].tolist() == [2]
    assert runs.curves("eval/success")["value"].tolist() == [0.5]
    assert runs.scalars("eval/return")["value"].tolist() == [99]


def test_other_x_axes(tmp_path, monkeypatch):
    now = [1000.0]
    monkeypatch.setattr("time.time", lambda: now[0])
    with rollbook.start(tmp_path) as run:
        for step in (10, 30, 90):
            now[0] += 2.5
            run.log_episodes(step, None, step)
            run.log_many({"loss": [step]}, [step + 1])
    runs = rollbook.load(tmp_path)
    assert runs.curves("train/return", x="time")["time"].tolist() == [2.5, 5, 7.5]
    for metric in ("train/return", "loss"):
        assert runs.curves(metric, x="episode")[["episode", "value"]].values.tolist() == [
            [1, 10],
            [2, 30],
            [3, 90],
        ]


def test_clocks_are_never_mixed(tmp_path):
    with rollbook.start(tmp_path) as run:
        run.log({"x": 1}, 100)
        run.log({"x": 2}, 3, clock="update")
    runs = rollbook.load(tmp_path)
    with pytest.warns(RollbookWarning, match="several clocks"):
        assert runs.curves("x")["value"].tolist() == [1]
    assert runs.curves("x", clock="update")["value"].tolist() == [2]


def test_a_metric_too_large_to_hold_gives_the_same_results(tmp_path, record, monkeypatch):
    monkeypatch.setattr("rollbook.store.writer.FULL_BYTES", 1000)
    with rollbook.start(tmp_path) as run:
        for start in range(0, 1000, 100):
            run.log_many({"x": np.sin(np.arange(start, start + 100))}, range(start, start + 100))
    held = rollbook.load(tmp_path)
    expected = held.curves("x"), held.scores("x", how="auc")
    monkeypatch.setattr("rollbook.query.run_view._HOLD_POINTS", 150)
    streamed = rollbook.load(tmp_path)
    assert streamed.curves("x").equals(expected[0])
    assert streamed.scores("x", how="auc").equals(expected[1])


@pytest.mark.parametrize(
    "wrong", [{"x": "epoch"}, {"bins": 0}, {"band": "wide"}, {"level": 95}, {"span": (2, 1)}]
)
def test_wrong_arguments_are_named(tmp_path, record, wrong):
    record([1])
    with pytest.raises(ValueError, match=f"{next(iter(wrong))} must"):
        rollbook.load(tmp_path).curves("x", **wrong)


@pytest.mark.parametrize("key", ["n", "step", "value", "low"])
def test_a_config_key_that_is_named_like_a_column(tmp_path, record, key):
    for setting in (4, 8):
        record([setting + 1], seed=0, config={key: setting})
    runs = rollbook.load(tmp_path)
    curves = runs.curves("x", by=("algo", key))
    assert curves[[f"config.{key}", "step", "value", "n"]].values.tolist() == [[4, 1, 5, 1], [8, 1, 9, 1]]
    assert runs.scores("x", by=("algo", key))["algo"].tolist() == [f"a {key}=4", f"a {key}=8"]
