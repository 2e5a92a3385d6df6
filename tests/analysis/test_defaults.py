"""With no option given, the answer is right: in Python, on the command line and in the report."""

import json
import math
import shutil
import time
import warnings

import numpy as np
import pandas as pd
import pytest

import rollbook
from rollbook import stats
from rollbook.analysis import leaders
from rollbook.analysis.ablations import ablations
from rollbook.analysis.figure_curves import figure_curves
from rollbook.analysis.results import analysis_of
from rollbook.analysis.study.figure_settings import FigureSettings
from rollbook.cli import main
from rollbook.query.reduce.wall_time import training_seconds
from rollbook.record import provenance
from rollbook.report import write_report


def train(root, algo, seed, *, top=100.0, steps=20, nan_from=99, error=None, env="E", **more):
    """A straight line from 0 at step 100 to `top + seed` at step 2,000."""
    metric, loss_from = more.pop("metric", "eval/return"), more.pop("nan_loss_from", 99)
    stays_open = more.pop("stays_open", False)
    run = rollbook.start(root, algo=algo, env=env, seed=seed, **more)
    for step in range(1, steps + 1):
        value = math.nan if step >= nan_from else (top + seed) * (step - 1) / 19
        run.log({metric: value, "loss": math.nan if step >= loss_from else 1.0}, 100 * step)
    if error is not None:
        with pytest.raises(type(error)), run:
            raise error
    elif not stays_open:
        run.close()
    return run


def analyze(root, **options):
    return analysis_of(rollbook.Study(paths=root, reps=500, **options))


def rows(analysis):
    return analysis.per_env.set_index("algo")


def codes(analysis):
    return {one.code for one in analysis.findings}


def command(capsys, *arguments):
    assert main(list(map(str, arguments))) == 0
    return capsys.readouterr()


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*arguments, **options)


FINAL = 18.5 / 19  # The last tenth of the steps holds the last two points.


@pytest.mark.parametrize(
    "ending",
    [
        {"nan_from": 8},
        {"nan_from": 1},
        {"steps": 6, "error": ValueError("the policy's mean is nan")},
        {"steps": 0, "error": FloatingPointError("overflow")},
        {"steps": 6, "nan_loss_from": 5, "error": RuntimeError("the simulator refused an action")},
        {"steps": 6, "nan_loss_from": 6},
    ],
)
def test_a_seed_that_diverged_counts_with_the_worst_of_training(tmp_path, capsys, ending):
    for seed in range(5):
        train(tmp_path, "steady", seed)
        train(tmp_path, "wild", seed, top=150, **(ending if seed < 3 else {}))
    expected = (153 + 154) * FINAL / 5
    wild = rows(analyze(tmp_path)).loc["wild"]
    assert (wild["score"], wild["n"], wild["diverged"], wild["unfinished"]) == (
        pytest.approx(expected),
        5,
        3,
        0,
    )
    assert analyze(tmp_path).comparisons[0].better != "wild"
    scores = quietly(rollbook.load(tmp_path).scores, "eval/return").query("algo == 'wild'")
    assert scores["score"].mean() == pytest.approx(expected) and scores["diverged"].sum() == 3
    printed = command(capsys, "table", tmp_path)
    assert "5 (3 diverged)" in printed.out and "warning" not in printed.err


def test_a_value_on_the_way_to_infinity_is_not_the_worst(tmp_path):
    for seed in range(3):
        train(tmp_path, "a", seed)
    with rollbook.start(tmp_path, algo="a", env="E", seed=3) as run:
        for step, value in enumerate([5, -1e30, -math.inf], 1):
            run.log({"eval/return": value}, 100 * step)
    assert analyze(tmp_path).scores["score"].min() == 0


