import errno
import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import rollbook
from rollbook.store import rollout_texts
from tests.support import cli

CHAT = [
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"name": "add", "arguments": {"a": 1, "b": [2.5]}}],
    },
    {"role": "tool", "content": "3\n=é\x00"},
]


def log_step(run, step, **options):
    prompts = [f"question {number}" for number in (0, 0, 1, 1)]
    completions = [f"answer {row} at {step}" for row in range(4)]
    run.log_rollouts([0, 1, 1, 1], [5, 6, 7, 8], step, prompts=prompts, completions=completions, **options)


def test_what_is_logged_comes_back_whole_before_and_after_sealing(tmp_path):
    completions = ["x" * 300_000, CHAT, "", None]
    with rollbook.start(tmp_path) as run:
        run.log_episodes(9, 9, 1)
        run.log_rollouts(
            np.array([0.5, 1, 0, 0]),
            [1, 2, 3, 4],
            2,
            prompt_ids=["a", "a", "b", "b"],
            groups=np.array([7, 7, 8, 8]),
            prompts=[CHAT, CHAT, "b?", "b?"],
            completions=completions,
            truncated=[True, False, False, False],
            parts={"format": [1, None, 0, 0]},
            source="gsm8k",
            verdict=["long " * 100, None, "", {"why": 1}],
        )
        live = rollbook.load(tmp_path).rollouts()
    runs = rollbook.load(tmp_path)
    pd.testing.assert_frame_equal(rows := runs.rollouts(), live)
    assert rows[["prompt_id", "group", "return", "length"]].values.tolist() == [
        ["a", 7, 0.5, 1],
        ["a", 7, 1, 2],
        ["b", 8, 0, 3],
        ["b", 8, 0, 4],
    ]
    assert rows["prompt"].tolist() == [CHAT, CHAT, "b?", "b?"] and rows["completion"].tolist() == completions
    assert set(rows["source"]) == {"gsm8k"} and rows["verdict"].tolist() == [
        "long " * 100,
        None,
        "",
        {"why": 1},
    ]
    assert runs.rollouts(prompt_id="b", step=2)["length"].tolist() == [3, 4]
    assert len(runs.episodes()) == 5 and "completion" not in runs.episodes()
    names = ["length", "no_advantage", "parts/format", "return", "truncated"]
    assert runs.metrics()["metric"].tolist() == [f"train/{name}" for name in names]
    found = runs.sql('select prompt_id, "group", completion from rollouts where length = 2').values.tolist()
    assert [[*found[0][:2], json.loads(found[0][2])]] == [["a", 7, CHAT]]


def test_a_prompt_is_stored_once_and_known_by_its_content_in_every_run(tmp_path):
    prompt = os.urandom(50_000).hex()
    for seed in range(2):
        with rollbook.start(tmp_path, seed=seed) as run:
            for step in range(20):
                run.log_rollouts([0, 1], None, step, prompts=[prompt, "other"])
    assert sum(path.stat().st_size for path in run.path.rglob("*")) < 100_000
    rows = (runs := rollbook.load(tmp_path)).rollouts()
    assert rows.groupby("prompt_id")["prompt"].nunique().tolist() == [1, 1]
    assert rows["group"].tolist() == rows["prompt_id"].tolist()
    assert set(runs.rollouts(prompt_id=rows["prompt_id"][1])["prompt"]) == {"other"}


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (np.array([3, -1]), [3, -1]),
        (pd.Series(["7", "x"], index=[5, 6]), ["7", "x"]),
        ([2**63, 1], [str(2**63), "1"]),
    ],
)
def test_ids_come_back_exactly(tmp_path, ids, expected):
    with rollbook.start(tmp_path) as run:
        run.log_rollouts([0, 1], None, 0, prompt_ids=ids)
    runs = rollbook.load(tmp_path)
    for rows in (runs.rollouts(), runs.episodes(), runs.sql("from rollouts")):
        assert list(map(repr, rows["prompt_id"].tolist())) == list(map(repr, expected))


def test_a_seed_axis(tmp_path):
    with rollbook.start(tmp_path, seeds=[4, 5]) as run:
        run.log_rollouts([[0, 1], [2, 3]], None, 1, prompt_ids=7, completions=[["a", "b"], ["c", CHAT]])
    rows = rollbook.load(tmp_path).where(seed=5).rollouts()
    assert rows[["prompt_id", "return", "completion"]].values.tolist() == [[7, 2, "c"], [7, 3, CHAT]]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"lengths": [1, 2, 3]}, r"lengths has shape \(3,\) and rewards \(2,\)"),
        ({"completions": ["a"]}, "completions has 1 entries and rewards has 2"),
        ({"prompt_ids": [1, 2, 3]}, "prompt_ids has 3"),
        ({"groups": [0.5, 1]}, "groups must be whole numbers"),
        ({"prompts": CHAT}, "each of prompts is a str or a list of messages"),
        ({"completions": [[1, 2], [3]]}, "each of completions"),
        (
            {"completions": ["a", "x" * 2**24]},
            "completions has a text of 16,777,218 bytes, and the limit is 16 MiB",
        ),
        ({"prompt_id": [1, 2]}, "pass it as prompt_ids="),
        ({"truncated": [True]}, "truncated has shape"),
    ],
)
def test_bad_input_is_refused_by_name_and_costs_nothing(tmp_path, wrong, message):
    with rollbook.start(tmp_path) as run:
        log_step(run, 1)
        before = {path: path.stat().st_size for path in run.path.rglob("*")}
        with pytest.raises((TypeError, ValueError), match=message):
            run.log_rollouts(**{"rewards": [0, 1], "lengths": None, "step": 2, "prompts": "new"} | wrong)
        assert {path: path.stat().st_size for path in run.path.rglob("*")} == before
        run.log_rollouts([], [], 2, prompts=[], completions=[])
        log_step(run, 3)
    assert rollbook.load(tmp_path).rollouts()["completion"].str[-1].tolist() == [*"11113333"]


