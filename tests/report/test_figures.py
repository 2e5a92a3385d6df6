"""A study's figures: their size, labels, axes and numbers."""

import io
import re

import matplotlib
import numpy as np
import pytest
import scipy.stats
from matplotlib.figure import Figure

import rollbook
from rollbook import Study
from rollbook.analysis.figure_curves import figure_curves
from rollbook.analysis.study.figure_settings import FigureSettings
from rollbook.query.reduce.bands import summarise
from rollbook.report import plotting
from rollbook.report.figures import charts
from rollbook.report.figures.lettering import fitted_apart
from tests.report.layout import assert_nothing_overlaps_or_is_cut_off, legend_of, shown_texts
from tests.report.stores import STEPS, ramp, score_table
from tests.support import cli, collected

METHODS = ["Ours", "DreamerV3", "TD-MPC2", "SAC", "DrQ-v2 (tuned)", *"ABCD", "Data-efficient Rainbow"]
ENVS = ["ChopperCommandNoFrameskip-v4", "cartpole-swingup-sparse", *(f"BattleZone{n}" for n in range(24))]


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    root = tmp_path_factory.mktemp("suite")
    for number, env in enumerate(ENVS):
        for algo in METHODS[: 1 if number else None]:
            ramp(
                root,
                algo,
                env,
                np.array([0.9, 1, 1.2]) * [0.02, -1500, 60_000][number % 3],
                steps=STEPS * 100,
            )
    return Study(root).analyze()


def assert_fit_for_print(figure, inches):
    assert_nothing_overlaps_or_is_cut_off(figure)
    assert figure.get_figwidth() == inches and figure.get_figheight() <= 8.01
    assert min(text.get_fontsize() for text in shown_texts(figure)) >= 6


@pytest.mark.parametrize(
    ("inches", "methods", "envs"), [(3.25, 2, 1), (3.25, 10, 6), (3.25, 10, 26), (6.75, 10, 1), (6.75, 2, 26)]
)
def test_curves_fit_a_column_and_a_page(suite, inches, methods, envs):
    figure = plotting.drawn(
        suite, FigureSettings("f", width=inches, methods=METHODS[:methods], envs=ENVS[:envs])
    )
    assert_fit_for_print(figure, inches)
    for axes in figure.axes:
        assert "…" not in axes.get_title()
        assert sum(0 <= tick <= 100_000 for tick in axes.get_xticks()) >= 2


@pytest.mark.parametrize("kind", ["aggregates", "improvement", "profiles"])
def test_the_other_kinds_fit_a_column(kind):
    scores = score_table(METHODS, ["a", "b"])
    assert_fit_for_print(rollbook.plot(scores, kind=kind, width="icml-column", reps=20), 3.25)


def test_the_file_has_the_exact_size_and_the_font_size_holds(store, tmp_path):
    with matplotlib.rc_context({"savefig.bbox": "tight"}):
        done = cli(
            "plot", store, "-o", tmp_path / "a.pdf", "--width", "12.7cm", "--height", 2, "--font-size", 9
        )
    assert done.status == 0, done.err
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert list(map(float, re.search(rb"MediaBox \[ 0 0 (\S+) (\S+)", pdf).groups())) == pytest.approx(
        [360, 144]
    )
    figure = rollbook.plot(store, width="column", font_size=7)
    assert {text.get_fontsize() for text in shown_texts(figure)} == {7}


