from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import scipy.stats
from PIL import Image

import rollbook
from rollbook.analysis import palette
from rollbook.report.figures import statistics as figures
from tests.report.layout import assert_nothing_overlaps_or_is_cut_off, legend_of
from tests.report.stores import AWKWARD, STEPS, ramp, score_table
from tests.support import cli, python


def test_a_panel_for_each_env_with_the_mean_and_t_interval(store):
    figure = rollbook.plot(store)
    cart, lake = figure.axes
    assert (cart.get_title(), lake.get_title()) == ("Cart", "Lake")
    assert cart.get_xlabel() == "Environment steps"
    assert cart.get_ylabel() == "eval/return\n(mean, 95% CI, 4 seeds)"
    colours = legend_of(figure)
    (line,) = [line for line in cart.lines if line.get_color() == colours["ppo"]]
    np.testing.assert_allclose(line.get_xydata(), np.c_[STEPS, STEPS * 0.09])
    band = cart.collections[1].get_paths()[0].vertices
    expected = scipy.stats.ttest_1samp([80, 90, 100, 90], 0).confidence_interval()
    assert sorted(set(band[band[:, 0] == 1000, 1])) == pytest.approx(list(expected))


def test_an_algorithm_keeps_its_colour_where_another_is_absent(tmp_path):
    ramp(tmp_path, "a", "One", [1, 2])
    ramp(tmp_path, "b", "One", [1, 2])
    ramp(tmp_path, "b", "Two", [1, 2])
    figure = rollbook.plot(tmp_path)
    colours = legend_of(figure)
    assert colours["a"] != colours["b"]
    assert [line.get_color() for line in figure.axes[1].lines] == [colours["b"]]


def test_config_keys_name_the_curves_as_they_name_scores(tmp_path):
    for config in ({"batch": 128}, {"batch": 32}, {}):
        ramp(tmp_path, "ppo", "Cart", [1, 2], config=config)
    runs = rollbook.load(tmp_path)
    names = list(legend_of(rollbook.plot(runs, by=["algo", "batch"])))
    assert names == ["ppo", "ppo batch=32", "ppo batch=128"]
    assert set(names) == set(runs.scores("eval/return", by=["algo", "env", "batch"]).algo)


def test_a_lone_point_is_drawn(tmp_path):
    ramp(tmp_path, "a", "One", [1, 3], steps=np.array([500]))
    assert rollbook.plot(tmp_path).axes[0].collections[-1].get_offsets().tolist() == [[500, 2]]


def test_styles_are_distinct_and_independent_of_order():
    labels = [f"lr={10.0**-power}" for power in range(24)]
    styles = palette.styles(labels)
    assert list(styles) == labels[::-1]
    assert styles == palette.styles(reversed(labels))
    assert len(set(styles.values())) == 24
    assert len({style.colour for style in palette.styles(labels[:12]).values()}) == 12


def test_the_palette_loads_no_matplotlib_and_a_plot_no_pyplot(store):
    code = """
        import sys, rollbook.analysis.palette
        print("matplotlib" in sys.modules)
        rollbook.plot(sys.argv[1])
        print("matplotlib.pyplot" in sys.modules)
    """
    assert python(code, store).split() == ["False", "False"]


def test_matplotlibs_settings_are_left_alone_and_papers_get_no_type_3_fonts(store, tmp_path):
    before = matplotlib.rcParams.copy()
    rollbook.plot(store).savefig(tmp_path / "curves.pdf")
    assert dict.items(matplotlib.rcParams) == dict.items(before)
    content = (tmp_path / "curves.pdf").read_bytes()
    assert b"/FontFile2" in content and b"/Type3" not in content and b"/Subtype /Image" not in content


@pytest.mark.parametrize(("algos", "envs"), [(2, 1), (12, 1), (3, 3), (12, 26)])
def test_curves_fit_their_figure(tmp_path, algos, envs):
    names = [*AWKWARD, *"ABCDE"][:algos]
    for index in range(envs):
        # Every algorithm is on the first env, which is enough for the legend.
        for algo in names[: 1 if index else None]:
            ramp(
                tmp_path, algo, f"ChopperCommandNoFrameskip-v{index}", [-40_000, -45_000], steps=STEPS * 2500
            )
    figure = rollbook.plot(tmp_path)
    assert {"".join(name.split()) for name in legend_of(figure)} == {"".join(name.split()) for name in names}
    assert_nothing_overlaps_or_is_cut_off(figure)


@pytest.mark.parametrize("algos", [2, 12])
def test_statistics_fit_their_figures(algos):
    names = [*AWKWARD, *"ABCDE"][-algos:]
    scores, styles = score_table(names, ["env"]), palette.styles(names)
    aggregates = rollbook.stats.aggregate(scores, reps=50)
    pairs = aggregates[aggregates.statistic == "iqm"].assign(
        a=names, b=names[::-1], value=0.5, low=0.2, high=0.9
    )
    profiles = rollbook.stats.profile(scores, np.linspace(-3000, 0, 9), reps=50)
    assert_nothing_overlaps_or_is_cut_off(
        figures.aggregate_figure(aggregates, "eval/return", figures.Look(styles))
    )
    assert_nothing_overlaps_or_is_cut_off(figures.improvement_figure(pairs, figures.Look(styles)))
    assert_nothing_overlaps_or_is_cut_off(
        figures.lines_figure(profiles, "threshold", ("eval/return", "Share"), figures.Look(styles))
    )


def test_the_command_writes_each_format(store, tmp_path):
    for name in ("a.png", "new/a.PDF", "a.svg"):
        done = cli("plot", store, "-o", tmp_path / name, "--where", "env=Cart", "--band", "minmax")
        assert (done.status, done.err) == (0, "Using the evaluation return, eval/return.\n")
    with Image.open(tmp_path / "a.png") as image:
        assert (0x00, 0x72, 0xB2) in {colour for _, colour in image.convert("RGB").getcolors(2**24)}
    assert (tmp_path / "new/a.PDF").read_bytes().startswith(b"%PDF")
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "a.gif"], ".png, .pdf or .svg"),
        (["-m", "eval/retrun"], "did you mean 'eval/return'"),
        (["--columns", "0"], "columns cannot be 0"),
    ],
)
def test_the_command_refuses_in_one_line(store, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    done = cli("plot", store, *arguments)
    assert done.status == 1 and message in done.err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_too_many_curves_are_refused(tmp_path):
    ramp(tmp_path, "a", "One", range(49))
    with pytest.raises(ValueError, match=r"at most 48.*there are 49"):
        rollbook.plot(tmp_path, by="seed")
