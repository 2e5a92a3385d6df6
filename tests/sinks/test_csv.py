import pandas as pd
import pytest

import rollbook
from rollbook.sinks import CSV
from tests.sinks.reading import csv_rows


def start(root, sink=None, name="run", **options):
    return rollbook.start(root, name=name, resume=True, sinks=[sink or CSV()], **options)


def cells(path, *columns):
    return [tuple(row[column] for column in columns) for row in csv_rows(path)]


def test_a_late_key_leaves_earlier_cells_empty(tmp_path):
    with start(tmp_path, seed=4) as run:
        run.log_many({"loss": [0.1, float("nan")]}, [1, 10**10])
        run.log_episodes([5, 6], None, 20, split="eval")
        run.log({"loss": float("-inf")}, 3, clock="gradient_step")
        assert cells(run.path / "metrics.csv", "run", "seed", "clock", "step", "loss", "eval/return") == [
            ("run", "4", "env_step", "1", "0.1", ""),
            ("run", "4", "env_step", "10000000000", "nan", ""),
            ("run", "4", "env_step", "20", "", "5.0"),
            ("run", "4", "env_step", "20", "", "6.0"),
            ("run", "4", "gradient_step", "3", "-inf", ""),
        ]
    assert len(rollbook.load(tmp_path).runs()) == 1


@pytest.mark.parametrize("per_metric", [False, True])
def test_a_seed_axis_gives_a_row_per_seed(tmp_path, per_metric):
    with start(tmp_path, CSV(tmp_path / "out", per_metric=per_metric), seeds=[3, 7]) as run:
        run.log_many({"losses/q": [[1, 2], [3, 4]]}, [10, 20])
    path, column = ("losses/q.csv", "value") if per_metric else ("metrics.csv", "losses/q")
    table = pd.read_csv(tmp_path / "out" / path)
    assert table[["seed", "step", column]].to_numpy().tolist() == [
        [3, 10, 1],
        [3, 20, 2],
        [7, 10, 3],
        [7, 20, 4],
    ]


@pytest.mark.parametrize(
    "resave", [bytes, lambda saved: b"\xef\xbb\xbf" + saved.replace(b"\n", b"\r\n").rstrip()]
)
@pytest.mark.parametrize("key", ["a", "b"])
def test_resuming_continues_the_file_also_after_a_spreadsheet_saved_it(tmp_path, resave, key):
    path = tmp_path / "log.csv"
    with start(tmp_path, CSV(path)) as run:
        run.log({"a": 1}, 1)
    path.write_bytes(resave(path.read_bytes()))
    with start(tmp_path, CSV(path)) as run:
        run.log({key: 2}, 2)
    assert cells(path, "run", "step", "a") == [("run", "1", "1.0"), ("run", "2", "2.0" if key == "a" else "")]
    assert csv_rows(path)[1][key] == "2.0"


@pytest.mark.parametrize("per_metric", [False, True])
def test_a_rewind_moves_rows_aside_on_every_clock(tmp_path, per_metric):
    def train(run, steps):
        for step in steps:
            run.log({"loss": 1}, step)
            run.log({"loss": 1}, step * 100, clock="gradient_step")

    with start(tmp_path, CSV(per_metric=per_metric)) as run:
        train(run, [1, 2, 3, 4])
    with start(tmp_path, CSV(per_metric=per_metric)) as run:
        run.rewind(2)
        train(run, [3])
    path = run.path / ("metrics/loss.csv" if per_metric else "metrics.csv")
    assert pd.read_csv(path).step.tolist() == [1, 100, 2, 200, 3, 300]
    assert pd.read_csv(f"{path}.superseded").step.tolist() == [3, 4, 300, 400]


def test_starting_over_leaves_the_rows_of_other_runs(tmp_path):
    for name in ("first", "second", "second"):
        with start(tmp_path, CSV(tmp_path / "all.csv"), name) as run:
            run.restore()
            run.log({"loss": 1}, 1)
    assert cells(tmp_path / "all.csv", "run") == [("first",), ("second",)]
    assert cells(tmp_path / "all.csv.superseded", "run") == [("second",)]


def test_names_stay_text_and_distinct(tmp_path):
    names = ["=1+1", "'=1+1", "@a", "-x", 'a,"b"\nc', "a\rb", "step", "ε"]
    for step in (1, 2):
        with start(tmp_path, name="=run") as run:
            run.log(dict.fromkeys(names, -1), step, clock="+clock")
    first, second = csv_rows(run.path / "metrics.csv")
    assert list(first)[5:] == ["'=1+1", "''=1+1", "'@a", "'-x", 'a,"b"\nc', "a\rb", "metric.step", "ε"]
    assert (second["run"], second["clock"], second["step"], second["'-x"]) == (
        "'=run",
        "'+clock",
        "2",
        "-1.0",
    )


def test_each_metric_gets_a_file_of_its_own_inside_the_folder(tmp_path):
    names = ["../x", "/x", "x", "x/", "./x", "a//b", "a/b", "x.csv/y", "nul\0", "é" * 400, "é" * 401]
    folder = tmp_path / "deep" / "out"
    with start(tmp_path / "runs", CSV(folder, per_metric=True)) as run:
        run.log({name: index for index, name in enumerate(names)}, 1)
    files = list(tmp_path.rglob("*.csv"))
    assert all(folder in file.parents for file in files)
    assert sorted(float(csv_rows(file)[0]["value"]) for file in files) == list(range(len(names)))
