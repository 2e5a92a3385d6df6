"""Every tab passes axe-core, in both themes and on a phone."""

import contextlib

import numpy as np
import pytest
from playwright.sync_api import expect

import rollbook
from rollbook.transfer.annotations import exclude
from tests.accessibility import violations
from tests.board.helpers import serving

READY = {
    "curves": ".scatterlayer .trace",
    "runs": ".fault",
    "episodes": ".heatmaplayer image",
    "compare": ".verdict",
    "media": ".rows td",
    "sweep": ".scatterlayer .trace",
    "rollouts": ".rollout details",
    "run": "pre.error",
}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Between them, the runs have every tone of badge."""
    root = tmp_path_factory.mktemp("accessibility")
    for number in range(12):
        labels = {"name": f"run{number}", "algo": "abc"[number // 5], "env": "e", "seed": number % 3}
        with (
            contextlib.suppress(MemoryError),
            rollbook.start(root, config={"lr": number % 2}, **labels) as run,
        ):
            run.log_episodes(np.arange(10.0) + number, None, np.arange(10))
            run.log_many({"loss": [1, np.nan if number == 1 else 1]}, [1, 2])
            if number == 0:
                run.attach("completions", [{"prompt": "Why?", "reward": 0.5}], 1)
                run.attach("note", "Some text", 1)
                chat = [{"role": "tool", "content": "4"}]
                run.log_rollouts(
                    [0, 1], [3, 3], 1, prompts=["Why?"] * 2, completions=["So", chat], split="test"
                )
                raise MemoryError
    exclude(root / "run2", "wrong reward")
    with rollbook.start(root, name="running", algo="a", env="e", seed=9), serving(root) as url:
        yield url


@pytest.mark.parametrize("tab", READY)
def test_a_tab_breaks_no_rule(show, tab):
    page = show(tab="runs" if tab == "run" else tab, off=["c"])
    if tab == "run":
        page.locator("tbody").get_by_role("link", name="run0").click()
    expect(page.locator(READY[tab]).first).to_be_attached()
    found = violations(page)
    page.get_by_label("Light or dark").click()
    page.set_viewport_size({"width": 390, "height": 760})
    found += violations(page)
    assert not found, "\n".join(found)