def test_a_mean_that_is_often_missing_is_no_divergence(tmp_path):
    with rollbook.start(tmp_path, algo="a", env="E", seed=0) as run:
        for step in range(1, 41):
            run.log({"eval/return": 7 if step % 2 else math.nan}, step)
    assert rows(analyze(tmp_path)).loc["a", ["score", "diverged"]].tolist() == [7, 0]


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("CUDA out of memory"), OSError("disk full")])
def test_an_unfinished_run_has_no_score(tmp_path, capsys, error):
    for seed in range(10):
        train(tmp_path / "runs", "a", seed)
        train(tmp_path / "runs", "b", seed, **({"steps": 6 * (seed > 0), "error": error} if seed < 6 else {}))
    analysis = analyze(tmp_path / "runs")
    assert rows(analysis).loc["b", ["n", "unfinished", "diverged"]].tolist() == [4, 6, 0]
    assert rows(analysis).loc["b", "score"] == pytest.approx(107.5 * FINAL)
    # The four survivors happen to be the best seeds, which must not make b the winner.
    assert analysis.comparisons[0].better is None and not leaders.per_env(analysis)
    assert codes(analysis) == {"unfinished"}
    assert quietly(stats.compare, quietly(analysis.runs.scores, "eval/return"), "a", "b").better is None
    assert "4 of 10" in command(capsys, "table", tmp_path / "runs").out


@pytest.mark.parametrize("as_methods", [False, True])
def test_survivors_win_no_verdict_in_stats_or_in_an_ablation(tmp_path, as_methods):
    for seed in range(10):
        train(tmp_path, "a", seed, config={"gae": False})
        failure = {"steps": 6, "error": OSError()} if seed < 6 else {}
        train(tmp_path, "a", seed, top=150, config={"gae": True}, **failure)
    scores = quietly(rollbook.load(tmp_path).scores, "eval/return")
    assert quietly(stats.compare_all, scores)[0].overturned
    methods = [{"label": str(gae), "where": {"gae": gae}} for gae in (True, False) if as_methods]
    analysis = analyze(tmp_path, methods=methods)
    (ablation,) = ablations(analysis, [] if as_methods else analysis.sweeps.all())
    assert ablation.results["difference_high"].iloc[1] < 0 and ablation.results["better"].isna().all()


def test_a_verdict_stands_if_it_also_does_at_the_worst(tmp_path):
    for seed in range(5):
        train(tmp_path / "runs", "good", seed, top=500)
        train(tmp_path / "runs", "poor", seed, **({"steps": 6, "error": OSError()} if seed == 0 else {}))
    assert analyze(tmp_path / "runs").comparisons[0].better == "good"
    write_report(tmp_path / "runs", tmp_path / "report", reps=200)
    assert "4 of 5" in (tmp_path / "report/tables/seeds.md").read_text()


def test_a_run_that_failed_at_its_end_or_stopped_by_choice_keeps_its_score(tmp_path):
    train(tmp_path, "a", 0)
    train(tmp_path, "a", 1, error=OSError("saving failed"))
    train(tmp_path, "a", 2, steps=10)
    assert rows(analyze(tmp_path)).loc["a", ["n", "unfinished"]].tolist() == [3, 0]


def test_a_method_whose_runs_all_failed_has_no_score(tmp_path):
    for seed in range(3):
        train(tmp_path, "a", seed)
        train(tmp_path, "b", seed, steps=6, error=OSError())
    found = rows(analyze(tmp_path))
    assert found["n"].tolist() == [3, 0] and found.loc["a", "score"] == pytest.approx(101 * FINAL)


def test_while_a_method_trains_all_are_scored_so_far(tmp_path):
    training = [train(tmp_path, "b", seed, steps=10 + seed, stays_open=True) for seed in range(3)]
    for seed in range(3):
        train(tmp_path, "a", seed)
    analysis = analyze(tmp_path)
    assert analysis.per_env["score"].tolist() == pytest.approx([101 * 9 / 19] * 2)
    assert "so far" in analysis.scored.definition and "1,000" in analysis.scored.definition
    for run in training:
        run.close()


def test_unequal_budgets_are_compared_at_the_common_one(tmp_path):
    for seed in range(3):
        for algo, steps in {"long": 20, "longer": 20, "short": 10}.items():
            train(tmp_path, algo, seed, steps=steps)
    assert analyze(tmp_path).per_env["score"].tolist() == pytest.approx([101 * 9 / 19] * 3)
    assert quietly(rollbook.load(tmp_path).scores, "eval/return")["last_step"].eq(1000).all()
    pair = analyze(tmp_path, algos=["long", "longer"])
    assert rows(pair).loc["long", "score"] == pytest.approx(101 * FINAL)
    assert "unequal-budgets" in codes(analyze(tmp_path, how="last"))