def test_a_study_gives_order_titles_colours_and_maths(tmp_path):
    for algo in ("$a$", "b"):
        for env in ("one", "two"):
            ramp(tmp_path, algo, env, [1, 2])
    methods = [
        {"label": r"$\beta_1$", "where": {"algo": "b"}, "color": "#123456", "highlight": True},
        {"label": "$a$", "where": {"algo": "$a$"}},
    ]
    figure = rollbook.plot(Study(tmp_path, methods=methods, envs=["two", "one"], env_titles={"two": "$2^n$"}))
    assert [(axes.get_title(), axes.title.get_parse_math()) for axes in figure.axes] == [
        ("$2^n$", True),
        ("one", False),
    ]
    maths, text = figure.legends[0].get_texts()
    assert (maths.get_parse_math(), text.get_parse_math()) == (True, False)
    assert 0.7 * maths.get_fontsize() >= 6
    ours, other = figure.axes[0].lines
    assert ours.get_color() == "#123456"
    assert ours.get_linewidth() > other.get_linewidth() and ours.get_zorder() > other.get_zorder()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[methods]]\nwhere = { algo = 'ppo' }\nlabel = '$\\betta$'", r"line 4: the maths .*Unknown symbol"),
        ('[[methods]]\nwhere = { algo = "ppo" }\nlabel = "$\\beta$"', "line 4: .*between single quotes"),
        ("[[figures]]\nname = 'a'\nwidth = 'nuerips'", "line 4: width .*did you mean 'neurips'"),
        ("[[figures]]\nname = '../a'", "line 3: name "),
        ("[[figures]]\nname = 'a'\nband = 'ci'\ncenter = 'iqm'", "line 4: band 'ci' is of the mean"),
        ("[[figures]]\nname = 'a'\nenvs = ['Cort']", "line 4: in the figure 'a', .*did you mean 'Cart'"),
        ("[[figures]]\nname = 'a'\nwidth = 3\nheight = 1\ncolumns = 1", "line 5: .*height must be at least"),
        ("[[figures]]\nname = 'a'\nkind = 'profiles'\nsmooth = 0.5", "line 5: smooth does not apply"),
        ("[[figures]]\nname = 'a'\nlines = [{ label = 'b' }]", "line 4: y or x"),
    ],
)
def test_a_wrong_entry_is_refused_with_its_line(store, tmp_path, text, message):
    (tmp_path / "study.toml").write_text(f"paths = ['{store}']\n{text}\n")
    done = cli("report", tmp_path / "study.toml", "-o", tmp_path / "report", "--reps", 20)
    assert done.status == 1 and re.search(message, done.err), done.err
    assert not (tmp_path / "report").exists()


@pytest.mark.parametrize("seeds", [1, 2, 5, 8])
def test_medians_iqms_and_quartiles_agree_with_numpy_and_scipy(seeds):
    values = np.random.default_rng(seeds).normal(size=(seeds, 4))
    values[2:, -1] = np.nan
    columns = [column[~np.isnan(column)] for column in values.T]
    median, iqm = (summarise(values, "quartiles", center=center) for center in ("median", "iqm"))
    found = [median["low"], median["value"], median["high"]]
    np.testing.assert_allclose(found, np.nanquantile(values, [0.25, 0.5, 0.75], axis=0))
    np.testing.assert_allclose(iqm["value"], [scipy.stats.trim_mean(column, 0.25) for column in columns])


@pytest.mark.parametrize(("fate", "words"), [("ends", "a seed ends"), ("nan", "a seed turns NaN")])
@pytest.mark.parametrize("last", [50, 99])
def test_a_lost_seed_is_marked_and_counted(tmp_path, fate, words, last):
    steps = np.arange(1, 101)
    with rollbook.start(tmp_path, algo="a", env="e", seeds=range(4)) as run:
        run.log_many({"eval/return": np.ones((4, 100))}, steps)
    with rollbook.start(tmp_path, algo="a", env="e", seed=4) as run:
        kept = slice(last if fate == "ends" else None)
        run.log_many({"eval/return": np.where(steps <= last, 1e6 + 1, np.nan)[kept]}, steps[kept])
    with collected():
        figure = rollbook.plot(tmp_path)
    thin, thick, mark = figure.axes[0].lines
    assert words in legend_of(figure) and "4–5 seeds" in figure.axes[0].get_ylabel()
    assert mark.get_xydata().tolist() == [[last, 200_001]]
    assert thin.get_ydata()[-1] == 1 and np.isfinite(thick.get_ydata()).sum() == last


def test_several_metrics_another_x_smoothing_and_published_scores(tmp_path):
    with rollbook.start(tmp_path / "runs", algo="a", env="e", seeds=[0, 1]) as run:
        run.log_many(
            {"reward": [[100, 0], [100, 0]], "cost": [[1, 2], [3, 4]], "kl": [[2, 5], [2, 5]]}, [1, 2]
        )
    (tmp_path / "old.csv").write_text("algo,env,seed,score\nold,e,0,10\nold,e,1,30\n")
    with collected() as found:
        analysis = Study(
            tmp_path / "runs", metric="reward", sources=[{"path": str(tmp_path / "old.csv")}]
        ).analyze()
        wanted = FigureSettings("f", metrics=("reward", "cost"), x="kl", x_multiplier=4, lines=[{"y": 500}])
        figure = plotting.drawn(analysis, wanted)
        smoothed = charts.chart_of(analysis, FigureSettings("f", smooth=0.9))
    assert [one.get_title() for one in figure.axes] == ["e: reward", "e: cost"]
    (reward, published, reference), (cost,) = (axes := figure.axes[0]).lines, figure.axes[1].lines
    assert reward.get_xydata().tolist() == [[8, 100], [20, 0]] and cost.get_xydata().tolist() == [
        [8, 2],
        [20, 3],
    ]
    assert reward.get_linestyle() != cost.get_linestyle() and axes.get_xlabel() == "kl × 4"
    assert list(legend_of(figure)) == ["a", "old", "reward", "cost"]
    assert (published.get_ydata()[0], reference.get_ydata()[0]) == (20, 500) and axes.get_ylim()[1] > 500
    assert list(smoothed.data["value"]) == pytest.approx([100, 90 / 1.9, 20])
    assert "smoothing with weight 0.9" in smoothed.caption and "transformed" not in {
        one.code for one in found
    }


