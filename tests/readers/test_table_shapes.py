"""Tables whose runs, metrics or steps are not where most tables have them."""

import pandas as pd
import pytest

import rollbook
from tests.readers.files import labels, points, write


def rows(path, *columns):
    return sorted(rollbook.load(path).scalars()[list(columns)].values.tolist())


def test_lengths_that_mostly_grow_are_not_the_step(tmp_path):
    lengths = [10, 14, 30, 25, 60, 90, 80, 200]
    path = write(tmp_path / "a.csv", "episode,steps\n" + "".join(f"{n},{x}\n" for n, x in enumerate(lengths)))
    assert points(path) == {"steps": list(enumerate(lengths))}


def test_totals_of_runs_that_take_turns_are_the_step(tmp_path):
    lines = [f"{n},{seed},{(n + 1) * (10 + 9 * seed)},1\n" for n in range(6) for seed in range(4)]
    path = write(tmp_path / "a.csv", "episode,seed,steps,x\n" + "".join(lines))
    assert rollbook.load(path).where(seed=0).scalars("x").step.tolist() == [10, 20, 30, 40, 50, 60]


@pytest.mark.parametrize(
    ("header", "metric"), [("seed0,seed1", "value"), ("return_seed0,return_seed1", "return")]
)
def test_a_column_for_each_seed(tmp_path, header, metric):
    path = write(tmp_path / "ppo.csv", f"step,{header}\n5,1,2\n")
    assert rows(path, "algo", "seed", "metric", "value") == [["ppo", 0, metric, 1], ["ppo", 1, metric, 2]]


def test_a_long_table_whose_values_have_another_name(tmp_path):
    path = write(tmp_path / "a.csv", "step,metric,score\n1,a,3\n1,b,4\n")
    assert points(path) == {"a": [(1, 3)], "b": [(1, 4)]}


def test_model_and_trial_columns_divide_a_table(tmp_path):
    lines = [f"{model},{trial},{step},1\n" for model in "ab" for trial in (0, 1) for step in (1, 2)]
    path = write(tmp_path / "all.csv", "model,trial,step,x\n" + "".join(lines))
    assert sorted(algo for algo, _, _ in labels(path).values()) == ["a", "a", "b", "b"]


def test_rows_that_omit_the_only_label_stay_in_the_run(tmp_path):
    path = write(tmp_path / "a.csv", "step,env,x\n1,Pong,1\n2,,2\n3,Pong,3\n")
    assert labels(path) == {"a": (None, "Pong", None)} and points(path) == {"x": [(1, 1), (2, 2), (3, 3)]}


@pytest.mark.parametrize("orient", ["columns", "split", "records"])
def test_a_data_frame_saved_as_json(tmp_path, orient):
    pd.DataFrame({"step": [1, 2, 3], "x": [4, None, 6]}).to_json(tmp_path / "a.json", orient=orient)
    assert points(tmp_path) == {"x": [(1, 4), (3, 6)]}


def test_a_wandb_run_with_a_dash_in_its_name(tmp_path):
    header = [f"{run} - x{end}" for run in ("ppo", "sac - big") for end in ("", "__MIN", "__MAX")]
    path = write(tmp_path / "a.csv", f"Step,{','.join(header)}\n1,2,2,2,3,3,3\n")
    assert rows(path, "algo", "metric", "value") == [["ppo", "x", 2], ["sac - big", "x", 3]]


def test_a_column_with_commas_does_not_cast_doubt_on_the_others(tmp_path):
    path = write(tmp_path / "a.csv", 'step,layers,x\n1,"64,64",12.345\n2,"64,64",12.5\n')
    assert points(path)["x"] == [(1, 12.345), (2, 12.5)]


def test_a_saved_model_for_each_row_is_one_run(tmp_path):
    path = write(tmp_path / "a.csv", "step,model,x\n1,first.pt,5\n2,second.pt,6\n")
    assert labels(path) == {"a": (None, None, None)}
