import json
import math
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import rollbook
from rollbook.compat import wandb
from tests.launch.test_launch import until
from tests.support import cli

SECRET = "dummy-hook-path"


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.got += [body] * (self.server.status == 200)
            self.send_response(self.server.status)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.status, server.url = [], 200, f"json://127.0.0.1:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def titles(server):
    return [body["title"].removeprefix("rollbook: ") for body in server.got]


def record(project, seed, last=1.0):
    with rollbook.start(project.folder / "runs", algo="ppo", env="Maze-v0", seed=seed) as run:
        for step in range(20):
            run.log({"eval/return": 1.0, "loss": last if step > 10 else 1.0}, step)
    return run.id


def test_launch_tells_of_a_failed_job_once_and_of_the_end(project, server):
    project.write("assert seed == 0, 'bad seed'\nrecord(1)")
    assert project.launch("--notify", server.url).status == project.launch("--notify", server.url).status == 1
    assert titles(server) == ["job-failed"] and "AssertionError: bad seed" in server.got[0]["message"]
    project.write("record(1)")
    assert project.launch("--notify", server.url).status == project.launch("--notify", server.url).status == 0
    assert titles(server) == ["job-failed", "complete"]


def test_a_destination_that_fails_stops_nothing_and_stays_secret(project, server, tmp_path):
    project.write("record(1)")
    server.status = 500
    done = project.launch("--notify", server.url, "--on-fault", "exit 3")
    assert done.status == 0 and "--notify 1 (JSON) did not take" in done.err and "exited with 3" in done.err
    wrong = project.launch("--notify", f"nothing://{SECRET}")
    assert wrong.status == 1 and SECRET not in done.out + done.err + wrong.err
    assert not any(SECRET.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    server.status = 200
    assert project.launch("--notify", server.url).status == 0 and titles(server) == ["complete"]


def test_wandbs_alert_is_sent_on(project, server):
    project.write("pass", seeds=1)
    with wandb.init(dir=project.folder / "runs", config={"algo": "ppo", "env": "Maze-v0", "seed": 0}):
        for step in range(3):
            wandb.log({"return": 1}, step=step)
            wandb.alert(title="Low return", text=f"at {step}", level=wandb.AlertLevel.WARN)
    assert project.launch("--notify", server.url).status == 0
    assert titles(server) == ["alert", "complete"] and "Low return: at 0" in server.got[0]["message"]


def test_a_command_gets_each_fault_once(project, tmp_path):
    command = f"cat >> {shlex.quote(str(tmp_path / 'got'))}"
    ids = []
    for seed in range(2):
        ids.append(record(project, seed, math.nan))
        for path in (project.folder / "runs", project.folder):
            assert cli("watch", path, "--once", "--on-fault", command).status == 0
    got = [json.loads(line) for line in (tmp_path / "got").read_text().splitlines()]
    assert [(one["code"], one["runs"], one["step"]) for one in got] == [("nan", [id], 11) for id in ids]


def test_without_a_terminal_watch_goes_on_until_the_study_is_complete(project, server):
    project.write("pass")
    record(project, 0, math.nan)
    command = [
        sys.executable,
        "-m",
        "rollbook",
        "watch",
        project.study,
        "--every=0.1",
        "--notify",
        server.url,
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as watch:
        try:
            until(lambda: server.got)
            record(project, 1)
            assert watch.wait(60) == 0
        finally:
            watch.kill()
    assert titles(server) == ["nan", "complete"]