def test_settings_are_never_averaged(tmp_path, capsys):
    for env, lr in {"E": 0.1, "F": 0.2}.items():
        for seed in range(3):
            incidental = {"env_seed": seed, "run_name": f"r{seed}", "track": seed == 0, "lr": lr}
            train(tmp_path, "base", seed, env=env, config=incidental)
            train(tmp_path, "ours", seed, env=env, config=incidental | {"replay": True})
            train(tmp_path, "ours", seed, env=env, top=10, config=incidental | {"replay": False})
    labels = ["base", "ours replay=false", "ours replay=true"]
    assert analyze(tmp_path).per_env["algo"].tolist() == labels * 2
    assert sorted(set(analyze(tmp_path).curves["algo"])) == labels
    assert sorted(set(rollbook.load(tmp_path).scores("eval/return")["algo"])) == labels
    assert (
        sorted({cell["algo"] for cell in json.loads(command(capsys, "status", tmp_path, "--json").out)})
        == labels
    )
    assert set(analyze(tmp_path, by=["algo"]).per_env["algo"]) == {"base", "ours"}
    assert set(analyze(tmp_path, methods=[{"label": "ours"}]).per_env["algo"]) == {"ours"}


@pytest.mark.parametrize("settings", [2, 9])
def test_a_first_study_and_its_supplement_keep_the_table(tmp_path, capsys, settings):
    for setting, seed in np.ndindex(settings, 3):
        train(tmp_path / "runs", "a", seed, top=10.0 * setting, config={"lr": setting}, steps=3)
    (printed := tmp_path / "printed.csv").write_text("algo,env,mean,std,n\ncurl,E,50,5,10\n")
    expected = analyze([tmp_path / "runs", printed]).per_env.set_index("algo").sort_index()
    command(capsys, "init", tmp_path / "runs", printed, "-o", tmp_path / "study.toml")
    command(capsys, "pack", tmp_path / "study.toml", "-o", tmp_path / "packed.zip")
    shutil.unpack_archive(tmp_path / "packed.zip", tmp_path / "packed")
    for file in ("study.toml", "packed/study.toml"):
        found = rows(analysis_of(rollbook.Study.load(tmp_path / file))).sort_index()
        pd.testing.assert_frame_equal(found, expected)


def test_few_seeds_on_raw_scores_are_shown_by_their_values(tmp_path, capsys):
    for seed in range(3):
        train(tmp_path, "a", seed, top=100 + 50 * seed)
    assert "97, 147, 197" in command(capsys, "table", tmp_path).out


def test_a_sweep_is_shown_by_its_tuned_best(tmp_path, capsys):
    for seed in range(3):
        train(tmp_path, "base", seed)
        for lr in range(1, 11):
            failure = {"steps": 5, "error": MemoryError()} if (lr, seed) == (2, 0) else {}
            train(tmp_path, "ours", seed, top=20 * lr, config={"lr": lr}, **failure)
    analysis = analyze(tmp_path)
    assert rows(analysis)["score"].to_dict() == pytest.approx({"base": 101 * FINAL, "ours": 201 * FINAL})
    printed = command(capsys, "table", tmp_path)
    assert "lr=10" in printed.out and "rollbook sweep" in printed.err
    assert "1 of 3 unfinished" in command(capsys, "sweep", tmp_path).out
    assert "32 of 33" in command(capsys, "status", tmp_path).out


@pytest.fixture
def commit(monkeypatch):
    real = provenance.gather

    def at(name):
        git = {"commit": name * 40, "branch": "main", "dirty": False}
        monkeypatch.setattr(provenance, "gather", lambda *a, **k: real(*a, **k) | {"git": git})

    return at


def test_a_seed_that_ran_again_on_newer_code_counts_as_the_newest_whole_run(tmp_path, commit):
    for name, options in {
        "a": {"top": 0},
        "b": {},
        "c": {"top": 900, "steps": 5, "error": OSError()},
    }.items():
        commit(name)
        for seed in range(3):
            train(tmp_path, "ppo", seed, **options)
    analysis = analyze(tmp_path)
    assert rows(analysis).loc["ppo", ["score", "n"]].tolist() == pytest.approx([101 * FINAL, 3])
    assert analysis.curves["value"].iloc[-1] == 101


@pytest.mark.parametrize(("top", "expected"), [(100, set()), (300, {"commits"})])
def test_commits_are_a_finding_only_if_scores_differ_by_them(tmp_path, commit, top, expected):
    for seed in range(8):
        commit("ab"[seed % 2])
        train(tmp_path, "ppo", seed, top=top if seed % 2 else 100)
    assert codes(analyze(tmp_path)) == expected


