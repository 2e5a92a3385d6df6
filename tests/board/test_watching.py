"""Following runs as they appear, grow and end."""

import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tensorboardX import SummaryWriter

import rollbook
from rollbook.board.api import compare
from rollbook.cache.memory import decoded
from rollbook.live import watcher
from rollbook.store.io.local import LocalFolder
from rollbook.transfer.syncing import sync
from tests.board.helpers import Board, eventually, record
from tests.cluster.conftest import own_server  # noqa: F401
from tests.support import cli


def statuses(board):
    return {run: row["values"]["status"][0] for run, row in board.rows().items()}


def values(board, metric="loss", env="e"):
    return [
        line["value"]
        for line in board.get("curves", metric=metric, env=env, show="seeds").json().get("lines", [])
    ]


def test_a_run_is_followed_from_its_start_through_a_resume_to_its_removal(tmp_path):
    (tmp_path / "deep" / "down").mkdir(parents=True)
    board = Board(tmp_path)
    assert statuses(board) == {}
    with rollbook.start(tmp_path / "deep" / "down", name="run", env="e") as run:
        eventually(lambda: statuses(board) == {"deep/down/run": "running"})
        run.log({"loss": 1}, 1)
        eventually(lambda: board.rows() and values(board) == [[1]])
    eventually(lambda: statuses(board) == {"deep/down/run": "finished"})
    with rollbook.start(tmp_path / "deep" / "down", name="run", resume=True) as run:
        run.log({"loss": np.nan, "late": 5}, 2)
        eventually(lambda: board.rows()["deep/down/run"]["faults"])
        eventually(lambda: statuses(board) == {"deep/down/run": "running"} and values(board, "late") == [[5]])
    shutil.rmtree(tmp_path / "deep")
    eventually(lambda: statuses(board) == {})


def test_a_killed_run_turns_crashed_without_any_new_data(tmp_path):
    code = "import sys, rollbook; rollbook.start(sys.argv[1], name='run'); input()"
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], stdin=subprocess.PIPE) as training:
        board = Board(tmp_path)
        eventually(lambda: statuses(board) == {"run": "running"})
        training.kill()
    eventually(lambda: statuses(board) == {"run": "crashed"})


def test_other_tools_files_are_followed_too(tmp_path):
    table = tmp_path / "table" / "progress.csv"
    table.parent.mkdir()
    table.touch()
    board = Board(tmp_path)
    board.rows()
    table.write_text("step,reward\n1,5\n")
    with SummaryWriter(str(tmp_path / "events")) as writer:
        writer.add_scalar("loss", 1, 1)
    eventually(lambda: len(board.rows()) == 2)
    with table.open("a") as file:
        file.write("2,6\n")
    eventually(lambda: board.rows() and values(board, "reward", "unknown") == [[5, 6]])
    assert values(board, "loss", "unknown") == [[1]]


def test_only_what_changed_is_sent_and_only_what_was_added_is_read(tmp_path, monkeypatch):
    record(tmp_path, "ended", np.arange(1000.0), seed=1)
    with rollbook.start(tmp_path, name="live", algo="a", env="e", seed=0) as run:
        run.log_many({"loss": np.arange(200_000.0)}, np.arange(200_000))
        board = Board(tmp_path)
        assert board.rows() and board.curves()["points"] == 201_000
        mark = board.ask("runs")["mark"]
        read, reading = [], LocalFolder.read
        monkeypatch.setattr(LocalFolder, "read", lambda *given: read.append(reading(*given)) or read[-1])
        monkeypatch.setattr(LocalFolder, "open_arrow", lambda *_: 1 / 0)
        run.log_many({"loss": [1.0]}, [200_000])
        answer = eventually(lambda: (found := board.ask("runs", since=mark))["rows"] and found)
        assert (answer["overview"], [row["step"] for row in answer["rows"]]) == (None, [200_000])
        curves = board.curves()
        assert curves["points"] == 201_001 and not any(
            "cannot be read" in one["message"] for one in curves["findings"]
        )
        assert sum(map(len, read)) < 100_000  # The journal has 3.2 MB.
        monkeypatch.undo()
    with rollbook.start(tmp_path, name="ended", resume=True) as run:
        run.log({"loss": 1}, 1000)
        eventually(lambda: statuses(board)["ended"] == "running")
    eventually(lambda: statuses(board)["ended"] == "finished")
    assert list(board.rows()) == ["ended", "live"]