def test_half_a_character_and_a_known_secret(tmp_path):
    with rollbook.start(tmp_path, config={"api_key": "Dummy1Value2xyz"}) as run:
        run.log_rollouts(1, 1, 1, prompts="cut \ud83d", completions=[[{"content": "KEY=Dummy1Value2xyz"}]])
    rows = rollbook.load(tmp_path).rollouts()
    assert rows[["prompt", "completion"]].values.tolist() == [["cut \\ud83d", [{"content": "KEY=***"}]]]


def test_a_kill_a_resume_a_sync_and_an_export(tmp_path):
    script = f"""
import os, sys, rollbook
run = rollbook.start({str(tmp_path / "runs")!r}, name="a")
for step in (1, 2):
    run.log_rollouts([1], [1], step, prompt_ids=["p"], prompts=["q"], completions=[f"first {{step}}"])
    step == 1 and run.checkpoint(1)
assert not {{"pandas", "pyarrow"}} & set(sys.modules)
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    assert rollbook.load(tmp_path / "runs").rollouts()["completion"].tolist() == ["first 1", "first 2"]
    with rollbook.start(tmp_path / "runs", name="a", resume=True) as run:
        run.restore()
        for step in (2, 3):
            run.log_rollouts([1], [1], step, prompt_ids=["p"], prompts=["q"], completions=[f"=again {step}"])
            rollbook.sync(tmp_path / "runs", tmp_path / "copy")
    copy = rollbook.load(tmp_path / "copy")
    assert copy.rollouts()["completion"].tolist() == ["first 1", "=again 2", "=again 3"]
    assert copy.rollouts(superseded=True).query("superseded")["completion"].tolist() == ["first 2"]
    assert cli("export", tmp_path / "copy", "--table", "rollouts", "-o", tmp_path / "out.csv").status == 0
    assert pd.read_csv(tmp_path / "out.csv")["completion"].tolist() == ["first 1", "'=again 2", "'=again 3"]


def test_a_fork_has_its_own_copy_of_the_texts(tmp_path):
    with rollbook.start(tmp_path, name="parent") as parent:
        for step in (1, 2):
            log_step(parent, step, prompt_ids=[*"aabb"])
    with rollbook.start(tmp_path, fork="parent", at=1) as fork:
        log_step(fork, 3, prompt_ids=[*"aabb"])
    shutil.rmtree(parent.path)
    rows = rollbook.load(tmp_path).rollouts()
    assert (rows["prompt_id"] + rows["completion"].str[-1]).tolist() == [
        "a1",
        "a1",
        "b1",
        "b1",
        "a3",
        "a3",
        "b3",
        "b3",
    ]


def test_a_full_disk_costs_only_its_call(tmp_path, monkeypatch):
    def torn(path, mode):
        with open(path, mode) as file:
            file.write(b"torn")
        raise OSError(errno.ENOSPC, "No space left on device")

    with rollbook.start(tmp_path) as run:
        log_step(run, 1)
        with monkeypatch.context() as full, pytest.raises(OSError, match="No space"):
            full.setattr("rollbook.store.writer.open", torn, raising=False)
            log_step(run, 2)
        log_step(run, 3)
    rows = rollbook.load(tmp_path).rollouts()
    assert rows["completion"].str[-1].tolist() == [*"11113333"] and rows["prompt"].notna().all()


def test_damage_costs_one_block_and_curves_need_no_text(tmp_path, monkeypatch):
    monkeypatch.setattr(rollout_texts, "_PART_BYTES", 128)
    with rollbook.start(tmp_path, algo="a", env="e", seed=0) as run:
        for step in range(4):
            log_step(run, step)
    first, *others = sorted(run.path.glob("attachments/*.texts"))
    first.write_bytes(first.read_bytes()[:50] + b"!" + first.read_bytes()[51:])
    with pytest.warns(rollbook.RollbookWarning, match="damaged"):
        assert rollbook.load(tmp_path).rollouts()["completion"].isna().tolist() == [True] * 4 + [False] * 12
    assert others and cli("check", tmp_path).status == 1
    for path in run.path.glob("attachments/*"):
        path.unlink()
    runs = rollbook.load(tmp_path)
    assert len(runs.rollouts(texts=False)) == 16 and set(runs.scalars("train/pass@2")["value"]) == {1}


def test_a_page_and_a_search(tmp_path):
    with rollbook.start(tmp_path) as run:
        for step in (2, 1):
            log_step(run, step, prompt_ids=[5, 5, 6, 6])
        run.log_rollouts([1], None, 3, completions=[CHAT])
    (rollouts,) = rollbook.load(tmp_path).members[0].rollouts()
    assert rollouts.at_step(2).take(slice(1, 3)).values("completion").tolist() == [
        "answer 1 at 2",
        "answer 2 at 2",
    ]
    assert rollouts.of_prompt(5).advantages().tolist() == [-0.5, 0.5] * 2
    assert [list(rollouts.search(text)) for text in ("ANSWER 3", "3\n=É", "role")] == [[3, 7], [8], []]


def test_a_numbered_id_among_the_extras_is_no_metric(tmp_path):
    with rollbook.start(tmp_path) as run:
        run.log_rollouts([1, 0], [1, 1], 0, sample_id=[11, 12], acc_id=[0.5, 1.0])
    runs = rollbook.load(tmp_path)
    assert list(map(int, runs.rollouts()["sample_id"])) == [11, 12]
    assert {"train/sample_id", "train/acc_id"} & set(runs.metrics()["metric"]) == {"train/acc_id"}