def test_pooled_algos_have_the_same_seeds_in_curves_and_statistics(tmp_path):
    for seed in range(3):
        train(tmp_path, "a", seed)
        train(tmp_path, "b", seed, top=0)
    analysis = analyze(tmp_path, by=["env"])
    assert analysis.per_env["n"].item() == analysis.curves["n"].iloc[-1] == 6


@pytest.mark.parametrize(
    ("theirs", "ours", "is_matched"),
    [
        ("eval_easy/return", "eval_hard/return", False),
        ("eval/return", "eval/hard/return", False),
        ("eval/return", "train/return", False),
        ("eval/return", "eval/mean_reward", True),
        ("eval/return", "reward", True),
        ("charts/episodic_return", "rollout/ep_rew_mean", True),
    ],
)
def test_only_the_same_quantity_is_compared(tmp_path, theirs, ours, is_matched):
    for seed in range(3):
        train(tmp_path, "theirs", seed, metric=theirs)
        train(tmp_path, "ours", seed, metric=ours)
    if is_matched:
        assert analyze(tmp_path).per_env["n"].tolist() == [3, 3]
    else:
        with pytest.raises(ValueError, match="--metric"):
            analyze(tmp_path)


def test_diagnose_says_that_it_knows_no_return(tmp_path, capsys):
    train(tmp_path, "a", 0, metric="fitness_of_walker")
    assert "recognised as a return" in command(capsys, "diagnose", tmp_path).err


def test_a_cost_is_better_when_lower(tmp_path, capsys):
    for seed in range(4):
        train(tmp_path, "cheap", seed, top=10, metric="eval/cost")
        train(tmp_path, "dear", seed, metric="eval/cost", nan_from=10 if seed == 0 else 99)
    analysis = analyze(tmp_path, metric="eval/cost")
    assert analysis.comparisons[0].better == "cheap" and analysis.scores["score"].max() == 103
    assert "lower is better" in command(capsys, "table", tmp_path, "-m", "eval/cost").out
    assert analyze(tmp_path, metric="eval/cost", better="higher").scores["score"].min() == 0


@pytest.mark.parametrize("name", ["spent", "twice", "saved"])
def test_a_named_expression_has_the_direction_of_its_text(tmp_path, name):
    for seed in range(4):
        train(tmp_path, "cheap", seed, metric="cost", steps=3)
        train(tmp_path, "dear", seed, metric="cost", steps=3, top=500)
    named = {"spent": "cumsum(cost)", "twice": "2 * spent", "saved": "- spent"}
    assert analyze(tmp_path, metric=name, expressions=named).comparisons[0].better == "cheap"


def test_diff_leaves_unfinished_runs_out_of_a_group_s_score(tmp_path, capsys):
    for seed in range(4):
        train(tmp_path, "a", seed, **({"steps": 6, "error": OSError()} if seed == 3 else {}))
    assert f"{102 * FINAL:g}" in command(capsys, "diff", tmp_path, "seed<2", "seed>=2").out


def test_min_max_runs_from_the_worst_of_training_to_the_best_score(tmp_path):
    for env in "EF":
        for seed in range(3):
            train(tmp_path, "a", seed, env=env)
            train(tmp_path, "b", seed, env=env, top=90)
    analysis = analyze(tmp_path)
    means = analysis.aggregates.query("statistic == 'mean'")
    assert means["value"].tolist() == pytest.approx([101 / 102, 91 / 102]) and means["high"].max() <= 1
    last = analysis.efficiency.query("algo == 'b' and step == 2000")["value"].item()
    assert last == pytest.approx(91 / 102 / FINAL)
    assert not analysis.findings


@pytest.mark.parametrize(
    ("envs", "metric", "kind"),
    [
        (["cheetah-run", "walker-walk"], "eval/return", "dmc"),
        (["ALE/Pong-v5", "ALE/Boxing-v5"], "eval/return", "atari-human"),
        (["ALE/Pong-v5", "ALE/Boxing-v5"], "eval/length", "minmax"),
    ],
)
def test_a_suite_s_scale_is_for_its_returns(tmp_path, envs, metric, kind):
    for env in envs:
        train(tmp_path, "a", 0, env=env, metric=metric)
    assert analyze(tmp_path, metric=metric).comparison.scale.kind == kind
    if kind == "minmax":
        with pytest.raises(ValueError, match="one of returns"):
            _ = analyze(tmp_path, metric=metric, normalize="atari-human").aggregates


