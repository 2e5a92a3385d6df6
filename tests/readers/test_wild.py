"""Public result folders, read with no flags. Their expected.json was computed without rollbook."""

import json
import re

import pytest

from tests.support import cli

CASES = [
    *(
        "crafter",
        "d3rlpy",
        "diva",
        "dopamine",
        "dreamerv2",
        "dreamerv3",
        "drqv2",
        "grpo",
        "ikostrikov",
        "mappo",
    ),
    *(
        "marl_eval",
        "mlflow_files",
        "mlflow_sqlite",
        "omnisafe",
        "ppopytorch",
        "procgen",
        "pytorchsac",
        "rl_games",
    ),
    *("rlkit", "rsl_rl", "sacred", "sb3_restarts", "simba", "td3", "tdmpc2", "unity", "wandb"),
]
# The notes of these cases allow another reading than their groups, which must then be a finding.
SAID = {
    "dopamine": "assumed",
    "dreamerv2": "assumed",
    "dreamerv3": "assumed",
    "ikostrikov": "kept-apart",
    "rlkit": "assumed",
    "rsl_rl": "assumed",
    "simba": "joined-envs",
    "unity": "assumed-seeds",
}


def words(label):
    return re.sub(r"[\W_]+", " ", label.lower())


def fits(row, group):
    return (
        row["n"] == group["seeds"]
        and row["score"] == pytest.approx(group["last"], rel=1e-6)
        and (group["env"] is None or words(group["env"]) == words(row["env"]))
        and (group["algo"] is None or f" {words(group['algo'])} " in f" {words(row['algo'])} ")
    )


@pytest.mark.parametrize("case", CASES)
def test_a_public_folder_is_right_with_no_flags(case, shared):
    groups = json.loads((shared / "wild/expected.json").read_text())[case]["groups"]
    done = cli("table", shared / "wild" / case, "--how", "last", "--json")
    assert done.status == 0, done.err
    rows = json.loads(done.out)
    if case == "mappo":  # Four attempts with one seed and different settings, which its note lets stay apart.
        assert {(row["algo"].split()[0], row["env"], row["n"]) for row in rows} == {
            ("rmappo", "simple_spread", 1)
        }
        return
    assert [group for group in groups if not any(fits(row, group) for row in rows)] == []
    assert len(rows) == len(groups)
    assert case not in SAID or SAID[case] in {finding["code"] for finding in rows[0]["findings"]}


LAYOUTS = (
    "aborts_as_seeds aborts_choose_metric capital_seed env_in_algo env_spelt_twice envs_as_algos headerless "
    "hidden_events time_prefix windowed_return"
)


@pytest.mark.parametrize("case", LAYOUTS.split())
def test_a_hard_layout_is_right_with_no_flags(case, shared):
    groups = json.loads((shared / "layouts/expected.json").read_text())[case]["groups"]
    rows = json.loads(cli("table", shared / "layouts" / case, "--how", "last", "--json").out)
    assert [group for group in groups if not any(fits(row, group) for row in rows)] == []
    assert len(rows) == len(groups)
