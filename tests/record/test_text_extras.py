import csv
import enum
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import rollbook
from rollbook import sinks
from rollbook.store import episode_texts
from tests.support import cli


class Task(str, enum.Enum):
    REACH = "reach"


def tasks(root, **options):
    return rollbook.load(root).episodes(**options)["task"].fillna("-").tolist()


def test_texts_come_back_live_sealed_resumed_and_synced(tmp_path):
    store = tmp_path / "runs"
    with rollbook.start(store, name="r") as run:
        run.log_episodes(1.0, 5, 1, task=Task.REACH)
        run.log_episodes([2, 3, 4], 5, 2, task=["007", None, ""], success=1)
        run.log_episodes(5.0, 5, 3)
        run.checkpoint(3)
        run.log_episodes([6, 7], 5, 4, task=np.array(["lost", "é"]))
        assert tasks(store) == ["reach", "007", "-", "", "-", "lost", "é"]
    with rollbook.start(store, name="r", resume=True) as run:
        run.restore()
        run.log_episodes([8, 9], 5, 4, task=pd.Series(["=push", "reach"]))
    rollbook.sync(store, tmp_path / "copy")
    expected = ["reach", "007", "-", "", "-", "=push", "reach"]
    assert tasks(store) == tasks(tmp_path / "copy") == expected
    assert len(tasks(store, superseded=True)) == 9

    runs = rollbook.load(store)
    assert set(runs.metrics()["metric"]) == {"train/return", "train/length", "train/success"}
    assert runs.sql("""select sum("return") from episodes where task = 'reach'""").iloc[0, 0] == 10
    assert cli("export", store, "--table", "episodes", "-o", tmp_path / "e.parquet").status == 0
    exported = pd.read_parquet(tmp_path / "e.parquet").sort_values("return")
    assert exported["task"].fillna("-").tolist() == expected


def test_texts_follow_the_seed_axis_and_the_mask(tmp_path):
    with rollbook.start(tmp_path, seeds=[0, 1]) as run:
        mask = [[1, 0, 1], [0, 1, 1]]
        run.log_episodes([[1, 2, 3], [4, 5, 6]], None, 0, mask=mask, task=["a", "b", "c"])
    frame = rollbook.load(tmp_path).episodes()
    assert frame[["seed", "return", "task"]].values.tolist() == [
        [0, 1, "a"],
        [0, 3, "c"],
        [1, 5, "b"],
        [1, 6, "c"],
    ]


def test_an_extra_that_is_a_number_and_a_text_is_text(tmp_path):
    with rollbook.start(tmp_path, name="a") as run:
        run.log_episodes(1, 1, 0, task=3)
        run.log_episodes(1, 1, 1, task="reach")
    with rollbook.start(tmp_path, name="b") as run:
        run.log_episodes(1, 1, 2, task=0.5)
    assert tasks(tmp_path) == ["3", "reach", "0.5"]
    assert rollbook.load(tmp_path).sql("select task from episodes order by step")["task"].tolist() == tasks(
        tmp_path
    )


def test_sinks_get_the_texts_and_a_throttle_keeps_tasks_apart(tmp_path):
    seen = []
    throttle = sinks.Throttle(SimpleNamespace(write=seen.append, close=list), steps=100)
    with rollbook.start(
        tmp_path, sinks=[sinks.CSV(tmp_path / "m.csv"), sinks.TensorBoard(), throttle]
    ) as run:
        run.log_episodes([1, 10, 3], 1, 0, task=["=a", "b", "=a"])
    with open(tmp_path / "m.csv") as file:
        assert [row["train/task"] for row in csv.DictReader(file)] == ["'=a", "b", "'=a"]
    assert [(one.texts["task"][0], one.columns["return"][0]) for one in seen[1:]] == [("=a", 2), ("b", 10)]


def test_refusals_cost_no_earlier_episode(tmp_path, monkeypatch):
    monkeypatch.setattr(episode_texts, "MOST_TEXTS", 2)
    with rollbook.start(tmp_path) as run:
        run.log_episodes(1, 1, 0, task="a")
        for task, complaint in [
            ("x" * 1001, "limit is 1,000"),
            (["b", "c"], "2 different texts"),
            (["a", "a", "a"], r"task has shape \(3,\)"),
            (["a", 1], "task must be a number"),
        ]:
            with pytest.raises((TypeError, ValueError), match=complaint):
                run.log_episodes([1, 2], 1, 1, task=task)
    assert tasks(tmp_path) == ["a"]
