import csv
import json
import math
import os
import subprocess
import sys

import pandas as pd
import pytest

import rollbook
from tests.support import cli


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    for algo, lr in (("ppo", 0.001), ("ppo", 0.01), ("dqn", 0.001)):
        for seed in range(3):
            name = f"{algo}-{lr}-{seed}"
            with rollbook.start(root, name=name, algo=algo, env="Pong", seed=seed, config={"lr": lr}) as run:
                run.log_many({"loss": range(10)}, range(10))
                run.log_episodes(seed + lr * 1000, 5, 10, split="eval")
                run.checkpoint(10, epoch=2)
    return root


def as_json(*arguments):
    done = cli(*arguments, "--json")
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_ls(store):
    lines = cli("ls", store, "-w", "lr=1e-2", "-w", "seed=0,2", "--by", "lr").out.splitlines()
    assert [line.split() for line in lines[1:]] == [
        [f"ppo-0.01-{seed}", "ppo", "Pong", seed, "finished", "10", "0.01"] for seed in "02"
    ]
    assert [row["config"] for row in as_json("ls", store, "-w", "algo=dqn")] == [{"lr": 0.001}] * 3


def test_show(store):
    words = " ".join(cli("show", store, "dqn-0.001-1").out.split())
    for expected in ("seed 1", "lr 0.001", "epoch 2", "loss env_step 10", "python 3."):
        assert expected in words
    assert as_json("show", store / "dqn-0.001-1")["checkpoints"][0]["counters"] == {"epoch": 2}


def test_table(store):
    # Three consecutive numbers have a standard error of 1/√3, and t is 4.3027 for 2 degrees of freedom.
    rows = as_json("table", store, "--by", "lr")
    assert [(row["algo"], row["score"], row["n"]) for row in rows] == [
        ("dqn lr=0.001", 2, 3),
        ("ppo lr=0.001", 2, 3),
        ("ppo lr=0.01", 11, 3),
    ]
    assert rows[2]["high"] == pytest.approx(11 + 4.3027 / math.sqrt(3), abs=1e-4)
    done = cli("table", store)
    assert "[-0.48, 4.48]" in done.out
    assert "final eval/return (mean over the last 10% of steps)" in done.out
    assert "ppo lr=0.01" in done.out and "warning" not in done.err


def test_every_export_format_holds_every_point(tmp_path):
    values = [0.1 + 0.2, math.inf, -math.inf, math.nan, *range(25_000)]
    with rollbook.start(tmp_path / "runs") as run:
        run.log_many({"x": values}, range(2**53, 2**53 + len(values)))
    readers = {
        "csv": lambda path: list(csv.DictReader(path.read_text().splitlines())),
        "jsonl": lambda path: [
            json.loads(line, parse_constant=pytest.fail) for line in path.read_text().splitlines()
        ],
        "parquet": lambda path: pd.read_parquet(path).to_dict("records"),
    }
    for suffix, read in readers.items():
        assert cli("export", run.path, "-o", tmp_path / f"out.{suffix}").status == 0
        rows = read(tmp_path / f"out.{suffix}")
        assert [repr(float(row["value"])) for row in rows] == [repr(float(value)) for value in values]
        assert int(rows[1]["step"]) == 2**53 + 1


def test_a_late_key_leaves_earlier_cells_empty(store, tmp_path):
    cli("export", store / "dqn-0.001-1", "--wide", "-o", tmp_path / "wide.csv")
    rows = list(csv.DictReader((tmp_path / "wide.csv").read_text().splitlines()))
    assert [(row["loss"], row["eval/return"]) for row in rows] == [
        *((str(n), "") for n in range(10)),
        ("", "2"),
    ]


def test_users_text_stays_text(tmp_path):
    with rollbook.start(tmp_path / "runs", algo="=cmd()", env="\x1b[2J[red]", config={"note": "@x"}) as run:
        run.log({"+1": -1, "step": 2}, 0)
        run.log({"+1": -3}, 0)
    for flags, expected in (([], "'+1"), (["--wide"], "'+1"), (["--table", "runs"], "'@x")):
        cli("export", run.path, *flags, "-o", tmp_path / "out.csv")
        cells = [cell for row in csv.reader((tmp_path / "out.csv").read_text().splitlines()) for cell in row]
        assert {"'=cmd()", expected} <= set(cells)
        assert "runs" in flags or {"-1", "-3", "2"} <= set(cells)
    for command in (["ls"], ["show"], ["table", "-m", "+1"]):
        assert r"\x1b[2J[red]" in cli(*command, run.path).out


