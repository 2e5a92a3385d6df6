"""A board in this process, a board as a user starts it, and runs with known numbers."""

import contextlib
import json
import re
import socket
import subprocess
import sys
import threading
import time

import uvicorn
from starlette.testclient import TestClient

import rollbook
from rollbook.board.server.app import create_app
from rollbook.board.server.auth import Access
from rollbook.live.watcher import Watcher

PATIENCE = 60  # Seconds, for a busy machine.
HOSTILE = (
    "<img src=x onerror=window.hacked=1><script>window.hacked=1</script>"
    "<a href='//127.0.0.1:9'>a</a> <b>&amp;</b> %{x} $y$ \"'; DROP TABLE runs;-- ../../x"
)


class Board:
    def __init__(self, *paths, access=None, prefix="", **options):
        app = create_app(Watcher([str(path) for path in paths], **options), access or Access(), prefix)
        self.client = TestClient(app, base_url="http://127.0.0.1:6060")

    def get(self, route, **parameters):
        if isinstance(parameters.get("where"), dict):
            parameters["where"] = json.dumps(parameters["where"])
        return self.client.get(f"/api/{route}", params=parameters)

    def ask(self, route, **parameters):
        response = self.get(route, **parameters)
        assert response.status_code == 200, response.text
        return response.json()

    def messages(self, route="runs", **parameters):
        return [one["message"] for one in self.ask(route, **parameters)["findings"]]

    def curves(self, metric="loss", env="e", **parameters):
        return self.ask("curves", metric=metric, env=env, **parameters)

    def rows(self):
        """By run id, once every run has been searched for faults."""
        while (answer := self.ask("runs", since="never"))["unscanned"]:
            time.sleep(0.02)
        return {row["values"]["run"][0]: row for row in answer["rows"]}


def record(root, name, values, steps=None, *, algo="a", env="e", seed=0, **config):
    with rollbook.start(root, name=name, algo=algo, env=env, seed=seed, config=config) as run:
        run.log_many({"loss": values}, range(len(values)) if steps is None else steps)
    return run


def eventually(check, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return found


@contextlib.contextmanager
def launched(*arguments):
    """Yields the address that `rollbook board` printed, and its process."""
    command = [sys.executable, "-m", "rollbook", "board", *map(str, arguments)]
    command += ["--port", "0"] * ("--port" not in command)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0], server
        finally:
            server.kill()


@contextlib.contextmanager
def serving(path):
    """Yields the address of a board in this process, which is far quicker to start."""
    app = create_app(Watcher([str(path)]), Access())
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()
