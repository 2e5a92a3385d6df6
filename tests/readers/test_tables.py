import json
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rollbook
from rollbook.readers.tabular import delimited
from tests.readers.files import START, append, by_metric, labels, points, told, write

CLEAN = "step,loss,récompense\n1000,0.5,-3\n2000,1234.25,\n3000,0.125,7\n"
POINTS = {"loss": [(1000, 0.5), (2000, 1234.25), (3000, 0.125)], "récompense": [(1000, -3), (3000, 7)]}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("000", ".000").replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace("000", "\xa0000").replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"').replace("2000", '"2,000"'),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "header case and spaces": CLEAN.replace("step,loss,", " Step , loss, "),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Results, second try\nSteps,3000\n\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + SEMICOLONS,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "no final newline": CLEAN.rstrip(),
    "numpy.savetxt": "# " + CLEAN.replace("3000", "3.0e+03"),
    "repeated header": CLEAN.replace("2000", "step,loss,récompense\n2000"),
    "header in another order": CLEAN.replace("3000,0.125,7", "récompense,step,loss\n7,3000,0.125"),
    "typeset minus": CLEAN.replace("-3", "−3"),
    "data frame index": ",step,loss,récompense\n0,1000,0.5,-3\n1,2000,1234.25,n/a\n2,3000,0.125,7\n",
}


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(delimited, "_LARGE", 0)


@pytest.mark.parametrize("form", SAVED)
def test_tables_as_people_save_them(tmp_path, any_size, form):
    assert points(write(tmp_path / "日志 (2).CSV", SAVED[form])) == POINTS


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2500,1,2,3", "4 fields where the header has 3"),
        ("2500,1", "2 fields"),
        ("2500,#DIV/0!,", "'#DIV/0!' in column 'loss' is not a number"),
        (",1,2", "no step"),
        ("-5,1,2", "the step -5"),
        ("2.5,1,2", "not a whole number"),
        ('2500,"cut off', "quoted cell"),
        ("25\0\0\0,1,2", "zero bytes"),
    ],
)
def test_a_bad_row_is_reported_and_the_rest_loads(tmp_path, any_size, row, message):
    path = write(tmp_path / "a.csv", CLEAN.replace("3000", f"{row}\n3000"))
    found, said = told(lambda: points(path))
    assert found == POINTS
    assert f"{path}, line 4" in said and message in said


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('step,x\n1,"1,234"\n', "decimal mark or a thousands separator"),
        ("step;x;y;z\n1;1.234;0,5;0.5\n", "decimal mark or a thousands separator"),
        ("step,x\n1,12 %\n", "'12 %'"),
        ("step,x\n1,tensor(0.5)\n", "'tensor(0.5)'"),
    ],
)
def test_what_is_ambiguous_is_named_and_not_guessed(tmp_path, any_size, content, message):
    found, said = told(lambda: points(write(tmp_path / "a.csv", content)))
    assert "x" not in found and message in said


def test_other_encodings_are_named(tmp_path, any_size):
    with pytest.raises(ValueError, match="not UTF-8"):
        rollbook.load(write(tmp_path / "a.csv", CLEAN.encode("utf-16")))
    found, said = told(lambda: points(write(tmp_path / "b.csv", CLEAN.encode("cp1252"))))
    assert found["loss"] == POINTS["loss"] and "not UTF-8" in said


def test_exact_steps_and_non_finite_values(tmp_path, any_size):
    found = points(write(tmp_path / "a.csv", f"step,x\n1,nan\n10000000000,-inf\n{2**53 + 1},inf\n"))["x"]
    assert math.isnan(found[0][1]) and found[1:] == [(10**10, -math.inf), (2**53 + 1, math.inf)]


@pytest.mark.parametrize(
    ("header", "step", "clock"),
    [
        ("Epoch,TotalEnvInteracts", 1, "env_step"),
        ("_step,global_step", 1, "env_step"),
        ("time/total_timesteps,time/iterations", 0, "env_step"),
        ("epoch,step", 1, "env_step"),
        ("Epoch,TotalSteps", 1, "env_step"),
        ("Epoch,exploration/num steps total", 1, "env_step"),
        ("other,Timesteps (total)", 1, "env_step"),
        ("other,train/step", 1, "env_step"),
        ("_step,train/step", 0, "env_step"),
        ("Episode,other", 0, "episode"),
        ("other,training_iteration", 1, "iteration"),
    ],
)
def test_usual_step_columns(tmp_path, header, step, clock):
    frame = rollbook.load(write(tmp_path / "a.csv", f"{header},x\n1,100,0\n2,200,0\n")).scalars("x")
    assert frame.step.tolist() == [[1, 2], [100, 200]][step] and set(frame.clock) == {clock}


