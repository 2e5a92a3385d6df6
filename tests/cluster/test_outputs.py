"""Output for a bucket is refused, and never lands in a folder named `s3:`."""

import os
from pathlib import Path

import pytest

import rollbook
from tests.cluster.stores import sweep
from tests.support import cli


@pytest.mark.parametrize(("command", "name"), [("export", "x.csv"), ("plot", "x.png"), ("report", "x")])
def test_commands(tmp_path, monkeypatch, command, name):
    monkeypatch.chdir(tmp_path)
    sweep("runs", seeds=1)
    done = cli(command, "runs", "-o", f"s3://bucket/{name}")
    assert done.status == 1
    assert "rollbook sync" in done.err
    assert os.listdir() == ["runs"]


def test_recording_to_a_path_object(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="rollbook sync"):
        rollbook.start(Path("s3://bucket/runs"))
    assert not os.listdir()
