"""CI also runs these with the lowest versions that pyproject.toml allows, and with the newest."""

import contextlib
import io
import json
import subprocess
import sys
import urllib.request

import pytest
import typer

import rollbook
from rollbook.cli import app, main
from rollbook.sinks import Console
from tests.support import cli

COMMANDS = sorted(typer.main.get_command(app.build_app()).commands)
# What follows each name. A command that is not listed gets the store, and may refuse it.
ARGUMENTS = {
    **{name: ["runs"] for name in ("check", "compare", "diagnose", "ls", "plot", "report", "table")},
    **{name: ["runs"] for name in ("init", "pack", "status")},
    "annotate": ["runs/α-0", "注"],
    "board": None,
    "diff": ["runs/α-0", "runs/β-0"],
    "exclude": ["runs/α-0", "--reason", "注"],
    "export": ["runs", "--output", "表.csv"],
    "import": ["log.csv", "店"],
    "include": ["runs/α-0"],
    "merge": ["runs", "--output", "店"],
    "show": ["runs/α-0"],
    "sql": ["runs", "select * from runs"],
    "sync": ["runs", "店"],
    "tag": ["runs/α-0", "注"],
    "watch": ["runs", "--once"],
}


def cp1252():
    return io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("step,return\n1,2\n2,3\n")
    for bonus, algo in enumerate("αβ"):
        for seed in range(3):
            with rollbook.start(
                name=f"{algo}-{seed}", algo=algo, env="ε", seed=seed, config={"λ": bonus}
            ) as run:
                run.log_episodes([seed, seed + bonus], 5, [1, 2], split="eval")


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", [name for name in COMMANDS if ARGUMENTS.get(name, True)])
def test_a_command_works_where_output_is_cp1252(store, name, capsys):
    with contextlib.redirect_stdout(cp1252()) as out:
        status = main([name, *ARGUMENTS.get(name, ["runs"])])
    said = capsys.readouterr().err
    assert status == 0 or (name not in ARGUMENTS and "codec" not in said), said
    if name in ("ls", "show", "table", "compare", "sql", "watch"):
        assert rb"\u03b1" in out.buffer.getvalue()


def test_the_console_works_where_output_is_cp1252(tmp_path):
    with rollbook.start(tmp_path, sinks=[Console(file=(out := cp1252()))]) as run:
        run.log({"α": 1}, 1)
    assert rb"\u03b1 1" in out.buffer.getvalue()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_help(name):
    with contextlib.redirect_stdout(cp1252()) as out:
        assert main([name, "--help"]) == 0
    assert f"Usage: rollbook {name}".encode() in out.buffer.getvalue()
    assert f"\n  {name} " in cli("--help").out


def test_help_groups_the_commands_and_loses_none(monkeypatch):
    monkeypatch.setattr(app, "JOBS", {"First": ("table", "absent"), "Empty": ("absent",)})
    first, others = cli("--help").out.partition("First:")[2].split("Other commands:")
    assert (first.split()[0], "Empty" in first, "\n  ls " in others) == ("table", False, True)


@pytest.mark.parametrize(("words", "said"), [(["ls", "--absent"], "--absent"), (["merge", "a"], "--output")])
def test_a_wrong_or_missing_flag_is_named(words, said):
    done = cli(*words)
    assert (done.status, said in done.err) == (2, True)


def test_the_board_serves_its_page_and_the_runs(store):
    command = [sys.executable, "-m", "rollbook", "board", "runs", "--port", "0"]
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(
                word for word in server.stdout.readline().split() if word.startswith("http://127.0.0.1")
            )
            assert b"<title>" in fetch(url, timeout=60).read()
            assert "α" in str(json.load(fetch(url + "api/runs", timeout=60)))
        finally:
            server.kill()
