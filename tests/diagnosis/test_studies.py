"""A study says what should rise and what should fall, and every front end's diagnosis follows it."""

import json
import re

import numpy as np
import pytest

import rollbook
from rollbook import Study
from rollbook.analysis.fault_check import check_faults
from tests.board.helpers import Board
from tests.support import cli

STEPS = np.arange(1, 101)
RISES = np.minimum(STEPS, 30.0)
FALLS = np.where(STEPS < 70, RISES, 0.0)


def collapsed(text):
    return set(re.findall(r"(\S+) collapses", text))


def study_file(folder, values, keys):
    with rollbook.start(folder / "runs", algo="a", env="e", seed=0) as run:
        run.log_many(values, STEPS)
    (folder / "study.toml").write_text(f'paths = ["runs"]\n{keys}')
    return folder / "study.toml"


@pytest.mark.parametrize(
    ("values", "keys", "expected"),
    [
        ({"eval/return": RISES, "coverage": FALLS}, "", set()),
        ({"eval/return": RISES, "coverage": FALLS}, 'metric = "coverage"', {"coverage"}),
        ({"eval/return": FALLS, "coverage": RISES}, 'metric = "coverage"', {"eval/return"}),
        ({"x/solved": RISES, "y/solved": FALLS}, 'metric = "{env}/solved"', {"y/solved"}),
        ({"eval/return": RISES, "cost": FALLS}, 'metric = "cost"', set()),
        ({"eval/return": RISES, "delay": FALLS}, 'metric = "delay"\nbetter = "lower"', set()),
        ({"eval/return": FALLS, "delay": RISES}, 'metric = "delay"\nbetter = "lower"', {"eval/return"}),
        ({"eval/return": FALLS, "train/return": FALLS}, 'metric = "eval/return"\nbetter = "lower"', set()),
        ({"eval/return": FALLS}, 'better = "lower"', set()),
    ],
)
def test_only_the_fall_of_what_should_rise_is_a_collapse(tmp_path, values, keys, expected):
    file = study_file(tmp_path, values, keys)
    study = Study.load(file)
    assert {fault["metric"] for fault in json.loads(cli("diagnose", file, "--json").out)} == expected
    assert collapsed(cli("show", file).out) == expected
    assert collapsed(cli("watch", file, "--once").out) == expected
    assert {fault["metric"] for row in Board(file).rows().values() for fault in row["faults"]} == expected
    found = check_faults(study.analyze().runs, study)
    assert collapsed(" ".join(one.message for one in found)) == expected


def test_a_metric_that_is_only_watched_may_fall(tmp_path):
    file = study_file(tmp_path, {"entropy": FALLS, "coverage": FALLS + 1}, 'metric = "coverage"')
    assert collapsed(cli("watch", file, "--once", "-m", "entropy").out) == {"coverage"}
    assert collapsed(cli("watch", tmp_path / "runs", "--once", "-m", "entropy").out) == set()