def test_axes_are_shared_limited_and_scaled(store):
    cart, lake = rollbook.plot(store, sharey=True, xlim=(200, np.inf), xscale="log", show_seeds=True).axes
    assert cart.get_ylim() == lake.get_ylim() and cart.get_ylim()[0] < -10 and cart.get_ylim()[1] > 100
    assert (lake.get_xscale(), lake.get_xlim()[0]) == ("log", 200) and lake.get_xlim()[1] >= 1000
    assert [seed[-1, 1] for seed in cart.collections[0].get_segments()] == [0, 10, 20, 10]


def test_a_log_axis_set_afterwards_has_ordinary_ticks(store):
    figure = rollbook.plot(store, envs="Cart")
    figure.axes[0].set_yscale("log")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    assert "mathdefault" not in re.sub("<!--.*?-->", "", svg.getvalue())
    assert figure.axes[0].get_ylim()[0] > 0


def test_the_users_axes_and_settings_are_respected(store):
    with matplotlib.rc_context({"font.size": 13, "lines.linewidth": 3}):
        theirs = Figure()
        left, right = theirs.subplots(1, 2)
        left.set_title("Mine")
        assert rollbook.plot(store, ax=[left, right]) is theirs
        ours = rollbook.plot(store)
    assert (left.get_title(), right.get_title()) == ("Mine", "Lake") and left.spines["top"].get_visible()
    assert left.get_legend_handles_labels()[1] == ["a2c", "ppo"]
    for axes in (left, ours.axes[0]):
        assert axes.lines[0].get_linewidth() == 3 and axes.yaxis.label.get_fontsize() == 13
    with pytest.raises(ValueError, match="each of 2 envs"):
        rollbook.plot(store, ax=left)


def test_plot_draws_a_studys_first_figure_and_options_override_it(store):
    entries = [{"name": "a", "width": "neurips", "ylabel": "Return"}, {"name": "b", "envs": ["Lake"]}]
    study = Study(store, figures=entries)
    figure = rollbook.plot(study, width=4)
    assert (figure.get_figwidth(), figure.axes[0].get_ylabel()) == (4, "Return")
    assert [axes.get_title() for axes in rollbook.plot(study, figure="b").axes] == ["Lake"]


def test_many_envs_are_spread_over_pages(tmp_path):
    with rollbook.start(tmp_path, algo="a", seeds=[0, 1]) as run:
        run.log_many({f"eval/task{task}/success": [[0, 1], [0, 1]] for task in range(121)}, [1, 2])
    chart = charts.chart_of(Study(tmp_path, metric="eval/{env}/success").analyze(), FigureSettings("curves"))
    assert len(chart.more_pages) == 4 and chart.data["env"].nunique() == 121
    assert [axes.get_title() for axes in chart.more_pages[-1]().axes] == ["task120"]


def test_the_bins_are_spent_within_xlim_and_on_the_figures_own_clock(tmp_path):
    steps = np.arange(10_000)
    for algo, length in (("long", 10_000), ("short", 1_000)):
        with rollbook.start(tmp_path, algo=algo, env="e", seed=0) as run:
            run.log_many({"loss": (steps[:length] == 5_000) * 9.0}, steps[:length])
            run.log_many({"loss": [3, 3]}, [1, 2], clock="gradient_step")
    analysis = Study(tmp_path, metric="loss", clock="env_step").analyze()
    with collected():
        zoomed = figure_curves(analysis, FigureSettings("a", xlim=(19_920, 20_080), x_multiplier=4))
        on_updates = figure_curves(analysis, FigureSettings("b", clock="gradient_step"))
    long = next(curve for curve in zoomed.curves if curve.algo == "long")
    assert long.x.tolist() == list(range(19_920, 20_081, 4))
    assert long.value.tolist() == [0] * 20 + [9] + [0] * 20
    assert [curve.value.tolist() for curve in on_updates.curves] == [[3, 3]] * 2


