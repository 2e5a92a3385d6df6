"""The Sweep tab, in Chromium."""

import itertools
import json

import pytest
from playwright.sync_api import expect

from rollbook import Study
from tests.board.helpers import HOSTILE, Board, eventually, record, serving
from tests.support import cli

RATES, OPTIMIZERS = {1e-4: 10, 1e-3: 50, 1e-2: 30}, {"adam": 4, "<b>sgd</b>": 0}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A run scores the sum of its rate's worth, its optimizer's, and its seed."""
    root = tmp_path_factory.mktemp("sweep")
    for number, (lr, optimizer, seed) in enumerate(itertools.product(RATES, OPTIMIZERS, range(3))):
        record(
            root,
            str(number),
            [RATES[lr] + OPTIMIZERS[optimizer] + seed],
            algo=HOSTILE,
            seed=seed,
            lr=lr,
            optimizer=optimizer,
        )
    return root


@pytest.fixture(scope="module")
def url(root):
    with serving(root) as url:
        yield url


@pytest.mark.parametrize("keys", [[], ["lr"]])
def test_the_ranking_is_the_commands(root, keys):
    (printed,) = json.loads(cli("sweep", root, *(f"--by={key}" for key in keys), "--json").out)["sweeps"]
    answer, fields = (
        Board(root).ask("sweep", by=["algo", *keys]),
        ("config", "rank", "value", "low", "high", "tied"),
    )
    assert [[one[name] for name in fields] for one in answer["settings"]] == [
        [one[name] for name in fields] for one in printed["settings"]
    ]


def test_the_figures_show_what_each_key_does(show):
    page = show(tab="sweep", better="higher")

    def traces(title):
        return eventually(lambda: page.get_by_role("img", name=title).evaluate("plot => plot.data"))

    expect(page.locator(".winner")).to_contain_text("Best: lr=0.001 optimizer=adam")
    (effect,) = traces("Sensitivity to lr")
    assert (effect["x"], effect["y"]) == (list(RATES), pytest.approx([13, 53, 33]))
    assert min(effect["error_y"]["array"]) > 0
    assert traces("Two keys")[0]["z"] == [pytest.approx([11, 51, 31]), pytest.approx([15, 55, 35])]
    assert len(lines := traces("All settings")) == 6 and lines[-1]["y"] == pytest.approx([0.5, 1, 1])
    assert traces("Expected best")[0]["y"][::5] == pytest.approx([33, 55])
    expect(page.get_by_role("img", name="Sensitivity to optimizer").locator(".xtick").first).to_have_text(
        "<b>sgd</b>"
    )


def test_a_tuned_methods_curve_is_that_of_its_best_setting(root, tmp_path):
    method = {"label": "Ours", "where": {"algo": HOSTILE}, "tune": ["lr", "optimizer"]}
    (file := tmp_path / "study.toml").write_text(Study([root], better="higher", methods=[method]).to_toml())
    assert [(mean["label"], mean["value"]) for mean in Board(file).curves()["means"]] == [("Ours", [55])]
