import numpy as np
import pytest

import rollbook
from rollbook.report import write_report
from tests.report.stores import STEPS, ramp, score_table
from tests.support import python

CRASH = """
    import os, sys, rollbook
    run = rollbook.start(sys.argv[1], algo="ppo", env="Cart", seed=9, name="died", config={"lr": 0.1})
    run.log({"eval/return": 1.0}, step=300)
    os._exit(0)
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    root = tmp_path_factory.mktemp("troubled")
    ramp(root, "ppo", "Cart", [80, 84, 88, 90, 92, 96, 100], config={"lr": 0.1})
    python(CRASH, root)
    ramp(root, "a2c", "Cart", [10, 20, 30])
    ramp(root, "a2c", "Cart", [40])
    ramp(root, "a2c", "Cart", [np.nan], first_seed=4)
    rollbook.exclude(ramp(root, "a2c", "Cart", [1e6], first_seed=5).path, reason="wrong reward scale")
    ramp(root, "a2c", "Cart", [1], first_seed=6, metric="loss")
    ramp(root, "ppo", "Lake", [1], config={"lr": 0.1})
    # It ends lowest, after the highest peak.
    with rollbook.start(root, algo="peaky", env="Cart", seeds=[0, 1, 2]) as run:
        run.log_many({"eval/return": np.array([[500, 1], [510, 2], [520, 3]])}, STEPS[[0, 4]])
    return write_report(root, tmp_path_factory.mktemp("report"), reps=50)


@pytest.mark.parametrize(
    "finding",
    [
        "ppo on Cart: 1 of 8 seeds are unfinished",
        "On Cart, every run is scored at step 500",
        "(wrong reward scale)",
        "Aggregates cover 1 of 2 envs. No score: a2c on Lake; peaky on Lake.",
        "a2c on Cart: 1 of 4 seeds diverged",
        "a2c Cart: several runs have the same seed (0)",
        "With 'best' in place of 'final', these verdicts do not hold: ppo over peaky",
        "have no 'eval/return' and are left out",
    ],
)
def test_each_fault_is_found_once(report, finding):
    assert sum(finding in each.message for each in report.findings) == 1, report.findings


def test_findings_reach_the_page_and_the_methods(report):
    page = report.page.read_text()
    assert "7 of 8" in page and "wrong reward scale" in page
    assert "1 run is excluded" in report.methods
    assert "cover the 1 environment that all algorithms share" in report.methods
    assert "1 run is left out as unfinished" in report.methods


def test_algorithms_with_no_env_in_common_still_get_their_table(tmp_path):
    scores = score_table(["dqn", "sac"], ["Pong", "Hopper"]).query("(algo == 'dqn') == (env == 'Pong')")
    report = write_report(scores, tmp_path, reps=20)
    assert any("No environment has every algorithm" in one.message for one in report.findings)
    assert {file.stem for file in tmp_path.glob("tables/*.md")} == {"per_env", "seed_scores"}