def test_sql(store):
    query = "select algo, count(*) n, max(step) last from scalars group by 1 order by 1"
    assert as_json("sql", store, query) == [
        {"algo": "dqn", "n": 30, "last": 9},
        {"algo": "ppo", "n": 60, "last": 9},
    ]


def test_check_names_a_missing_segment(tmp_path):
    with rollbook.start(tmp_path) as run:
        run.log({"x": 1}, 1)
    assert "no damage" in cli("check", tmp_path).out
    segment = next(run.path.glob("*.parquet"))
    segment.unlink()
    done = cli("check", tmp_path)
    assert done.status == 1
    assert f"{segment} is missing" in done.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["table", "-m", "los"], "did you mean 'loss'"),
        (["table", "-m", "loss", "--how", "mean"], "how cannot be 'mean'"),
        (["table", "-w", "algo=sac"], "none of the 9 runs"),
        (["table", "-w", "algo"], "KEY=VALUE"),
        (["ls", "no-such-folder"], "does not exist"),
        (["show"], "name one of these 9 runs"),
        (["export", "-o", "out.xlsx"], "cannot export as 'xlsx'"),
        (["export", "-m", "los"], "did you mean 'loss'"),
        (["sql", "selec 1"], "syntax error"),
    ],
)
def test_an_error_is_one_line(store, arguments, cause):
    done = cli(arguments[0], store, *arguments[1:])
    assert (done.status, done.out, done.err.count("\n")) == (1, "", 1)
    assert done.err.startswith("error: ")
    assert cause in done.err


def test_a_closed_pipe_is_no_error_message(tmp_path):
    with rollbook.start(tmp_path) as run:
        run.log_many({"x": range(50_000)}, range(50_000))
    command = [sys.executable, "-m", "rollbook", "export", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b'"run"')
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("env", "metric"),
    [("e", "eval/return"), ("train", "train/return"), ("Pong", "eval/Pong/return"), ("n", "return_n")],
)
def test_the_default_metric_whatever_the_env_is_called(tmp_path, env, metric):
    with rollbook.start(tmp_path, env=env) as run:
        run.log({metric: 1, "loss": 2}, 1)
    assert as_json("table", tmp_path)[0]["metric"] == metric


def test_table_on_another_clock_and_with_an_infinite_score(tmp_path):
    with rollbook.start(tmp_path, seeds=[0, 1]) as run:
        run.log({"x": 1}, 1)
        run.log({"x": math.inf}, 1, clock="update")
    (row,) = as_json("table", tmp_path, "-m", "x", "--clock", "update")
    assert (row["score"], row["n"], row["diverged"]) == (None, 0, 2)


def test_sql_prints_numbers_in_full(store):
    assert cli("sql", store, "select sum(step) + 10000000000, 1.5e9 + 0.25 from scalars").out.split()[
        -2:
    ] == [
        "10000000405",
        "1500000000.25",
    ]


def test_export_keeps_a_link_or_a_pipe_what_it_is(store, tmp_path):
    (tmp_path / "link.csv").symlink_to(tmp_path / "file.csv")
    os.mkfifo(tmp_path / "pipe.csv")
    pipe = os.open(tmp_path / "pipe.csv", os.O_RDONLY | os.O_NONBLOCK)
    for name in ("link.csv", "pipe.csv"):
        assert cli("export", store, "-m", "eval/return", "-o", tmp_path / name).status == 0
    assert os.read(pipe, 2**16) == (tmp_path / "file.csv").read_bytes()
    os.close(pipe)


def test_an_export_into_the_store_adds_no_runs(tmp_path):
    for labels in ({}, {"algo": "ppo", "seeds": [1, 2]}):
        with rollbook.start(tmp_path, **labels) as run:
            run.log({"x": 1}, 1)
    cli("export", tmp_path, "-o", tmp_path / "all.csv")
    with pytest.warns(rollbook.RollbookWarning, match="all.csv repeats runs"):
        assert len(rollbook.load(tmp_path).scalars()) == 3
