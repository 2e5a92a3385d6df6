import json
import subprocess
from pathlib import Path

import pytest

import rollbook


def git(*words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *words], check=True)


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ROLLBOOK_GIT_DIFF")
    Path("sub").mkdir()
    for name in ("train.py", "sub/é b.yaml", "big.csv", "weights.bin", ".env"):
        Path(name).write_text("1\n")
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        git(*command)


def kept(**options):
    with rollbook.start(**options) as run:
        diff = json.loads((run.path / "run.json").read_text())["provenance"].get("diff")
    assert [path.name for path in run.path.glob("*.diff")] == ([diff["file"]] if diff else [])
    return diff and (run.path / diff["file"], diff["left_out"])


def test_the_diff_brings_the_working_tree_back(tmp_path, monkeypatch):
    git("config", "diff.noprefix", "true")
    edits = {"train.py": b"token = words[0]\r\n# caf\xe9", "sub/é b.yaml": b"lr: 2\n", "new.py": b"3\n"}
    too_much = {"big.csv": b"1,2\n" * 100_000, "weights.bin": b"\0\1", ".env": b"A=b\n"}
    for name, content in (edits | too_much).items():
        Path(name).write_bytes(content)
    git("add", "new.py")
    monkeypatch.chdir("sub")
    patch, left_out = kept()
    monkeypatch.chdir(tmp_path)
    git("reset", "-q", "--hard")
    git("apply", "--whitespace=nowarn", patch)
    assert {name: Path(name).read_bytes() for name in edits} == edits
    assert left_out == sorted(too_much)


def test_secrets_in_the_diff_are_masked():
    Path("train.py").write_text('login(token="hunter2")\n')
    Path("sub/é b.yaml").write_text("api_key: hunter2\n")
    patch, _ = kept()
    shown = rollbook.load("runs").members[0].source.attached_file(patch.name).read().decode()
    assert '+login(token="***")' in shown and "+api_key: ***" in shown


def test_there_is_none_if_nothing_changed_or_it_is_turned_off(monkeypatch):
    assert kept() is None
    Path("train.py").write_text("2\n")
    assert kept(git_diff=False) is None
    monkeypatch.setenv("ROLLBOOK_GIT_DIFF", "0")
    assert kept() is None


def test_a_key_in_the_diff_is_masked_in_the_config_too():
    Path("train.py").write_text('API_KEY = "Dummy1Value2xyz"\n')
    with rollbook.start(config={"url": "https://example.com/Dummy1Value2xyz"}) as run:
        assert "Dummy1" not in (run.path / "run.json").read_text()