def test_xlim_keeps_sparse_evaluations_and_says_truly_where_seeds_end(tmp_path):
    steps = [0, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000]
    for seed, count in enumerate([10, 10, 4]):
        with rollbook.start(tmp_path, algo="a", env="e", seed=seed) as run:
            run.log_many({"x": steps[:count]}, steps[:count])
    with collected():
        analysis = Study(tmp_path, metric="x").analyze()
        early, late = (
            figure_curves(analysis, FigureSettings("a", xlim=ends)).curves[0]
            for ends in ((10, 3_000), (1_000, np.inf))
        )
    assert early.value.tolist() == early.x.tolist() == steps[1:7]
    assert early.x[early.ends].tolist() == [100]
    assert late.n.tolist() == [2] * 5 and late.is_partial.all() and not late.turns_nan.any()


def test_the_budget_cuts_only_its_own_clock_and_two_clocks_share_no_axis(tmp_path):
    with rollbook.start(tmp_path / "runs", algo="a", env="e", seed=0) as run:
        run.log_many({"x": [1, 2, 3]}, [10, 20, 30])
        run.log_many({"x": [4, 5, 6], "loss": [7, 8, 9]}, [100, 200, 300], clock="update")
    figures = [{"name": "a", "clock": "update"}]
    study = Study(tmp_path / "runs", metric="x", until=20, metrics=[{"name": "loss"}], figures=figures)
    with collected() as found:
        analysis = study.analyze()
        assert analysis.scores["score"].tolist() == [2]
        assert analysis.others[0].scores["score"].tolist() == [9]
        chart = charts.chart_of(analysis, study.figures[0])
        assert chart.data["value"].tolist() == [4, 5, 6] and "cut" not in chart.caption
        assert rollbook.plot(study, clock="env_step").axes[0].get_xlim()[1] < 30
        with pytest.raises(ValueError, match="'x' counts env_step, 'loss' counts update"):
            figure_curves(analysis, FigureSettings("b", metrics=("x", "loss")))
    assert "budget-clock" in {one.code for one in found}


@pytest.mark.parametrize(
    ("size", "options", "panels"),
    [(9, {}, 1), (11, {}, 2), (11, {"yscale": "log"}, 1), (11, {"sharey": True}, 1)],
)
def test_metrics_of_very_different_size_get_a_panel_each(tmp_path, size, options, panels):
    with rollbook.start(tmp_path, algo="a", env="e", seed=0) as run:
        run.log_many({"small": [0.5, 1], "large": [1, size]}, [1, 2])
    figure = rollbook.plot(tmp_path, metrics=["small", "large"], **options)
    assert len(figure.axes) == panels
    assert_nothing_overlaps_or_is_cut_off(figure)


@pytest.mark.parametrize(("first", "xlim"), [(0, None), (1, None), (1, (100, 1000))])
def test_bins_on_a_log_axis_are_even_on_it(tmp_path, first, xlim):
    steps = np.arange(first, 100_001)
    with rollbook.start(tmp_path, algo="a", env="e", seed=0) as run:
        run.log_many({"eval/return": 2.0 * steps}, steps)
    analysis = Study(tmp_path, bins=20).analyze()
    assert analysis.binned.groups[0].x[0] > 2000  # These bins, which are cached, must not be reused.
    (curve,) = figure_curves(analysis, FigureSettings("f", xscale="log", xlim=xlim)).curves
    ratios = np.diff(np.log(curve.x[curve.x > 30]))
    assert len(ratios) >= (19 if xlim else 12) and ratios == pytest.approx(ratios.mean(), rel=0.1)
    assert curve.value == pytest.approx(2 * curve.x)


def test_shortened_names_stay_apart():
    names = [f"ppo {'layer_norm=True ' * 9}lr={lr} {'gae_lambda=0.95 ' * 9}" for lr in ("0.001", "0.003")]
    short = fitted_apart([*names, names[0]], 1.5, 8, 2)
    assert "0.001" in short[0] and "0.003" in short[1] and short[2] == short[0] and len(short[0]) < 50
    unbroken = [f"{'a' * 60}{sign}{'a' * 60}" for sign in "xy"]
    assert len(set(fitted_apart(unbroken, 1, 8, 1))) == 2