def test_steps_that_are_episode_lengths_are_not_the_step(tmp_path):
    path = write(tmp_path / "a.csv", "episode,steps\n1,30\n2,12\n3,45\n4,20\n5,21\n")
    assert points(path) == {"steps": [(1, 30), (2, 12), (3, 45), (4, 20), (5, 21)]}


def test_no_step_column(tmp_path):
    write(tmp_path / "a.csv", "n,loss\n5,0.5\n6,0.25\n")
    with pytest.raises(ValueError, match=r"n, loss.*step="):
        rollbook.load(tmp_path)
    assert points(tmp_path, step="N") == {"loss": [(5, 0.5), (6, 0.25)]}
    assert points(tmp_path, step="row") == {"loss": [(0, 0.5), (1, 0.25)], "n": [(0, 5), (1, 6)]}


def test_a_misspelt_step_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no column 'stpe'"):
        rollbook.load(write(tmp_path / "a.csv", CLEAN), step="stpe")


def test_unrelated_files_do_not_stop_the_runs(tmp_path):
    write(tmp_path / "run.csv", CLEAN)
    write(tmp_path / "people.csv", "name,age\nA,3\n")
    write(tmp_path / "broken.parquet", "PAR1")
    write(tmp_path / "requirements.txt", "numpy\n")
    write(tmp_path / "wandb-summary.json", '{"_step": 5, "loss": 1}')
    found, said = told(lambda: points(tmp_path))
    assert found == POINTS
    assert "people.csv" in said and "broken.parquet" in said and "requirements" not in said


LONG = pd.DataFrame(
    [
        (a, "ALE/Pong-v5", s, t, m, t + s + len(a))
        for a in ("ppo", "impala")
        for s in (0, 1)
        for t in (1, 2)
        for m in "xy"
    ],
    columns=["Algorithm", "env", "seed", "step", "metric", "value"],
)
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records", indent=1),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("wide", [False, True])
def test_one_table_with_many_runs(tmp_path, any_size, suffix, wide):
    keys = ["Algorithm", "env", "seed", "step"]
    frame = LONG.pivot(index=keys, columns="metric", values="value").reset_index() if wide else LONG
    WRITERS[suffix](frame, tmp_path / f"all.{suffix}")
    runs = rollbook.load(tmp_path)
    found = runs.scalars()[["algo", "env", "seed", "step", "metric", "value"]]
    assert len(runs) == 4 and sorted(found.values.tolist()) == sorted(LONG.values.tolist())


def test_a_seed_for_each_episode_is_one_run(tmp_path):
    write(tmp_path / "a.csv", "episode,seed,x\n" + "".join(f"{n},{n + 100},1\n" for n in range(30)))
    assert len(rollbook.load(tmp_path)) == 1


@pytest.mark.parametrize("time", [START, START * 1000, "2023-11-14 22:13:20", "2023-11-15T00:13:20+02:00"])
def test_wall_times(tmp_path, any_size, time):
    frame = rollbook.load(write(tmp_path / "a.csv", f"step,timestamp,x\n1,{time},5\n")).scalars()
    assert frame[["metric", "time"]].values.tolist() == [["x", START]]


def test_json_lines_with_nesting_late_keys_and_damage(tmp_path):
    rows = [{"step": 1, "a": {"b": 1}, "list": [1, 2], "text": "x"}, {"step": 2, "late": 2, "a": {"b": None}}]
    write(tmp_path / "m.jsonl", f'{json.dumps(rows[0])}\n[1]\n{json.dumps(rows[1])}\n{{"step": 3, "la')
    found, said = told(lambda: points(tmp_path))
    assert found == {"a/b": [(1, 1)], "late": [(2, 2)]} and "line 2" in said and "at 4" in said


@pytest.mark.filterwarnings("error::UserWarning")
def test_parquet_types(tmp_path):
    columns = {
        "seed": pa.nulls(2, pa.int64()),
        "step": [1, 2**53 + 1],
        "x": [None, 2.0],
        "done": [True, False],
        "lists": [[1], [2]],
    }
    times = pa.array([START * 10**6] * 2, pa.timestamp("us"))
    pq.write_table(pa.table(columns | {"timestamp": times}), tmp_path / "a.parquet")
    frame = rollbook.load(tmp_path).scalars()
    assert by_metric(frame) == {"x": [(2**53 + 1, 2)], "done": [(1, 1), (2**53 + 1, 0)]}
    assert set(frame.time) == {START}