def test_intervals_stay_within_a_rate_and_two_seeds_are_two_values(tmp_path, capsys):
    for algo, successes in {"mixed": [0, 1, 1], "perfect": [1, 1, 1], "two": [0.25, 0.75]}.items():
        for seed, success in enumerate(successes):
            with rollbook.start(tmp_path, algo=algo, env="E", seed=seed) as run:
                run.log({"eval/success": success}, 100)
    analysis = analyze(tmp_path, metric="eval/success")
    found = rows(analysis)
    assert found.loc["mixed", ["low", "high"]].tolist() == [0, 1]
    assert found.loc["perfect", ["low", "high"]].tolist() == pytest.approx([0.025 ** (1 / 3), 1])
    assert analysis.curves["low"].min() >= 0 and analysis.curves["high"].max() <= 1
    assert "(0.25, 0.75)" in command(capsys, "table", tmp_path, "-m", "eval/success").out


def test_a_score_table_s_nan_is_a_divergence_and_its_blank_is_named(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("algo,env,seed,score\na,E,0,5\na,E,1,nan\na,E,2,\nb,E,0,2\nb,E,1,3\n")
    analysis = analyze(path)
    assert rows(analysis).loc["a", ["score", "n", "diverged"]].tolist() == [3.5, 2, 1]
    assert any("line 4: a run has no score" in one.message for one in analysis.findings)
    loaded = quietly(rollbook.load_scores, path)
    assert stats.aggregate(loaded, statistics="mean")["value"].tolist() == [3.5, 2.5]
    assert quietly(rollbook.load_scores, path, better="lower")["score"].tolist() == [5, 5, 2, 3]


def test_a_figure_has_the_table_s_published_scores(tmp_path):
    train(tmp_path / "runs", "a", 0)
    (tmp_path / "seeds.csv").write_text("algo,env,seed,score\nb,E,0,90\nb,E,1,nan\n")
    (tmp_path / "means.csv").write_text("algo,env,mean,std,n\nc,E,50,5,10\n")
    analysis = analyze([tmp_path / name for name in ("runs", "seeds.csv", "means.csv")])
    assert figure_curves(analysis, FigureSettings("main")).published == {"E": {"b": (45, 2), "c": (50, 10)}}


def test_a_report_s_own_sweep_gives_no_warning(tmp_path, capsys):
    for lr in (1, 2):
        train(tmp_path / "runs", "a", 0, config={"lr": lr})
    assert "lucky" not in command(capsys, "report", tmp_path / "runs", "-o", tmp_path / "report").err
    assert "lucky" in (tmp_path / "report/index.html").read_text()


def test_table_names_the_seeds_that_collapsed(tmp_path, capsys):
    noise = np.random.default_rng(0)
    for seed in range(4):
        with rollbook.start(tmp_path, algo="a", env="E", seed=seed) as run:
            for step in range(1, 101):
                value = 5 if seed == 2 and step > 70 else min(3 * step, 100)
                run.log({"eval/return": value + noise.normal()}, 100 * step)
    (line,) = [line for line in command(capsys, "table", tmp_path).err.splitlines() if "warning" in line]
    assert "collapsed count as they are: a on E seed 2." in line


STEPS = np.arange(1, 11) * 100


@pytest.mark.parametrize(
    ("jump", "resumes"), [(90_000, [90_052.0]), (8, [60.0]), (90_000, []), (-3600, [])], ids=str
)
def test_wall_time_is_time_spent_training(jump, resumes):
    time = STEPS / 10 + np.where(STEPS > 500, jump, 0)
    assert training_seconds(STEPS, time, 0.0, resumes).tolist() == pytest.approx(STEPS / 10)


def test_a_resumed_run_s_time_axis_leaves_out_its_downtime(tmp_path):
    for step in (100, 200):
        with pytest.raises(OSError), rollbook.start(tmp_path, name="r", resume=True, algo="a") as run:
            run.log({"eval/return": step}, step)
            raise OSError
        time.sleep(0.3 if step == 100 else 0)
    runs = rollbook.load(tmp_path)
    wall, training = runs.scalars("eval/return")["time"], runs.curves("eval/return", x="time")["time"]
    assert 0 < np.ptp(training) < np.ptp(wall) - 0.25
