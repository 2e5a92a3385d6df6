import math
import os
import pickle

import pytest
from wandb.proto.wandb_internal_pb2 import Record

import rollbook
from rollbook.readers.formats.wandb import framing
from tests.readers.files import START, append, by_metric, event_file, labels, points, scalar, told, write
from tests.readers.wandb_files import BLOCK, log_bytes, row, run_record, write_run
from tests.support import python

CONFIG = {"algo": "ppo", "env_id": "Pong-v5", "seed": 3}


def rows(count, start=0):
    return [row(index, {"global_step": 10 * index, "x": index / 4}) for index in range(start, count)]


def expected(count):
    return [(10 * index, index / 4) for index in range(count)]


def clocks(path):
    return {
        (each.metric, each.clock) for _, counts in rollbook.load(path).metrics_by_run() for each in counts
    }


def test_a_run_of_the_real_package(tmp_path):
    script = """
        import sys, wandb
        config = {"algo": "ppo", "env": {"id": "Pong-v5"}}
        with wandb.init(dir=sys.argv[1], config=config) as run:
            run.config.update({"seed": 3})
            run.define_metric("eval/*", step_metric="epoch")
            for i in range(400):
                run.log({"global_step": 10 * i, "x": i / 4, "a": {"b": -i}, "on": True, "text": "1"})
            run.log({"inf": -float("inf"), "nan": float("nan"), "h": wandb.Histogram([1, 2])})
            run.log({"epoch": 2, "eval/return": 1e-7})
    """
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": str(tmp_path / ".home")}
    python(script, tmp_path, env=os.environ | offline)
    (info,) = rollbook.load(tmp_path).infos()
    assert (info.algo, info.env, info.seeds) == ("ppo", "Pong-v5", (3,))
    assert (info.status, info.last_step) == ("finished", 3990)
    found = points(tmp_path)
    assert found.keys() == {"global_step", "x", "a.b", "on", "inf", "nan", "epoch", "eval/return"}
    assert found["x"] == expected(400) and found["a.b"][-1] == (3990, -399) and found["on"][0] == (0, 1)
    assert found["inf"] == [(3990, -math.inf)] and math.isnan(found["nan"][0][1])
    assert found["eval/return"] == [(2, 1e-7)] and ("eval/return", "epoch") in clocks(tmp_path)


def test_older_dicts_and_newer_typed_values(tmp_path):
    old = row(0, {"a": {"b": 1, "c": "text"}, "video": {"size": 5, "_type": "video-file"}, "list": [1]})
    typed = [{"number": 0.5}, {"integer": -7}, {"boolean": True}, {"json": "2.5"}, {"text": "3"}]
    new = Record(history={"item": [{"nested_key": ["t", str(n)]} | value for n, value in enumerate(typed)]})
    new.history.item.add(key="_step", integer=1)
    write_run(tmp_path, [old, new])
    assert points(tmp_path) == {"a.b": [(0, 1)]} | {
        f"t.{n}": [(1, v)] for n, v in enumerate([0.5, -7, 1, 2.5])
    }


@pytest.mark.parametrize(
    ("make", "clock", "last"),
    [
        (lambda i: row(i, {"x": 1}), "log_call", 19),
        (lambda i: row(500 * i, {"x": 1, "episode": i}), "env_step", 9500),
        (lambda i: row(i, {"x": 1, "Steps": 100 * i}), "env_step", 1900),
        (lambda i: row(i, {"x": 1, "timesteps": 200, "episode": i + 1}), "episode", 20),
        (lambda i: row(i, {"x": 1, "timesteps": 20 + i % 2, "episode": i + 1}), "episode", 20),
        (lambda i: row(5 * i, {"x": 1, "epoch": 5 * i}), "epoch", 95),
        (lambda i: row(i, {"x": 1, "train/global_step": 2 * i}), "gradient_step", 38),
    ],
)
def test_what_the_steps_count(tmp_path, make, clock, last):
    write_run(tmp_path, map(make, range(20)))
    assert ("x", clock) in clocks(tmp_path) and points(tmp_path)["x"][-1] == (last, 1)


def test_a_growing_file_gives_each_point_once(tmp_path, monkeypatch):
    monkeypatch.setattr(framing, "_CHUNK", 2 * BLOCK)
    long = row(700, {"global_step": 7000, "x": 175, "text": "a" * 5 * BLOCK})
    content = log_bytes([*rows(700), long, *rows(1400, 701)])
    path = write_run(tmp_path, [])
    path.write_bytes(b"")
    runs, counts = rollbook.load(tmp_path), []
    for end in (3, 200, BLOCK, BLOCK + 3, 3 * BLOCK, 4 * BLOCK + 9, len(content) - 1, len(content)):
        append(path, content[path.stat().st_size : end])
        found, said = told(lambda: by_metric(runs.scalars()).get("x", []))
        assert found == expected(len(found)) and "damaged" not in said
        counts.append(len(found))
    assert counts[4:] == [700, 700, 1399, 1400] and not said
    path.write_bytes(log_bytes(rows(5)))
    assert by_metric(pickle.loads(pickle.dumps(runs)).scalars())["x"] == expected(5)


def test_damage_costs_the_rest_of_its_block(tmp_path):
    path = write_run(tmp_path, [*rows(2000), b"\x12\x7fshort"])
    content = bytearray(path.read_bytes())
    content[BLOCK + 20_000] ^= 1
    path.write_bytes(content)
    found, said = told(lambda: points(tmp_path)["x"])
    assert set(found) < set(expected(2000)) and len(found) > 1800 and found[-1] == (19_990, 499.75)
    assert "damaged bytes are skipped" in said and "1 entries are malformed" in said


def test_what_cannot_be_read_is_named_and_the_rest_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(framing, "MAX_RECORD", 2 * BLOCK)
    write_run(tmp_path, [row(0, {"text": "a" * 4 * BLOCK}), *rows(3)])
    write_run(tmp_path, [], "pointer").write_text("version https://git-lfs.github.com/spec/v1")
    write(tmp_path / "wandb/run-20240101_120000-bare/files/wandb-summary.json", '{"x": 1, "_step": 5}')
    found, said = told(lambda: points(tmp_path)["x"])
    assert found == expected(3) and "above the limit" in said
    assert "run-pointer.wandb does not begin as W&B's log" in said and "without its .wandb file" in said


def test_a_resumed_run_is_one_run(tmp_path):
    write_run(tmp_path, [run_record(CONFIG), *rows(10), Record(exit={"exit_code": 1})])
    write_run(tmp_path, [*rows(12, 7), Record(exit={})], time="130000")
    (info,) = rollbook.load(tmp_path).infos()
    assert (info.algo, info.status, info.last_step) == ("ppo", "finished", 110)
    found, said = told(lambda: points(tmp_path)["x"])
    assert found == expected(12) and "superseded" in said


def test_synced_event_files_are_the_same_run(tmp_path):
    write_run(tmp_path, [run_record(CONFIG, display_name="mine", start_time={"seconds": START}), *rows(2)])
    event_file(tmp_path / "runs" / "mine", [scalar("x", *point) for point in expected(4)])
    assert list(labels(tmp_path).values()) == [("ppo", "Pong-v5", 3)]
    assert points(tmp_path)["x"] == expected(4)