def test_limits(tmp_path):
    zeros = pa.table({name: np.zeros(1_000_000, np.int8) for name in ("step", "x")})
    with pq.ParquetWriter(tmp_path / "a.parquet", zeros.schema) as writer:
        for _ in range(17):
            writer.write_table(zeros)
    with pytest.raises(ValueError, match="limit of 256 MB"):
        rollbook.load(tmp_path / "a.parquet")
    found, said = told(lambda: points(write(tmp_path / "a.csv", CLEAN + "9" * (17 << 20))))
    assert found == POINTS and "limit of 16 MB" in said


def test_tensorboard_downloads_of_one_run_are_joined(tmp_path):
    for tag in ("loss", "rollout_ep_rew_mean"):
        write(tmp_path / f"run-PPO_1-tag-{tag}.csv", f"Wall time,Step,Value\n{START}.5,10,2\n")
    frame = rollbook.load(tmp_path).scalars()
    assert frame[["run", "algo", "metric", "step", "time", "value"]].values.tolist() == [
        ["PPO_1", "PPO", tag, 10, START + 0.5, 2] for tag in ("loss", "rollout_ep_rew_mean")
    ]


def test_wandb_chart_export_has_a_run_for_each_column(tmp_path):
    header = ",".join(f'"sac_seed{seed} - a/b{end}"' for seed in (1, 2) for end in ("", "__MIN", "__MAX"))
    write(
        tmp_path / "export.csv", f'"Step",{header}\n"5","1","1","1","","",""\n"6","2","2","2","3","3","3"\n'
    )
    found = rollbook.load(tmp_path).scalars()[["algo", "seed", "metric", "step", "value"]]
    assert found.values.tolist() == [
        ["sac", 1, "a/b", 5, 1],
        ["sac", 1, "a/b", 6, 2],
        ["sac", 2, "a/b", 6, 3],
    ]


def test_lightning(tmp_path):
    write(tmp_path / "version_0/metrics.csv", "epoch,step,loss,val\n0,49,0.5,\n0,49,,0.75\n1,99,0.25,\n")
    write(tmp_path / "version_0/hparams.yaml", "seed: 4\nlr: 1e-3\n")
    assert points(tmp_path)["val"] == [(49, 0.75)]
    assert rollbook.load(tmp_path).infos()[0].config == {"seed": 4, "lr": 0.001}


def test_train_and_eval_tables_are_one_run_and_stay_apart(tmp_path):
    write(tmp_path / "seed1/train.csv", "step,reward,fps\n1,1,9\n")
    write(tmp_path / "seed1/eval.csv", "step,reward\n1,2\n")
    assert labels(tmp_path) == {"seed1": (None, None, 1)}
    assert points(tmp_path) == {"train/reward": [(1, 1)], "eval/reward": [(1, 2)], "fps": [(1, 9)]}


def test_rows_added_later_are_seen(tmp_path):
    path = write(tmp_path / "a.csv", "step,x\n")
    runs = rollbook.load(tmp_path)
    assert "a.csv is empty" in told(runs.scalars)[1]
    append(path, "1,5\n")
    assert by_metric(runs.scalars()) == {"x": [(1, 5)]}


@settings(max_examples=80)
@given(
    st.sampled_from(["csv", "jsonl"]),
    st.integers(0, 19),
    st.integers(0, 8),
    st.binary(min_size=1, max_size=6),
)
def test_a_damaged_line_costs_no_other(tmp_path_factory, suffix, row, at, junk):
    form = "{},{}.5\n" if suffix == "csv" else '{{"step": {}, "x": {}.5}}\n'
    lines = [form.format(1000 + step, step).encode() for step in range(20)]
    lines[row] = lines[row][: min(at, 7)] + junk + lines[row][min(at, 7) :]
    path = write(
        tmp_path_factory.getbasetemp() / f"damaged.{suffix}",
        b"step,x\n" * (suffix == "csv") + b"".join(lines),
    )
    found, _ = told(lambda: points(path))
    assert set(found["x"]) >= {(1000 + step, step + 0.5) for step in range(20) if step != row}