def test_a_long_watch_keeps_no_more_than_a_short_one(tmp_path):
    with rollbook.start(tmp_path, algo="a", env="e", seeds=[0, 1, 2]) as run:
        board, held = Board(tmp_path), []
        for step in range(8):
            run.log({"loss": 1.0}, step)
            asked = {
                "metric": "loss",
                "env": "e",
                "smooth": 0.1 + step % 2 / 10,
                "where": {"seed": ["0", "1"]},
            }
            while not board.rows() or board.get("curves", **asked).json().get("points") != 2 * (step + 1):
                pass
            held.append(sum("loss" in repr(key) for key in decoded._entries))
    assert 0 < held[-1] <= held[1]


def test_a_bucket_is_watched_and_its_attachments_are_served(tmp_path, own_server, monkeypatch):  # noqa: F811
    bucket = own_server.new_bucket() + "/runs"
    with rollbook.start(tmp_path / "runs", name="first", algo="a", env="e", seed=0) as run:
        run.log({"loss": 1, "other": 2}, 1)
        run.attach("note", "from afar", 1)
    sync(tmp_path / "runs", bucket)
    monkeypatch.setattr(watcher, "_REMOTE_ACTIVE_SECONDS", 0.1)
    board = Board(bucket)
    assert values(board) == [[1]]
    (card,) = board.ask("media", name="note", kind="text")["cards"]
    assert card["text"] == board.get("file", run="first", name=card["file"]).text == "from afar"
    record(tmp_path / "runs", "second", [3], seed=1)
    sync(tmp_path / "runs", bucket)
    eventually(lambda: board.rows() and values(board) == [[1], [3]])


def test_a_slow_comparison_holds_up_no_live_update(tmp_path, monkeypatch):
    record(tmp_path, "first", [1])
    began, may_end, scoring = threading.Event(), threading.Event(), compare.scoring

    def slowly(analysis):
        began.set()
        assert may_end.wait(60)
        return scoring(analysis)

    monkeypatch.setattr(compare, "scoring", slowly)
    board = Board(tmp_path)
    with board.client, ThreadPoolExecutor() as pool:
        comparison = pool.submit(board.ask, "compare", metric="loss")
        assert began.wait(60)
        record(tmp_path, "second", [3], seed=1)
        eventually(lambda: board.rows() and values(board) == [[1], [3]])
        assert not comparison.done()
        may_end.set()
        assert [row["n"] for row in comparison.result()["scores"]] == [1]


def test_nan_before_a_metrics_first_number_is_no_fault_anywhere(tmp_path):
    record(tmp_path, "leading", [np.nan, np.nan, 1, 2])
    record(tmp_path, "late", [1, 2, np.nan, np.nan], seed=1)
    assert [run for run, row in Board(tmp_path).rows().items() if row["faults"]] == ["late"]
    assert [fault["run"] for fault in json.loads(cli("diagnose", tmp_path, "--json").out)] == ["late"]
    assert [line.split()[0] for line in cli("ls", tmp_path).out.splitlines() if "NaN" in line] == ["late"]


def test_an_edit_of_the_study_file_shows_and_a_bad_one_is_told(tmp_path):
    record(tmp_path / "runs", "run", [1])
    (file := tmp_path / "study.toml").write_text('paths = ["runs"]')
    board = Board(file)

    def labels():
        return board.rows() and [group["label"] for group in board.ask("legend")["groups"]]

    assert labels() == ["a"]
    file.write_text('paths = ["runs"]\nmethods = [{ label = "Ours", where = { algo = "a" } }]')
    eventually(lambda: labels() == ["Ours"])
    file.write_text('paths = ["runs"]\nmethod = 1')
    assert "line 2" in eventually(board.messages)[0] and labels() == ["Ours"]


def test_a_tuned_methods_curve_follows_the_setting_that_takes_the_lead(tmp_path):
    record(tmp_path / "runs", "first", [5], lr=1)
    (file := tmp_path / "study.toml").write_text(
        'paths = ["runs"]\nmethods = [{ label = "a", tune = ["lr"] }]'
    )
    with rollbook.start(tmp_path / "runs", algo="a", env="e", seed=0, config={"lr": 2}) as run:
        run.log({"loss": 6}, 0)
        board = Board(file)
        assert board.rows() and values(board) == [[5]]
        run.log({"loss": 0}, 0)
        eventually(lambda: board.rows() and values(board) == [[6, 0]])
